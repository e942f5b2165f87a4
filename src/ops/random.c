/* New random tensors, and random values written in place. */
#include "ops/random.h"
#include <inttypes.h>

bool op_random_float(op_call *call, const char *what, wk_dtype dtype) {
    return dtype_is_float(dtype) ||
           op_fail(call, WK_ERROR_DTYPE, "%s must be a float, not %s", what, dtype_name(dtype));
}

static wk_tensor *draw_uniform(op_call *call, wk_generator *generator, wk_dtype dtype, const wk_dims *shape, double low,
                               double high) {
    wk_tensor *values = op_draw(call, generator, RANDOM_UNIFORM, dtype_working_float(dtype), shape);
    bool unit = low == 0 && high == 1;
    if (unit && !dtype_is_narrow_float(dtype)) return values;
    if (!unit) values = wk_add_scaled(wk_float(low), values, wk_float(high - low));
    /* A value that rounds up to the end of the range goes round to its start. */
    values = wk_cast(values, dtype);
    return wk_where(wk_lt(values, wk_cast(wk_float(high), dtype)), values, wk_cast(wk_float(low), dtype));
}

static wk_tensor *draw_standard(op_call *call, random_kind kind, const wk_dims *shape, wk_generator *generator,
                                wk_dtype dtype) {
    if (!op_generator(call, generator) || !op_dims(call, shape, "size") || !op_dtype(call, &dtype, WK_F32) ||
        !op_random_float(call, "the dtype", dtype))
        return NULL;
    if (kind == RANDOM_UNIFORM) return draw_uniform(call, generator, dtype, shape, 0, 1);
    return wk_cast(op_draw(call, generator, kind, dtype_working_float(dtype), shape), dtype);
}

static wk_tensor *standard(const char *name, random_kind kind, const wk_dims *size, wk_generator *generator,
                           wk_dtype dtype, const wk_device *where) {
    op_call call;
    if (!op_begin_on(&call, name, where)) return op_end(&call, NULL);
    return op_end(&call, draw_standard(&call, kind, size, generator, dtype));
}

static wk_tensor *standard_like(const char *name, random_kind kind, const wk_tensor *input, wk_dtype dtype,
                                const wk_device *where) {
    op_call call;
    if (!OP_BEGIN(&call, name, {"input", input})) return op_end(&call, NULL);
    wk_dims shape = view_shape(view_of(input));
    return op_end(&call, standard(name, kind, &shape, NULL, dtype == WK_AUTO ? dtype_of(input) : dtype,
                                  where ? where : device_handle(call.device)));
}

wk_tensor *wk_rand(wk_dims size, wk_dtype dtype, const wk_device *where) {
    return standard("rand", RANDOM_UNIFORM, &size, NULL, dtype, where);
}

wk_tensor *wk_rand_with(wk_dims size, wk_generator *generator, wk_dtype dtype, const wk_device *where) {
    return standard("rand", RANDOM_UNIFORM, &size, generator, dtype, where);
}

wk_tensor *wk_rand_like(const wk_tensor *input, wk_dtype dtype, const wk_device *where) {
    return standard_like("rand_like", RANDOM_UNIFORM, input, dtype, where);
}

wk_tensor *wk_randn(wk_dims size, wk_dtype dtype, const wk_device *where) {
    return standard("randn", RANDOM_NORMAL, &size, NULL, dtype, where);
}

wk_tensor *wk_randn_with(wk_dims size, wk_generator *generator, wk_dtype dtype, const wk_device *where) {
    return standard("randn", RANDOM_NORMAL, &size, generator, dtype, where);
}

wk_tensor *wk_randn_like(const wk_tensor *input, wk_dtype dtype, const wk_device *where) {
    return standard_like("randn_like", RANDOM_NORMAL, input, dtype, where);
}

/* Refuses a dtype that lacks some integer from `first` to `last`. */
static bool holds_integers(op_call *call, wk_dtype dtype, int64_t first, int64_t last) {
    const dtype_traits *traits = &dtype_table[dtype];
    int64_t lowest = dtype == WK_I64 ? INT64_MIN : 0, highest = INT64_MAX;
    if (dtype_is_float(dtype)) {
        highest = (int64_t)(2 / traits->epsilon);
        lowest = -highest;
    } else if (traits->size < 8) {
        lowest = (int64_t)traits->lowest;
        highest = (int64_t)traits->highest;
    }
    if (first >= lowest && last <= highest) return true;
    return op_fail(call, WK_ERROR_ARGUMENT, "%s cannot hold every integer from %" PRId64 " to %" PRId64, traits->name,
                   first, last);
}

/* Integers below `range`, as u64, with a bias under 2^-30. The remainder of 64 bits is that even only for a range of 32
 * bits, so a wider one takes its low bits from a second draw. */
static wk_tensor *draw_below(op_call *call, wk_generator *generator, const wk_dims *shape, uint64_t range) {
    uint64_t unit = 1;
    while (range / unit > UINT32_MAX) unit *= 2;
    wk_tensor *high =
        wk_remainder(op_draw(call, generator, RANDOM_BITS, WK_U64, shape), wk_uint((range - 1) / unit + 1));
    if (unit == 1) return high;
    wk_tensor *low = wk_bitwise_and(op_draw(call, generator, RANDOM_BITS, WK_U64, shape), wk_uint(unit - 1));
    return wk_remainder(wk_add_scaled(low, high, wk_uint(unit)), wk_uint(range));
}

wk_tensor *wk_randint(int64_t low, int64_t high, wk_dims size, wk_generator *generator, wk_dtype dtype,
                      const wk_device *where) {
    op_call call;
    if (!op_begin_on(&call, "randint", where) || !op_generator(&call, generator) || !op_dims(&call, &size, "size") ||
        !op_dtype(&call, &dtype, WK_I64))
        return op_end(&call, NULL);
    if (low >= high)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "low is %" PRId64 " but must be below high, which is %" PRId64, low,
                         high);
    if (!holds_integers(&call, dtype, low, high - 1)) return op_end(&call, NULL);
    wk_tensor *offsets = wk_cast(draw_below(&call, generator, &size, (uint64_t)high - (uint64_t)low), WK_I64);
    return op_end(&call, wk_cast(low ? wk_add(offsets, wk_int(low)) : offsets, dtype));
}

wk_tensor *wk_randperm(int64_t n, wk_generator *generator, wk_dtype dtype, const wk_device *where) {
    op_call call;
    if (!op_begin_on(&call, "randperm", where) || !op_generator(&call, generator) || !op_dtype(&call, &dtype, WK_I64))
        return op_end(&call, NULL);
    if (n < 0) return op_refuse(&call, WK_ERROR_ARGUMENT, "n is %" PRId64 " but must not be negative", n);
    if (!holds_integers(&call, dtype, 0, n - 1)) return op_end(&call, NULL);
    wk_tensor *keys = op_draw(&call, generator, RANDOM_BITS, WK_U64, &WK_DIMS(n));
    return op_end(&call, wk_cast(wk_argsort(keys, 0, false), dtype));
}

/* Begins a call that overwrites a float tensor, and gives its shape. */
static bool begin_refill(op_call *call, const char *name, const wk_tensor *input, const wk_generator *generator,
                         wk_dims *shape) {
    if (!OP_BEGIN(call, name, {"input", input}) || !op_generator(call, generator)) return false;
    *shape = view_shape(view_of(input));
    return op_random_float(call, "the input", dtype_of(input)) && op_may_write(call, input);
}

static bool spans_dtype(op_call *call, wk_dtype dtype, double low, double high) {
    const dtype_traits *traits = &dtype_table[dtype];
    if (low > high) return op_fail(call, WK_ERROR_ARGUMENT, "low is %g but must not be above high, %g", low, high);
    if (low >= traits->lowest && high <= traits->highest && high - low <= traits->highest) return true;
    return op_fail(call, WK_ERROR_ARGUMENT, "%s cannot hold the range from %g to %g", traits->name, low, high);
}

wk_error *wk_uniform_(wk_tensor *input, double low, double high, wk_generator *generator) {
    op_call call;
    wk_dims shape;
    if (!begin_refill(&call, "uniform_", input, generator, &shape) || !spans_dtype(&call, dtype_of(input), low, high))
        return op_end_error(&call, NULL);
    wk_tensor *values = draw_uniform(&call, generator, dtype_of(input), &shape, low, high);
    return op_end_error(&call, op_ok(&call, values) ? wk_copy_(input, values) : NULL);
}

wk_error *wk_normal_(wk_tensor *input, double mean, double std, wk_generator *generator) {
    op_call call;
    wk_dims shape;
    if (!begin_refill(&call, "normal_", input, generator, &shape)) return op_end_error(&call, NULL);
    if (!(std >= 0)) op_fail(&call, WK_ERROR_ARGUMENT, "std is %g but must be 0 or more", std);
    wk_tensor *values = op_draw(&call, generator, RANDOM_NORMAL, dtype_working_float(dtype_of(input)), &shape);
    values = wk_add_scaled(wk_float(mean), values, wk_float(std));
    return op_end_error(&call, op_ok(&call, values) ? wk_copy_(input, values) : NULL);
}
