/* The CPU's own vector loops for functions of the math library, against that library in a wider type. */
#include "support/each_isa.h"
#include "support/support.h"
#include <float.h>

typedef long double wide;

static wide floored_remainder(wide x, wide y) {
    wide rest = fmodl(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

static wide floored_quotient(wide x, wide y) {
    wide whole = y == 0 ? x / y : rintl((x - fmodl(x, y)) / y) - (fmodl(x, y) != 0 && (x < 0) != (y < 0));
    return whole == 0 ? copysignl(0, x / y) : whole;
}

typedef struct {
    const char *name;
    wk_dtype dtype;
    double ulps;
    wk_tensor *(*unary)(const wk_tensor *);
    wide (*exact_unary)(wide);
    wk_tensor *(*binary)(const wk_tensor *, const wk_tensor *);
    wide (*exact_binary)(wide, wide);
} function;

#define UNARY(name, dtype, ulps)                                                                                       \
    { #name, dtype, ulps, wk_##name, name##l }
#define BINARY(name, dtype, ulps, exact)                                                                               \
    { #name, dtype, ulps, NULL, NULL, wk_##name, exact }

/* The tangent of a huge angle is the math library's own. */
/* clang-format off */
static const function functions[] = {
    UNARY(exp2, WK_F32, 0.52), UNARY(log2, WK_F32, 0.52), UNARY(log10, WK_F32, 0.52), UNARY(tan, WK_F32, 1),
    UNARY(asin, WK_F32, 0.52), UNARY(acos, WK_F32, 0.52), UNARY(atan, WK_F32, 0.52), UNARY(erfc, WK_F32, 0.55),
    UNARY(sinh, WK_F32, 0.52), UNARY(cosh, WK_F32, 0.52), UNARY(erf, WK_F64, 1.5),
    BINARY(pow, WK_F32, 0.55, powl), BINARY(hypot, WK_F32, 0.52, hypotl), BINARY(atan2, WK_F32, 0.52, atan2l),
    BINARY(fmod, WK_F32, 0, fmodl), BINARY(remainder, WK_F32, 0, floored_remainder),
    BINARY(floor_divide, WK_F32, 0, floored_quotient),
    UNARY(exp, WK_F64, 1), UNARY(expm1, WK_F64, 2), UNARY(tanh, WK_F64, 3), UNARY(log, WK_F64, 1.5),
    UNARY(log1p, WK_F64, 1.5), UNARY(sin, WK_F64, 1.5), UNARY(cos, WK_F64, 1.5),
    BINARY(fmod, WK_F64, 0, fmodl), BINARY(remainder, WK_F64, 0.501, floored_remainder),
    BINARY(floor_divide, WK_F64, 0, floored_quotient),
};
/* clang-format on */

enum { COUNT = 4096 };

static double ulps_off(double actual, wide exact, wk_dtype dtype) {
    if (isnan(exact) || isnan(actual)) return isnan(exact) && isnan(actual) ? 0 : INFINITY;
    if (!signbit(actual) != !signbit(exact)) return INFINITY;
    if (actual == (dtype == WK_F32 ? (float)exact : (double)exact)) return 0;
    int exponent = ilogbl(exact), lowest = dtype == WK_F32 ? -126 : -1022;
    return (double)ldexpl(fabsl(actual - exact), (dtype == WK_F32 ? 23 : 52) - (exponent < lowest ? lowest : exponent));
}

static void check_function(const function *f, const double *first, const double *second) {
    static double x[COUNT], y[COUNT], results[COUNT];
    wk_scope scope = wk_scope_begin();
    wk_tensor *a = wk_cast(wk_from_data(first, WK_DIMS(COUNT), WK_F64, NULL), f->dtype);
    wk_tensor *b = wk_cast(wk_from_data(second, WK_DIMS(COUNT), WK_F64, NULL), f->dtype);
    assert_ok(wk_read(a, x, COUNT, WK_F64));
    assert_ok(wk_read(b, y, COUNT, WK_F64));
    assert_ok(wk_read(f->unary ? f->unary(a) : f->binary(a, b), results, COUNT, WK_F64));
    /* Where long double is double, the reference has an error of its own. */
    double allowed = f->ulps + (f->dtype == WK_F64 && f->ulps > 0 && LDBL_MANT_DIG == DBL_MANT_DIG);
    for (int i = 0; i < COUNT; i++) {
        /* A quotient with no fraction left is rounded more than once, as in PyTorch. */
        if (f->exact_binary == floored_quotient && y[i] != 0 && fabs(x[i] / y[i]) > 0x1p21) continue;
        double off = ulps_off(results[i], f->unary ? f->exact_unary(x[i]) : f->exact_binary(x[i], y[i]), f->dtype);
        if (off > allowed)
            fail_msg("%s(%a, %a) in %s on %s is %a, off by %g ULP", f->name, x[i], y[i], wk_dtype_name(f->dtype),
                     cpu_isa_name(cpu_isa_in_use()), results[i], off);
    }
    wk_scope_end(scope);
}

static void check(const double *first, const double *second) {
    FOR_EACH_ISA {
        if (isa == ISA_PORTABLE) continue;
        for (size_t i = 0; i < COUNT_OF(functions); i++) check_function(&functions[i], first, second);
    }
}

static double first[COUNT], second[COUNT];

TEST(every_pair_of_special_values) {
    static const double edges[32] = {0,    DBL_TRUE_MIN, DBL_MIN,    FLT_TRUE_MIN, FLT_MIN, 1e-17,   0.1,      0.3,
                                     0.5,  1 - 0x1p-24,  1,          1 + 0x1p-23,  1.5,     M_PI_2,  2,        3,
                                     M_PI, 10,           20,         127.5,        128,     149.5,   709.78,   709.79,
                                     745,  746,          0x1p24 - 1, 0x1p30,       FLT_MAX, DBL_MAX, INFINITY, NAN};
    for (int i = 0; i < COUNT; i++) {
        first[i] = i & 32 ? -edges[i % 32] : edges[i % 32];
        second[i] = i / 64 & 32 ? -edges[i / 64 % 32] : edges[i / 64 % 32];
    }
    check(first, second);
}

static double signed_unit(uint64_t *seed) { return (double)(int64_t)next_random(seed) * 0x1p-63; }

TEST(the_ranges_where_the_functions_bend) {
    static const double reaches[] = {0.4, 1, 1, 3, 20, 160, 760, 1e6};
    uint64_t seed = 1;
    for (size_t r = 0; r < COUNT_OF(reaches); r++) {
        for (int i = 0; i < COUNT; i++)
            first[i] = signed_unit(&seed) * reaches[r], second[i] = signed_unit(&seed) * (i % 2 ? 2 : 60);
        check(first, second);
    }
}

TEST(every_exponent) {
    uint64_t seed = 2;
    for (int span = 150; span <= 1050; span += 900) {
        for (int i = 0; i < COUNT; i++)
            first[i] = ldexp(signed_unit(&seed), i % (2 * span) - span),
            second[i] = ldexp(signed_unit(&seed), i % 61 - 30);
        check(first, second);
    }
}

/* Here a reduction cancels the most, and a rounded quotient is most often too large. */
TEST(near_multiples) {
    for (int i = 0; i < COUNT; i++) first[i] = M_PI_4 * i * (i < 2000 ? 1 : i), second[i] = i % 2 ? M_PI_4 : -M_PI_2;
    check(first, second);
}

TEST(an_operand_may_be_the_result_though_some_elements_need_the_math_library) {
    wk_tensor *x = TENSOR(WK_F32, WK_DIMS(3), 7, 0x1p40, -8);
    assert_ok(wk_pow_(x, TENSOR(WK_F32, WK_DIMS(3), 2, 0.5, 0.5)));
    assert_values(x, 49, 0x1p20, NAN);
    x = TENSOR(WK_F32, WK_DIMS(3), 7, 0x1p40, -8);
    assert_ok(wk_remainder_(x, wk_int(3)));
    assert_values(x, 1, 1, 1);
}

TEST(division_of_32_bit_integers_is_exact) {
    wk_tensor *x = TENSOR(WK_I32, WK_DIMS(5), INT32_MIN, INT32_MAX - 1, -INT32_MAX, -7, 7);
    wk_tensor *y = TENSOR(WK_I32, WK_DIMS(5), -1, INT32_MAX, INT32_MAX - 1, 2, -2);
    assert_values(wk_floor_divide(x, y), INT32_MIN, 0, -2, -4, -4);
    assert_values(wk_div_rounded(x, y, WK_ROUNDING_TRUNC), INT32_MIN, 0, -1, -3, -3);
    assert_values(wk_remainder(x, y), 0, INT32_MAX - 1, INT32_MAX - 2, 1, -1);
    assert_values(wk_fmod(x, y), 0, INT32_MAX - 1, -1, -1, 1);
    assert_refused(wk_fmod(x, wk_int(0)), WK_ERROR_ARGUMENT, "division by zero");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(division_of_32_bit_integers_is_exact),
        CASE(every_pair_of_special_values),
        CASE(the_ranges_where_the_functions_bend),
        CASE(every_exponent),
        CASE(near_multiples),
        CASE(an_operand_may_be_the_result_though_some_elements_need_the_math_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
