/* The arguments of fuzz_calls, read from the bytes of the current call. Both sides read the same values. */
#include "fuzz/calls.h"
#include <float.h>
#include <limits.h>
#include <string.h>

#define POWER(exponent) ((int64_t)1 << (exponent))

unsigned any_byte(void) { return current.at < current.end ? *current.at++ : 0; }

/* ---- Plain values ---- */

void choose_stretches(void) {
    static const int64_t from[] = {4, 2, 4, 3, 4, 2, 1, 32};
    static const int64_t to[] = {0,         1,        0,         3,         8,         17,        32,
                                 65,        130,      POWER(14), POWER(19), POWER(28), POWER(29), POWER(31) - 1,
                                 POWER(40), POWER(56)};
    for (stretch *s = current.stretches; s < current.stretches + STRETCHES; s++) {
        unsigned byte = any_byte();
        if (byte >= 64) *s = (stretch){from[byte / COUNT_OF(to) % COUNT_OF(from)], to[byte % COUNT_OF(to)]};
    }
}

int64_t stretched(int64_t size) {
    for (const stretch *s = current.stretches; s < current.stretches + STRETCHES; s++)
        if (size == s->from) return s->to;
    return size;
}

static wk_dims stretched_shape(wk_dims shape) {
    for (int i = 0; i < shape.count; i++) shape.at[i] = stretched(shape.at[i]);
    return shape;
}

int64_t any_integer(void) {
    static const int64_t small[] = {1, 2, 0, 4, -1, 3, -2, 5, 6, 7, 8, -3, 16, 17, 32, 64};
    static const int64_t hostile[] = {INT64_MAX,     INT64_MIN, INT64_MAX - 1, INT64_MIN + 1, INT32_MAX,
                                      WK_NONE,       POWER(15), POWER(29),     POWER(30) - 1, POWER(31),
                                      POWER(32),     POWER(40), POWER(56),     POWER(58),     POWER(59) - 1,
                                      POWER(61) - 1, POWER(62), -POWER(40),    -100,          WK_PADDING_SAME};
    unsigned byte = any_byte();
    if (byte < 160) return stretched(small[byte % COUNT_OF(small)]);
    if (byte < 176) return any_byte();
    if (byte >= 208) return hostile[byte % COUNT_OF(hostile)];
    const wk_dims *last = &current.last_shape;
    return last->count > 0 && last->count <= WK_MAX_RANK ? last->at[byte % (unsigned)last->count] : 1;
}

int any_axis(void) {
    static const int axes[] = {0, -1, 1, -2, 2, -3, 3, 4, 15, -16, 16, -17, WK_NONE, INT_MAX, INT_MIN + 1, 400};
    return PICK(axes);
}

int any_choice(int count) {
    unsigned byte = any_byte();
    return byte < 240 ? (int)byte % count : byte < 248 ? count : byte & 1 ? -1 : INT_MAX;
}

double any_real(void) {
    static const double reals[] = {0.5,  0,      1,      2,     1e-5,   0.9,     -1,       3,        -0.5,      1.5,
                                   -0.0, 1e-300, 0x1p63, 1e300, -1e300, DBL_MAX, -DBL_MAX, INFINITY, -INFINITY, NAN};
    return PICK(reals);
}

wk_dtype any_dtype(void) {
    unsigned byte = any_byte();
    return byte < 16 ? WK_F32 : byte < 240 ? (wk_dtype)(byte % (WK_Q6_K + 1)) : (wk_dtype)any_choice(WK_Q6_K + 1);
}

/* Its count may be one that no list has. A long one is mostly ones, or nothing would take it. */
static wk_dims spelled_out(unsigned byte) {
    static const int counts[] = {1, 2, 3, 4, 5, 0, 6, 8, 15, 16, -1, 17, -2, INT_MAX};
    wk_dims dims = {counts[byte % COUNT_OF(counts)]};
    for (int i = 0; i < dims.count && i < WK_MAX_RANK; i++) dims.at[i] = i < 6 ? any_integer() : 1;
    return dims;
}

wk_dims any_dims(void) {
    unsigned byte = any_byte();
    if (byte < 240) return spelled_out(byte);
    wk_dims reversed = {current.last_shape.count};
    for (int i = 0; i < reversed.count && i < WK_MAX_RANK; i++) reversed.at[i] = reversed.count - 1 - i;
    return reversed;
}

wk_dims any_shape(void) {
    static const wk_dims shapes[] = {
        {2, {2, 4}},
        {1, {4}},
        {2, {4, 4}},
        {3, {4, 4, 4}},
        {4, {4, 4, 3, 3}},
        {5, {4, 4, 2, 2, 3}},
        {1, {2}},
        {0},
        {1, {1}},
        {2, {2, 3}},
        {2, {2, 32}},
        {2, {17, 32}},
        {2, {1, 256}},
        {4, {1, 4, 9, 20}},
        {4, {2, 2, 33, 8}},
        {1, {1100}},
        {1, {0}},
        {2, {0, 4}},
        {2, {4, 0}},
        {3, {0, 4, 4}},
        {4, {0, 4, 4, 4}},
        {16, {2, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 2, 4}},
        {2, {POWER(56), 4}},
        {2, {POWER(56), 0}},
        {2, {0, POWER(56)}},
        {2, {POWER(29), POWER(29)}},
        {3, {POWER(50), 0, 4}},
        {3, {0, 4, POWER(50)}},
        {4, {0, 4, POWER(28), POWER(28)}},
        {4, {POWER(40), 4, 4, 4}},
        {1, {POWER(59) - 1}},
        {2, {POWER(40), 32}},
    };
    unsigned byte = any_byte();
    wk_dims last = current.last_shape;
    if (byte < 128 || last.count < 1 || last.count > WK_MAX_RANK)
        return stretched_shape(shapes[byte % COUNT_OF(shapes)]);
    if (byte >= 192) return spelled_out(byte);
    if (byte >= 176) return WK_DIMS(last.at[byte % (unsigned)last.count]);
    if (byte >= 144) last.at[byte % (unsigned)last.count] = any_integer();
    return last;
}

/* ---- Handles ---- */

static void *unless_unsound(unsigned byte, const void *handle) {
    if (byte < 246) return (void *)handle;
    return byte % 3 == 0   ? NULL
           : byte % 3 == 1 ? wk_fail(WK_ERROR_IO, "earlier", "it failed")
                           : wk_config_parse("{}", 2);
}

void *or_unsound(const void *handle) { return unless_unsound(any_byte(), handle); }

void *or_missized(void *options) {
    static const size_t sizes[] = {0, 8, 16, 1024, SIZE_MAX};
    unsigned byte = any_byte();
    if (byte >= 248) *(size_t *)options = sizes[byte % COUNT_OF(sizes)];
    return byte % 4 == 1 ? NULL : options;
}

wk_device *any_device(void) {
    unsigned byte = any_byte();
    return byte < 240 ? current.own->device : unless_unsound(byte, current.other->device);
}

wk_generator *any_generator(void) { return FLAG ? or_unsound(current.own->generator) : NULL; }

wk_tensor *any_number(void) {
    unsigned byte = any_byte();
    if (byte >= 224) return any_tensor();
    switch (byte % 8) {
    case 5: return wk_uint((uint64_t)any_integer());
    case 6: return wk_bool(FLAG);
    case 7: return NULL;
    default: return byte & 1 ? wk_float(any_real()) : wk_int(any_integer());
    }
}

/* The product of the sizes other than 0. */
static double span_of(wk_dims shape) {
    double span = 1;
    for (int i = 0; i < shape.count && i < WK_MAX_RANK; i++) span *= shape.at[i] ? (double)shape.at[i] : 1;
    return span;
}

/* Small integers, or floats from 0 to 1. One of many elements is a broadcast view. */
static wk_tensor *new_tensor(wk_dims shape, wk_dtype dtype, bool requires_grad) {
    wk_dims stored = current.last_shape = shape;
    for (int i = 0; i < shape.count && i < WK_MAX_RANK && span_of(shape) > MOST_ELEMENTS; i++)
        if (shape.at[i] > 32) stored.at[i] = 1;
    bool is_float = wk_dtype_is_float(dtype) || wk_dtype_block_length(dtype) > 1;
    wk_tensor *t = is_float ? wk_rand(stored, WK_F32, current.own->device)
                            : wk_randint(0, 2, stored, NULL, WK_I64, current.own->device);
    t = wk_cast(t, dtype);
    if (requires_grad) wk_release(wk_requires_grad_(t, true)); /* refused unless it is a float */
    return span_of(shape) > MOST_ELEMENTS ? wk_expand(t, shape) : t;
}

wk_tensor *any_view(void) {
    unsigned byte = any_byte(), place = byte / 2 % POOLED_TENSORS;
    if (byte < 208 && byte & 1) {
        wk_dims shape = any_shape();
        return new_tensor(shape, any_dtype(), !(byte & 2));
    }
    if (byte >= 208 && byte < 232) return byte & 1 ? wk_float(any_real()) : wk_int(any_integer());
    current.last_shape = wk_shape_of(current.meta->tensors[place]);
    if (byte >= 240) return unless_unsound(byte, current.other->tensors[place]);
    wk_dims shape = stretched_shape(current.last_shape);
    if (memcmp(shape.at, current.last_shape.at, sizeof shape.at) != 0)
        return new_tensor(shape, wk_dtype_of(current.meta->tensors[place]), true);
    return current.own->tensors[place];
}

static wk_tensor *too_large(void) { return wk_fail(WK_ERROR_LIMIT, "fuzz", "this would be long work"); }

static wk_tensor *unless_long_work(wk_tensor *t) {
    return wk_numel(t) > MOST_ELEMENTS && !is_on_meta(t) ? too_large() : t;
}

wk_tensor *any_tensor(void) { return unless_long_work(any_view()); }

wk_tensor *any_steps(void) {
    enum { FEW = 40, MOST_PARTS = 1 << 24 }; /* more than the most are refused at once */
    wk_tensor *t = any_tensor();
    for (int axis = 0; axis < wk_dim(t); axis++)
        if (wk_size(t, axis) > FEW && wk_size(t, axis) <= MOST_PARTS) return too_large();
    return t;
}

wk_tensor *any_within(int64_t span) {
    wk_tensor *t = any_view();
    return span_of(wk_shape_of(t)) > (double)span ? too_large() : t;
}

wk_tensor *any_optional(void) { return FLAG ? any_tensor() : NULL; }

wk_tensor *any_indices(void) {
    unsigned byte = any_byte();
    if (byte >= 128) return any_tensor();
    return unless_long_work(new_tensor(any_shape(), byte & 1 ? WK_BOOL : WK_I64, false));
}

wk_tensor *any_image(int64_t first, int64_t spatial) {
    unsigned byte = any_byte();
    if (byte & 1) return any_tensor();
    wk_dims shape = {3 + (current.place + (int)byte / 4) % 3, {first, 4, spatial, spatial, spatial}};
    return unless_long_work(new_tensor(stretched_shape(shape), any_dtype(), true));
}

wk_list *any_list(void) {
    static const int counts[] = {1, 2, 3, 0, 17};
    wk_list *list = wk_list_of(NULL, 0);
    for (int left = PICK(counts); left > 0; left--) {
        wk_error *error = wk_list_append(list, any_tensor());
        if (error) return (wk_list *)error;
    }
    return or_unsound(list);
}
