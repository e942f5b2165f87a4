/* The key-value cache on its own, as a user's model would use it. */
#include "support/support.h"

static wk_tensor *part(const wk_tensor *t, int64_t start, int64_t length) { return wk_narrow(t, 2, start, length); }

TEST(it_gives_back_all_that_was_added_while_it_grows) {
    wk_tensor *keys = sample(WK_DIMS(2, 3, 300, 4), WK_BF16, -1, 1, 1);
    wk_tensor *values = sample(WK_DIMS(2, 3, 300, 5), WK_F32, -1, 1, 2);
    wk_cache *cache = wk_cache_new();
    for (int64_t start = 0, length = 0; start + length <= 300; start += length++) {
        wk_key_value all = wk_cache_update(cache, 0, part(keys, start, length), part(values, start, length));
        assert_close(all.key, part(keys, 0, start + length), 0);
        assert_close(all.value, part(values, 0, start + length), 0);
    }
    assert_int_equal(wk_cache_length(cache), 300);
    assert_ok(wk_cache_truncate(cache, 1000));
    assert_int_equal(wk_cache_length(cache), 300);
    assert_ok(wk_cache_truncate(cache, 2));
    wk_key_value all = wk_cache_update(cache, 0, part(keys, 9, 1), part(values, 9, 1));
    assert_close(all.key, wk_cat(WK_LIST(part(keys, 0, 2), part(keys, 9, 1)), 2), 0);
}

TEST(its_memory_follows_its_length) {
    wk_tensor *step = wk_ones(WK_DIMS(1, 1, 1, 256), WK_F32, NULL);
    size_t before = wk_memory_in_use(NULL), position = sizeof(float) * 256 * 2;
    wk_cache *cache = wk_cache_new();
    for (size_t length = 1; length <= 1000; length++) {
        wk_scope scope = wk_scope_begin();
        assert_ok(wk_cache_update(cache, 0, step, step).key);
        wk_scope_end(scope);
        assert_in_range(wk_memory_in_use(NULL) - before, length * position, (length * 3 / 2 + 64) * position);
    }
}

TEST(what_does_not_fit_is_refused_and_changes_nothing) {
    wk_tensor *t = sample(WK_DIMS(1, 2, 3, 4), WK_F32, -1, 1, 1);
    wk_cache *cache = wk_cache_new();
    assert_ok(wk_cache_update(cache, 0, t, t).key);
    wk_key_value refused = wk_cache_update(cache, 0, wk_neg(t), wk_cast(t, WK_F16));
    assert_refused(refused.key, WK_ERROR_DTYPE, "value", "f32[1, 2, 3, 4]", "f16[1, 2, 3, 4]");
    assert_refused(refused.value, WK_ERROR_DTYPE, "value");
    assert_refused(wk_cache_update(cache, 0, wk_narrow(t, 1, 0, 1), t).key, WK_ERROR_SHAPE, "key", "[1, 1, 3, 4]");
    assert_refused(wk_cache_update(cache, 0, wk_to_device(t, wk_device_open("meta")), t).key, WK_ERROR_DEVICE, "meta");
    assert_refused(wk_cache_update(cache, 0, t, part(t, 0, 1)).key, WK_ERROR_SHAPE, "equal positions");
    assert_refused(wk_cache_update(cache, 0, wk_select(t, 0, 0), t).key, WK_ERROR_SHAPE, "[2, 3, 4]");
    assert_refused(wk_cache_update(cache, -1, t, t).key, WK_ERROR_ARGUMENT, "layer -1");
    assert_refused(wk_cache_update(cache, 0, t, NULL).key, WK_ERROR_ARGUMENT, "value is NULL");
    assert_refused(wk_cache_update(NULL, 0, t, t).value, WK_ERROR_ARGUMENT, "cache");
    assert_refused(wk_cache_truncate(cache, -1), WK_ERROR_ARGUMENT, "negative");
    assert_close(wk_cache_update(cache, 0, t, t).key, wk_cat(WK_LIST(t, t), 2), 0);
}

static const void *grow(void *step) {
    wk_cache *cache = wk_cache_new();
    for (int i = 0; i < 3; i++) {
        wk_key_value all = wk_cache_update(cache, 0, step, step);
        assert_int_equal(wk_failed(all.key), wk_failed(all.value));
        assert_int_equal(wk_cache_length(cache), 40 * (wk_failed(all.key) ? i : i + 1));
        if (wk_failed(all.key)) return all.key;
    }
    return cache;
}

TEST(every_allocation_may_fail) {
    assert_true(sweep_faults(FAULT_ALLOCATE, grow, wk_ones(WK_DIMS(1, 1, 40, 2), WK_F32, NULL)) > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(it_gives_back_all_that_was_added_while_it_grows),
        CASE(its_memory_follows_its_length),
        CASE(what_does_not_fit_is_refused_and_changes_nothing),
        CASE(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
