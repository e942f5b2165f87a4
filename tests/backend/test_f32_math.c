/* The f32 functions of backend/formulas/f32_*.h against libm in f64, on every instruction set. */
#include "backend/cpu/map_kernels.h"
#include "backend/cpu/scalar.h"
#include "support/each_isa.h"
#include "support/support.h"
#include <float.h>

static double gelu(double x) { return x * erfc(-x * M_SQRT1_2) / 2; }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static const struct function {
    int formula;
    float lowest; /* of the arguments for which the error holds */
    const char *name;
    double (*exact)(double);
    double ulps;
} functions[] = {
    {FORMULA_exp, -INFINITY, "exp", exp, 1.5},       {FORMULA_expm1, -INFINITY, "expm1", expm1, 2},
    {FORMULA_tanh, -INFINITY, "tanh", tanh, 3},      {FORMULA_log, -INFINITY, "log", log, 1.5},
    {FORMULA_log1p, -INFINITY, "log1p", log1p, 1.5}, {FORMULA_erf, -INFINITY, "erf", erf, 1.5},
    {FORMULA_sin, -INFINITY, "sin", sin, 2},         {FORMULA_cos, -INFINITY, "cos", cos, 2},
    {FORMULA_gelu, -INFINITY, "gelu", gelu, 10},     {FORMULA_sigmoid, -88, "sigmoid", sigmoid, 3},
};

enum { BATCH = 1000 };

static double ulps_off(float actual, double exact) {
    if (isnan(exact) || isnan(actual)) return isnan(exact) && isnan(actual) ? 0 : INFINITY;
    if (!signbit(actual) != !signbit(exact)) return INFINITY;
    if (actual == (float)exact) return 0;
    return fabs(actual - exact) / ldexp(1, fabs(exact) < FLT_MIN ? -149 : ilogb(exact) - 23);
}

static void evaluate(int formula, float *results, const float *arguments, int count) {
    const parameter parameters[MAP_PARAMETERS] = {{0}};
    assert_true(ISA_PICK(map_f32)->formulas[formula](results, (const void *[]){arguments}, parameters, count));
}

static void check_batch(const float *arguments, int count) {
    FOR_EACH_ISA {
        for (const struct function *f = functions; f < functions + COUNT_OF(functions); f++) {
            float results[BATCH];
            evaluate(f->formula, results, arguments, count);
            for (int i = 0; i < count; i++) {
                double x = arguments[i], off = ulps_off(results[i], f->exact(x));
                double allowed = f->ulps + (f->formula == FORMULA_gelu && x < 0 && x > -15 ? x * x / 2 : 0);
                if (off > allowed && !(x < f->lowest))
                    fail_msg("%s(%a) on %s is %a, off by %g ULP", f->name, x, cpu_isa_name(isa), results[i], off);
            }
        }
    }
}

TEST(special_values_and_the_ends_of_each_range) {
    static const float edges[] = {
        0,  FLT_TRUE_MIN, FLT_MIN,    1e-8f, 0x1p-24f,   0.34657359f, 0.70710678f, 1,       4,        10, 14.5f,
        18, 87.336545f,   88.722839f, 89,    103.97208f, 104,         FLT_MAX / 2, FLT_MAX, INFINITY, NAN};
    float arguments[BATCH];
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        const float near[] = {nextafterf(edges[i], 0), edges[i], nextafterf(edges[i], INFINITY)};
        for (int j = 0; j < 6; j++) arguments[count++] = j < 3 ? near[j] : -near[j - 3];
    }
    check_batch(arguments, count);
}

/* Here the reduction of an angle cancels the most. The last is huge, yet its cosine is under 2e-9. */
TEST(angles_near_multiples_of_a_quarter_turn) {
    float arguments[BATCH];
    for (int i = 0; i < BATCH; i++) arguments[i] = (float)(M_PI_4 * i * (i < 500 ? 1 : i));
    arguments[BATCH - 1] = 0x1.f37c8ap+95f;
    check_batch(arguments, BATCH);
}

TEST(every_exponent) {
    float arguments[BATCH];
    for (uint32_t batch = 0; batch < 100; batch++) {
        for (uint32_t i = 0; i < BATCH; i++) arguments[i] = f32_of_bits((batch * BATCH + i) * 42949u);
        check_batch(arguments, BATCH);
    }
}

TEST(the_range_where_the_functions_bend) {
    float arguments[BATCH];
    uint64_t seed = 1;
    for (int batch = 0; batch < 100; batch++) {
        double reach = batch < 40 ? 1.5 : batch < 80 ? 6 : 110;
        for (int i = 0; i < BATCH; i++) arguments[i] = (float)((double)(int64_t)next_random(&seed) * 0x1p-63 * reach);
        check_batch(arguments, BATCH);
    }
}

/* Or else a result would depend on where the work was cut between threads. */
TEST(a_lone_element_gets_the_same_bits_as_one_in_a_vector) {
    float arguments[BATCH], together[BATCH], alone[BATCH];
    for (int i = 0; i < BATCH; i++) arguments[i] = 0.001f + (float)i / 97;
    for (size_t f = 0; f < COUNT_OF(functions); f++) {
        evaluate(functions[f].formula, together, arguments, BATCH);
        for (int i = 0; i < BATCH; i++) evaluate(functions[f].formula, alone + i, arguments + i, 1);
        assert_memory_equal(together, alone, sizeof alone);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(special_values_and_the_ends_of_each_range),
        CASE(angles_near_multiples_of_a_quarter_turn),
        CASE(every_exponent),
        CASE(the_range_where_the_functions_bend),
        CASE(a_lone_element_gets_the_same_bits_as_one_in_a_vector),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
