/* How a GPU behaves around its kernels: its queue, memory and errors, its cache, and a lack of f64. */
#include "base/file.h"
#include "gpu/tested.h"
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static wk_tensor *ones(int64_t count, wk_dtype dtype) { return wk_ones(WK_DIMS(count), dtype, tested()); }
static wk_tensor *total(const wk_tensor *t) { return wk_sum(t, WK_ALL_DIMS, false); }

TEST(it_is_listed_and_described) {
    const gpu *self = tested_gpu();
    size_t index = 0;
    while (wk_device_name_at(index) && strcmp(wk_device_name_at(index), self->device.name) != 0) index++;
    assert_non_null(wk_device_name_at(index));
    assert_non_null(strstr(wk_text_data(wk_device_description(tested())), self->facts.name));
    assert_int_equal(wk_device_preferred_dtype(tested()), self->facts.has_bf16 ? WK_BF16 : WK_F32);

    char beyond[32];
    snprintf(beyond, sizeof beyond, "%s:99", self->driver->name);
    assert_refused(wk_device_open(beyond), WK_ERROR_DEVICE, beyond, "the last");
    device *best = handle_object(wk_device_open("best"));
    assert_true(is_gpu(best) ? !gpu_of(best)->facts.is_cpu : self->facts.is_cpu);
}

TEST(mixing_devices_names_both) {
    wk_tensor *here = wk_ones(WK_DIMS(2), WK_F32, NULL);
    assert_refused(wk_add(here, ones(2, WK_F32)), WK_ERROR_DEVICE, "cpu", wk_device_name(tested()));
    assert_values(wk_add(ones(2, WK_F32), total(here)), 3, 3);
    assert_values(wk_addmm(total(here), wk_unsqueeze(ones(2, WK_F32), 0), wk_unsqueeze(ones(2, WK_F32), 1), NULL, NULL),
                  4);
}

static void train_once(wk_optimizer *optimizer, const wk_tensor *table) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *ids = wk_from_data((const int64_t[]){1, 5, 1}, WK_DIMS(3), WK_I64, tested());
    wk_tensor *logits = wk_linear(wk_embedding(ids, table, WK_NONE), table, NULL);
    assert_ok(wk_optimizer_zero_grad(optimizer));
    assert_ok(wk_backward(wk_cross_entropy(logits, ids, NULL)));
    assert_ok(wk_optimizer_step(optimizer));
    wk_scope_end(scope);
}

TEST(a_steady_loop_neither_waits_nor_allocates) {
    const gpu_counts *counts = &tested_gpu()->counts;
    wk_tensor *table = on_gpu(sample(WK_DIMS(8, 4), WK_F32, -1, 1, 1));
    assert_ok(wk_requires_grad_(table, true));
    wk_optimizer *optimizer = wk_adamw(WK_LIST(table), NULL);
    for (int i = 0; i < 2; i++) train_once(optimizer, table);
    uint64_t waits = counts->waits, allocations = counts->allocations, launches = counts->launches;
    for (int i = 0; i < 3; i++) train_once(optimizer, table);
    assert_int_equal(counts->waits, waits);
    assert_int_equal(counts->allocations, allocations);
    assert_true(counts->launches > launches);
    assert_int_equal(counts->host_jobs, 0);
    assert_ok(wk_synchronize(tested()));
}

TEST(uploads_do_not_keep_the_callers_memory) {
    enum { COUNT = 20000, ROUNDS = 40 }; /* together more than a driver stages */
    static int32_t values[COUNT];
    wk_tensor *sum = wk_zeros(WK_DIMS(COUNT), WK_I32, tested());
    for (int round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) values[i] = round;
        assert_ok(wk_add_(sum, on_gpu(wk_from_memory(values, WK_DIMS(COUNT), WK_I32, NULL))));
    }
    assert_values(total(sum), COUNT * ROUNDS * (ROUNDS + 1) / 2.0);
}

TEST(running_out_of_memory_is_survived) {
    gpu *self = tested_gpu();
    wk_tensor *kept = ones(3, WK_F32);
    assert_refused(wk_empty(WK_DIMS((int64_t)self->facts.memory + 1), WK_U8, tested()), WK_ERROR_MEMORY,
                   self->device.name);

    /* Nothing is written, so a device on the CPU takes no real memory. */
    wk_dims part = WK_DIMS(smaller((int64_t)self->facts.largest_block, (int64_t)self->facts.memory / 5));
    wk_scope scope = wk_scope_begin();
    int made = 0;
    wk_tensor *last;
    while (!wk_failed(last = wk_empty(part, WK_U8, tested())))
        assert_in_range(++made, 1, self->facts.memory / part.at[0]);
    assert_refused(last, WK_ERROR_MEMORY, "out of memory", self->device.name);
    wk_scope_end(scope);

    /* The pool now holds it all, and gives it up for another size. */
    assert_true(made > 0);
    part.at[0] = part.at[0] / 4 * 3;
    for (int i = 0; i < made; i++) assert_ok(wk_empty(part, WK_U8, tested()));
    assert_values(total(kept), 3);
}

TEST(trimming_empties_the_pool) {
    gpu *self = tested_gpu();
    wk_release(ones(1000, WK_F32));
    assert_true(self->pooled >= 4000);
    wk_memory_trim(tested());
    assert_int_equal(self->pooled, 0);
    assert_int_equal(self->held, 0);
}

TEST(a_bad_index_is_reported_once_in_its_operations_name) {
    wk_tensor *values = on_gpu(TENSOR(WK_F32, WK_DIMS(3), 1, 2, 3));
    wk_tensor *wild = on_gpu(TENSOR(WK_I64, WK_DIMS(2), 0, -1e15)), *sound = on_gpu(TENSOR(WK_I64, WK_DIMS(2), 0, 2));
    wk_tensor *later = wk_neg(wk_index_select(values, 0, wild));
    assert_ok(later);
    float read[2];
    assert_refused(wk_read(later, read, 2, WK_F32), WK_ERROR_INDEX, "index_select: index -1000000000000000", "size 3");
    assert_ok(wk_synchronize(tested()));

    /* The call writes nothing, and the next is not held back. */
    assert_ok(wk_scatter_add_(values, 0, wild, values));
    assert_ok(wk_scatter_add_(values, 0, sound, ones(2, WK_F32)));
    assert_refused(wk_synchronize(tested()), WK_ERROR_INDEX, "scatter_add_: index");
    assert_values(values, 2, 2, 4);

    assert_ok(wk_embedding(wk_add(sound, wk_int(1)), on_gpu(wk_cast(sample(WK_DIMS(3, 32), WK_F32, 0, 1, 1), WK_Q8_0)),
                           WK_NONE));
    assert_refused(wk_synchronize(tested()), WK_ERROR_INDEX, "embedding: index 3");
}

TEST(an_integer_division_by_zero_fails_at_once) {
    wk_tensor *values = on_gpu(TENSOR(WK_I32, WK_DIMS(2), 6, 8));
    assert_refused(wk_remainder(values, wk_int(0)), WK_ERROR_ARGUMENT, "remainder: integer division by zero");
    assert_refused(wk_floor_divide_(values, on_gpu(TENSOR(WK_I32, WK_DIMS(2), 2, 0))), WK_ERROR_ARGUMENT, "by zero");
    assert_values(wk_floor_divide(values, values), 1, 1);
    assert_values(values, 6, 8);
}

static void *count_up(void *where) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *sum = wk_zeros(WK_DIMS(300), WK_F32, where);
    for (int i = 0; i < 100; i++) sum = wk_add(sum, wk_ones(WK_DIMS(300), WK_F32, where));
    bool right = wk_item(total(sum)) == 30000;
    wk_scope_end(scope);
    return right ? where : NULL;
}

TEST(threads_share_it) {
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_up, (void *)tested()), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
}

TEST(the_child_of_a_fork_gets_an_error) {
    wk_tensor *t = ones(3, WK_F32);
    assert_ok(wk_synchronize(tested()));
    pid_t child = fork();
    if (child == 0) {
        float read[3];
        wk_error *error = wk_read(t, read, 3, WK_F32);
        wk_release(t);
        _exit(strstr(wk_error_message(error), "fork") && wk_item(total(wk_ones(WK_DIMS(2), WK_F32, NULL))) == 2 ? 0
                                                                                                                : 1);
    }
    int outcome = -1;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
    assert_values(t, 1, 1, 1);
}

/* The tested device as a new process would find it, but on the same queue. */
static gpu *twin(void) {
    const gpu *first = tested_gpu();
    gpu *made = NULL;
    assert_int_equal(gpu_make(first->driver, first->number, "twin", &made), STATUS_OK);
    made->state = first->state;
    made->specializing = SPECIALIZE_NEVER;
    assert_int_equal(gpu_start(made), STATUS_OK);
    return made;
}

static void expect_start(uint64_t compiled, uint64_t loaded) {
    gpu *fresh = twin();
    assert_values(wk_ones(WK_DIMS(2), WK_U8, device_handle(&fresh->device)), 1, 1);
    assert_int_equal(fresh->counts.compiled, compiled);
    assert_int_equal(fresh->counts.loaded, loaded);
}

static bool damage(const char *name, void *folder) {
    char *path = path_join(folder, name);
    assert_int_equal(truncate(path, 500), 0);
    memory_free(path);
    return true;
}

TEST(kernels_come_from_the_disk_unless_they_are_damaged) {
    const char *usual = getenv("WICK_KERNEL_CACHE"), *folder = scratch_path("kernels");
    setenv("WICK_KERNEL_CACHE", folder, 1);
    expect_start(1, 0);
    expect_start(0, 1);
    assert_ok(folder_list(folder, damage, (void *)folder, "test"));
    expect_start(1, 0);
    expect_start(0, 1);
    setenv("WICK_KERNEL_CACHE", "/dev/null/unwritable", 1);
    expect_start(1, 0);
    if (usual) setenv("WICK_KERNEL_CACHE", usual, 1);
    else unsetenv("WICK_KERNEL_CACHE");
}

TEST(a_busy_kernel_is_specialized) {
    const char *usual = getenv("WICK_KERNEL_CACHE");
    setenv("WICK_KERNEL_CACHE", "", 1);
    gpu *fresh = twin();
    fresh->specializing = SPECIALIZE_WHEN_BUSY;
    assert_values(wk_ones(WK_DIMS(2), WK_U8, device_handle(&fresh->device)), 1, 1);
    assert_int_equal(fresh->counts.specialized, 0);
    assert_values(wk_select(wk_ones(WK_DIMS(1 << 24), WK_U8, device_handle(&fresh->device)), 0, -1), 1);
    assert_int_equal(fresh->counts.specialized, 1);
    if (usual) setenv("WICK_KERNEL_CACHE", usual, 1);
    else unsetenv("WICK_KERNEL_CACHE");
}

static void count_warning(const char *message, void *count) { *(int *)count += strstr(message, "has no f64") != NULL; }

TEST(without_f64_the_host_computes_it_with_one_warning) {
    gpu *masked = twin();
    masked->facts.has_f64 = false;
    const wk_device *where = device_handle(&masked->device);
    int warnings = 0;
    wk_set_log_function(count_warning, &warnings);

    const double tiny = 0x1p-40;
    wk_tensor *wide = wk_to_device(TENSOR(WK_F64, WK_DIMS(2, 2), 1, tiny, 3, 4), where);
    assert_values(wk_contiguous(wk_t(wide)), 1, 3, tiny, 4);
    assert_values(wk_mul(wk_ones(WK_DIMS(2), WK_F32, where), wk_float(0.5)), 0.5, 0.5);
    assert_int_equal(masked->counts.host_jobs, 0);
    assert_values(wk_linspace(0, 1, 3, WK_F32, where), 0, 0.5, 1);
    assert_int_equal(warnings, 0);

    wk_tensor *sums = wk_sum(wide, WK_DIMS(1), false);
    assert_string_equal(wk_device_name(wk_device_of(sums)), "twin");
    assert_values(sums, 1 + tiny, 7);
    assert_values(wk_cumsum(wide, 1), 1, 1 + tiny, 3, 7);
    assert_values(wk_matmul(wide, wide), 1 + 3 * tiny, 5 * tiny, 15, 16 + 3 * tiny);
    assert_ok(wk_add_(wk_select(wide, 1, 0), wk_float(tiny)));
    assert_ok(wk_index_add_(wide, 0, wk_ones(WK_DIMS(1), WK_I64, where), wk_unsqueeze(sums, 0)));
    assert_values(wide, 1 + tiny, tiny, 4 + 2 * tiny, 11);
    assert_same_bits(wk_rand_with(WK_DIMS(5), wk_generator_new(1), WK_F64, where),
                     wk_rand_with(WK_DIMS(5), wk_generator_new(1), WK_F64, NULL));
    assert_int_equal(warnings, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(it_is_listed_and_described),
        CASE(mixing_devices_names_both),
        CASE(a_steady_loop_neither_waits_nor_allocates),
        CASE(uploads_do_not_keep_the_callers_memory),
        CASE(running_out_of_memory_is_survived),
        CASE(trimming_empties_the_pool),
        CASE(a_bad_index_is_reported_once_in_its_operations_name),
        CASE(an_integer_division_by_zero_fails_at_once),
        CASE(threads_share_it),
        CASE(the_child_of_a_fork_gets_an_error),
        CASE(kernels_come_from_the_disk_unless_they_are_damaged),
        CASE(a_busy_kernel_is_specialized),
        CASE(without_f64_the_host_computes_it_with_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
