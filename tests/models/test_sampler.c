/* The sampler against transformers' logits processors, and at the edges. */
#include "models/sampler.h"
#include "support/support.h"

enum { VOCABULARY = 100, DRAWS = 2000 };

TEST(the_distribution_is_that_of_transformers) {
    wk_weights *file = wk_weights_open(FIXTURES "/models/sampling.safetensors", WK_F64, NULL);
    wk_tensor *settings = wk_weights_get(file, "settings", WK_DIMS(-1, 4));
    float logits[VOCABULARY];
    int64_t seen[5];
    assert_ok(wk_read(wk_weights_get_raw(file, "logits"), logits, VOCABULARY, WK_F32));
    assert_ok(wk_read(wk_weights_get_raw(file, "seen"), seen, COUNT_OF(seen), WK_I64));
    assert_true(wk_size(settings, 0) >= 10);
    for (int64_t row = 0; row < wk_size(settings, 0); row++) {
        double s[4], probabilities[VOCABULARY], total = 0;
        int counts[VOCABULARY] = {0};
        assert_ok(wk_read(wk_select(settings, 0, row), s, 4, WK_F64));
        assert_ok(
            wk_read(wk_select(wk_weights_get_raw(file, "probabilities"), 0, row), probabilities, VOCABULARY, WK_F64));
        sampler self;
        assert_true(sampler_init(
            &self, (sampling){.temperature = s[0], .top_k = (int64_t)s[1], .top_p = s[2], .repetition_penalty = s[3]},
            VOCABULARY));
        for (size_t i = 0; i < COUNT_OF(seen); i++) self.seen[seen[i]] = true;

        /* Evenly spaced draws fall to each token in proportion, give or take one. */
        for (int draw = 0; draw < DRAWS; draw++) {
            memcpy(self.logits, logits, sizeof logits);
            counts[sampler_choose(&self, (double)draw / DRAWS)]++;
        }
        for (int i = 0; i < VOCABULARY; i++) total += self.weights[i];
        for (int i = 0; i < VOCABULARY; i++) {
            assert_true(fabs(self.weights[i] / total - probabilities[i]) <= 1e-5 * probabilities[i]);
            assert_true(fabs(counts[i] - probabilities[i] * DRAWS) <= 1.01);
        }
        sampler_free(&self);
    }
}

/* The ids that can be drawn, as digits; "!" if the logits are refused. */
static const char *possible(sampling settings, const float *logits, int count) {
    static char digits[16];
    sampler self;
    assert_true(sampler_init(&self, settings, count));
    memset(digits, 0, sizeof digits);
    self.seen[0] = true;
    for (int draw = 0, found = 0; draw <= 100; draw++) {
        memcpy(self.logits, logits, sizeof(float) * (size_t)count);
        int64_t id = sampler_choose(&self, draw < 100 ? draw / 100.0 : nextafter(1, 0));
        char digit = (char)(id < 0 ? '!' : '0' + id);
        if (!strchr(digits, digit)) digits[found++] = digit;
    }
    sampler_free(&self);
    return digits;
}

#define POSSIBLE(temperature, k, p, penalty, ...)                                                                      \
    possible((sampling){temperature, p, penalty, k}, (const float[]){__VA_ARGS__},                                     \
             (int)COUNT_OF(((const float[]){__VA_ARGS__})))

TEST(ties_and_extremes) {
    assert_string_equal(POSSIBLE(0, 0, 1, 1, 1, 3, 3), "1");
    assert_string_equal(POSSIBLE(1, 2, 1, 1, 1, 0, -0.0F, -1), "012");
    assert_string_equal(POSSIBLE(1, 0, 0.5, 1, 2, 2, 2, 2), "01");
    assert_string_equal(POSSIBLE(1, 0, 0.51, 1, -2, -2, -2, -2), "012");
    assert_string_equal(POSSIBLE(1, 0, 0, 1, 1, 2, 2), "1");
    assert_string_equal(POSSIBLE(1, 3, 0.999999, 1, -INFINITY, 0, -INFINITY, 0, -INFINITY), "13");
    assert_string_equal(POSSIBLE(1e-300, 0, 0.9, 1, 1, 1.0000001F, 1), "1");
    assert_string_equal(POSSIBLE(1e300, 2, 1, 1, 3e38F, -3e38F, 0), "02");
    assert_string_equal(POSSIBLE(1, 0, 1, 1e-300, 1, 5), "0");
    assert_string_equal(POSSIBLE(0, 0, 1, 1e300, -1), "0");
    assert_string_equal(POSSIBLE(0, 0, 1, 1, 1, NAN, 0), "!");
    assert_string_equal(POSSIBLE(1, 0, 1, 2, INFINITY, 0), "!");
    assert_string_equal(POSSIBLE(1, 0, 1, 1, -INFINITY, -INFINITY), "!");
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(the_distribution_is_that_of_transformers), CASE(ties_and_extremes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
