/* cpu_convert for every pair of dtypes and on every instruction set, against the formats' definitions. */
#include "backend/cpu/convert.h"
#include "support/each_isa.h"
#include "support/support.h"
#include <float.h>

/* ---- The narrow floats, by arithmetic rather than by bits ---- */

static const struct format {
    wk_dtype dtype;
    int fraction_bits, bias;
    uint32_t top; /* the code of the largest finite value */
} formats[] = {{WK_F8E4M3, 3, 7, 0x7e}, {WK_F8E5M2, 2, 15, 0x7b}, {WK_F16, 10, 15, 0x7bff}, {WK_BF16, 7, 127, 0x7f7f}};

static const struct format *format_of(wk_dtype dtype) { return &formats[dtype - WK_F8E4M3]; }

static double magnitude_of(const struct format *f, uint32_t code) {
    int exponent = (int)(code >> f->fraction_bits);
    double fraction = ldexp(code & ((1u << f->fraction_bits) - 1), -f->fraction_bits);
    return exponent == 0 ? ldexp(fraction, 1 - f->bias) : ldexp(1 + fraction, exponent - f->bias);
}

static double decoded(const struct format *f, uint32_t bits) {
    uint32_t sign = 1u << (8 * dtype_size(f->dtype) - 1), code = bits & ~sign;
    double magnitude = code <= f->top                                ? magnitude_of(f, code)
                       : code == f->top + 1 && f->dtype != WK_F8E4M3 ? INFINITY
                                                                     : NAN;
    return bits & sign ? -magnitude : magnitude;
}

static double rounded(const struct format *f, double x) {
    if (x == 0 || isnan(x)) return x;
    int exponent = isinf(x) ? 0 : ilogb(x) < 1 - f->bias ? 1 - f->bias : ilogb(x);
    double step = ldexp(1, exponent - f->fraction_bits), nearest = rint(x / step) * step;
    double top = magnitude_of(f, f->top);
    return fabs(nearest) <= top ? nearest : copysign(f->dtype == WK_F8E4M3 ? top : INFINITY, x);
}

/* ---- Any element: a float, or the 64 bits of an integer ---- */

typedef struct {
    double real;
    uint64_t integer;
} element;

static uint64_t extended(uint64_t bits, wk_dtype dtype) {
    int unused = 64 - 8 * dtype_size(dtype);
    if (dtype_table[dtype].kind == KIND_SIGNED) return (uint64_t)((int64_t)(bits << unused) >> unused);
    return bits << unused >> unused;
}

static element element_at(const void *run, wk_dtype dtype, int64_t index) {
    if (dtype == WK_F64) return (element){((const double *)run)[index]};
    if (dtype == WK_F32) return (element){((const float *)run)[index]};
    uint64_t bits = 0;
    memcpy(&bits, (const char *)run + index * dtype_size(dtype), (size_t)dtype_size(dtype));
    if (dtype_is_float(dtype)) return (element){decoded(format_of(dtype), (uint32_t)bits)};
    return (element){0, extended(bits, dtype)};
}

static uint64_t saturated(double x, wk_dtype to) {
    bool is_signed = dtype_table[to].kind == KIND_SIGNED;
    int bits = 8 * dtype_size(to) - is_signed;
    uint64_t highest = UINT64_MAX >> (64 - bits);
    if (isnan(x)) return 0;
    if (x >= ldexp(1, bits)) return highest;
    if (x < 0) return !is_signed ? 0 : x <= -ldexp(1, bits) ? ~highest : (uint64_t)(int64_t)x;
    return (uint64_t)x;
}

/* As in PyTorch, a narrow float is reached through f32. */
static element expected(element x, wk_dtype from, wk_dtype to) {
    if (from == to) return x;
    if (from == WK_BOOL) x.integer = x.integer != 0;
    if (to == WK_BOOL) return (element){0, x.real != 0 || x.integer != 0};
    if (!dtype_is_float(to))
        return (element){0, dtype_is_float(from) ? saturated(x.real, to) : extended(x.integer, to)};
    if (to == WK_F64)
        return dtype_is_float(from) ? x : (element){from == WK_U64 ? (double)x.integer : (double)(int64_t)x.integer};
    float single = dtype_is_float(from) ? (float)x.real : from == WK_U64 ? (float)x.integer : (float)(int64_t)x.integer;
    return (element){to == WK_F32 ? single : rounded(format_of(to), single)};
}

static bool same(element a, element b) {
    if (isnan(a.real) || isnan(b.real)) return isnan(a.real) && isnan(b.real);
    return a.integer == b.integer && a.real == b.real && !signbit(a.real) == !signbit(b.real);
}

enum { ROOM = 65536, UNTOUCHED = 0xa5 };
static uint64_t source[ROOM], target[ROOM];

static void check_run(wk_dtype to, int64_t to_stride, wk_dtype from, int64_t from_stride, int64_t count) {
    int64_t size = dtype_size(to), checked = (count * to_stride + 1) * size;
    FOR_EACH_ISA {
        memset(target, UNTOUCHED, (size_t)checked);
        cpu_convert(target, to, to_stride, source, from, from_stride, count);
        for (int64_t i = 0; i < count; i++) {
            element x = element_at(source, from, i * from_stride), actual = element_at(target, to, i * to_stride);
            if (!same(actual, expected(x, from, to)))
                fail_msg("%s %a/%llx to %s on %s gave %a/%llx", dtype_name(from), x.real, (unsigned long long)x.integer,
                         dtype_name(to), cpu_isa_name(isa), actual.real, (unsigned long long)actual.integer);
            memset((char *)target + i * to_stride * size, UNTOUCHED, (size_t)size);
        }
        for (int64_t i = 0; i < checked; i++)
            if (((unsigned char *)target)[i] != UNTOUCHED) fail_msg("wrote outside the run, at byte %d", (int)i);
    }
}

/* Values at and around every power of two that bounds an integer dtype, and then random bits. */
static void fill_source(wk_dtype dtype) {
    uint64_t seed = dtype;
    for (int i = 0; i < 4096; i++) source[i] = next_random(&seed) >> (i % 3 ? 0 : i % 61);
    static const double powers[] = {0, 1, 0x1p7, 0x1p8, 0x1p15, 0x1p16, 0x1p31, 0x1p32, 0x1p63, 0x1p64, INFINITY, NAN};
    static const double nudges[] = {0, 0.5, -0.5, 1, -1, -128, -1024};
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(powers) * COUNT_OF(nudges) * 2; i++) {
        double x = (powers[i / 2 / COUNT_OF(nudges)] + nudges[i / 2 % COUNT_OF(nudges)]) * (i % 2 ? -1 : 1);
        if (dtype == WK_F64) ((double *)source)[count++] = x;
        if (dtype == WK_F32) ((float *)source)[count++] = (float)x;
    }
}

TEST(every_pair_of_dtypes_with_any_strides) {
    static const int64_t runs[][3] = {{1, 1, 1100}, {2, 3, 531}, {1, 2, 9}, {3, 1, 17},
                                      {1, 0, 40},   {2, 0, 3},   {5, 7, 1}, {1, 1, 0}};
    for (wk_dtype from = WK_BOOL; from <= WK_F64; from++) {
        fill_source(from);
        for (wk_dtype to = WK_BOOL; to <= WK_F64; to++)
            for (size_t i = 0; i < COUNT_OF(runs); i++) check_run(to, runs[i][0], from, runs[i][1], runs[i][2]);
    }
}

TEST(every_narrow_float_widens_exactly) {
    for (uint32_t i = 0; i < 65536; i++) ((uint16_t *)source)[i] = (uint16_t)i;
    for (wk_dtype from = WK_F8E4M3; from <= WK_BF16; from++) check_run(WK_F32, 1, from, 1, 65536);
}

TEST(every_midpoint_rounds_to_even_and_its_neighbours_to_nearest) {
    float *values = (float *)source;
    for (const struct format *f = formats; f < formats + COUNT_OF(formats); f++) {
        int64_t count = 0;
        for (uint32_t code = 0; code <= f->top; code++) {
            float middle = (float)((magnitude_of(f, code) + magnitude_of(f, code + 1)) / 2 * (code % 3 ? 1 : -1));
            values[count++] = nextafterf(middle, -INFINITY);
            values[count++] = middle;
            values[count++] = nextafterf(middle, INFINITY);
        }
        check_run(f->dtype, 1, WK_F32, 1, count);
    }
}

/* The values are PyTorch's. */
TEST(f8e4m3_saturates_and_f8e5m2_overflows) {
    wk_tensor *large = TENSOR(WK_F32, WK_DIMS(6), 465, 480, 61439, 61440, -INFINITY, NAN);
    assert_values(wk_cast(large, WK_F8E4M3), 448, 448, 448, 448, -448, NAN);
    assert_values(wk_cast(large, WK_F8E5M2), 448, 512, 57344, INFINITY, -INFINITY, NAN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(every_pair_of_dtypes_with_any_strides),
        CASE(every_narrow_float_widens_exactly),
        CASE(every_midpoint_rounds_to_even_and_its_neighbours_to_nearest),
        CASE(f8e4m3_saturates_and_f8e5m2_overflows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
