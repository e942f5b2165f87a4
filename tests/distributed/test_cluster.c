/* Data-parallel training. Alone, this tests a cluster of one; `./dev distributed` runs it as two ranks and as three. */
#include "support/support.h"
#include <stdio.h>
#include <stdlib.h>

enum { EXAMPLES = 45, INPUTS = 6, HIDDEN = 24, BATCH = 4 };

static wk_cluster *cluster;
static int rank, ranks;

typedef struct {
    wk_weights *weights;
    wk_layer *first, *second;
    wk_optimizer *optimizer;
    wk_dataset *data;
    double dropout;
    int64_t stop_at, fail_at, steps_seen; /* the first two on the last rank only */
} experiment;

static experiment prepare(uint64_t seed) {
    wk_manual_seed(seed);
    wk_tensor *x = sample(WK_DIMS(EXAMPLES, INPUTS), WK_F32, -2, 2, 1);
    experiment e = {wk_weights_new(WK_F32, NULL)};
    e.data = wk_dataset_from_tensors(WK_LIST(x, wk_sum(wk_sin(x), WK_DIMS(1), true)));
    e.first = wk_nn_linear(wk_weights_sub(e.weights, "first"), INPUTS, HIDDEN, true);
    e.second = wk_nn_linear(wk_weights_sub(e.weights, "second"), HIDDEN, 1, true);
    e.optimizer = wk_sgd(wk_weights_trainable(e.weights), &(wk_sgd_options){sizeof(wk_sgd_options), 0.02, 0.9});
    return e;
}

static wk_tensor *loss_of(const wk_list *batch, wk_metrics *metrics, void *user) {
    (void)metrics;
    const experiment *e = user;
    if (e->fail_at == e->steps_seen + 1 && rank == ranks - 1) return wk_fail(WK_ERROR_IO, "loss", "a bad sector");
    wk_tensor *hidden = wk_dropout(wk_tanh(wk_forward(e->first, wk_list_get(batch, 0))), e->dropout,
                                   wk_weights_is_training(e->weights));
    return wk_mse_loss(wk_forward(e->second, hidden), wk_list_get(batch, 1), WK_REDUCE_MEAN);
}

static bool on_step(const wk_fit_progress *progress, void *user) {
    experiment *e = user;
    e->steps_seen = progress->step;
    return progress->step != e->stop_at || rank != ranks - 1;
}

/* The same examples in each batch, shared out among the ranks or all for this one. */
static wk_loader *loader_of(const experiment *e, bool shared) {
    wk_loader_options options = WK_LOADER_DEFAULTS;
    options.batch_size = shared ? BATCH : BATCH * ranks;
    options.shuffle = true;
    options.cluster = shared ? cluster : NULL;
    return wk_loader_new(e->data, &options);
}

static wk_config *fit(experiment *e, bool shared, const char *checkpoint) {
    wk_fit_options options = WK_FIT_DEFAULTS;
    options.epochs = 3;
    options.max_grad_norm = 2;
    options.validation = loader_of(e, shared);
    options.checkpoint_path = checkpoint;
    options.resume = checkpoint != NULL;
    options.display = WK_DISPLAY_NONE;
    options.on_step = on_step;
    return wk_fit(e->weights, e->optimizer, loader_of(e, shared), loss_of, e, &options);
}

static wk_tensor *parameter_at(const experiment *e, size_t index) {
    return wk_list_get(wk_weights_trainable(e->weights), index);
}

static void assert_same_parameters(const experiment *e, const experiment *expected, double tolerance) {
    for (size_t i = 0; i < 4; i++) assert_close(parameter_at(e, i), parameter_at(expected, i), tolerance);
}

TEST(it_has_the_ranks_that_were_started) {
    const char *expected = getenv("WICK_TEST_RANKS");
    assert_ok(cluster);
    assert_int_equal(ranks, expected ? strtol(expected, NULL, 10) : 1);
    assert_in_range(rank, 0, ranks - 1);
}

TEST(sums_and_broadcasts_take_every_dtype_and_layout) {
    const wk_dtype dtypes[] = {WK_U8, WK_I32, WK_I64, WK_BF16, WK_F16, WK_F32, WK_F32, WK_F64};
    wk_list *summed = wk_list_of(NULL, 0), *sent = wk_list_of(NULL, 0);
    wk_tensor *pattern = TENSOR(WK_I64, WK_DIMS(2, 3), 1, 2, 3, 4, 5, 6);
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        assert_ok(wk_list_append(summed, wk_transpose(wk_cast(wk_mul(pattern, wk_int(rank + 1)), dtypes[i]), 0, 1)));
        assert_ok(wk_list_append(sent, wk_transpose(wk_cast(wk_mul(pattern, wk_int(rank + 1)), dtypes[i]), 0, 1)));
    }
    assert_ok(wk_list_append(summed, wk_list_get(summed, 0))); /* listed twice, summed once */
    assert_ok(wk_list_append(summed, wk_zeros(WK_DIMS(0, 2), WK_F32, NULL)));
    assert_ok(wk_cluster_sum_(cluster, summed));
    assert_ok(wk_cluster_broadcast_(cluster, sent));
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        assert_close(wk_transpose(wk_list_get(summed, i), 0, 1), wk_mul(pattern, wk_int(ranks * (ranks + 1) / 2)), 0);
        assert_close(wk_transpose(wk_list_get(sent, i), 0, 1), pattern, 0);
    }
}

TEST(tensors_larger_than_a_bucket_are_summed) {
    wk_tensor *large = wk_full(WK_DIMS(5 << 20), wk_int(rank), WK_F32, NULL),
              *small = wk_ones(WK_NO_DIMS, WK_F32, NULL);
    assert_ok(wk_cluster_sum_(cluster, WK_LIST(small, large)));
    assert_values(small, ranks);
    assert_values(wk_all(wk_eq(large, wk_int(ranks * (ranks - 1) / 2)), WK_ALL_DIMS, false), 1);
}

TEST(averaged_gradients_are_those_of_the_joined_batch) {
    experiment part = prepare(3), whole = prepare(3);
    assert_ok(wk_backward(loss_of(wk_loader_next(loader_of(&part, true)), NULL, &part)));
    assert_ok(wk_cluster_average_gradients(cluster, wk_weights_trainable(part.weights)));
    assert_ok(wk_backward(loss_of(wk_loader_next(loader_of(&whole, false)), NULL, &whole)));
    for (size_t i = 0; i < 4; i++)
        assert_close(wk_grad_of(parameter_at(&part, i)), wk_grad_of(parameter_at(&whole, i)), 1e-6);
}

TEST(a_gradient_that_one_rank_has_reaches_all) {
    wk_tensor *used = wk_ones(WK_DIMS(2), WK_F64, NULL), *unused = wk_ones(WK_DIMS(2), WK_F64, NULL);
    assert_ok(wk_requires_grad_(used, true));
    assert_ok(wk_requires_grad_(unused, true));
    if (rank == ranks - 1) assert_ok(wk_backward(wk_sum(wk_mul(used, wk_int(6)), WK_ALL_DIMS, false)));
    assert_ok(wk_cluster_average_gradients(cluster, WK_LIST(unused, used)));
    assert_values(wk_grad_of(used), 6.0 / ranks, 6.0 / ranks);
    assert_null(wk_grad_of(unused));
}

/* Each epoch ends with a short batch, which the ranks share unevenly. */
TEST(the_loop_ends_as_one_process_would_from_rank_zeros_weights) {
    experiment part = prepare(3 + (uint64_t)rank), whole = prepare(3);
    wk_config *ours = fit(&part, true, NULL), *expected = fit(&whole, false, NULL);
    assert_ok(ours);
    assert_int_equal(wk_config_int(ours, "steps"), wk_config_int(expected, "steps"));
    assert_values_near(wk_float(wk_config_float(ours, "best")), 1e-5, wk_config_float(expected, "best"));
    assert_true(wk_config_float(wk_config_sub(ours, "validation"), "weight") == EXAMPLES);
    assert_same_parameters(&part, &whole, 1e-5);
}

TEST(one_rank_stops_all_and_they_resume_bit_for_bit) {
    char path[512] = "";
    snprintf(path, sizeof path, "%s", scratch_path("checkpoint.safetensors"));
    assert_ok(wk_cluster_broadcast_(cluster, WK_LIST(wk_from_memory(path, WK_DIMS(sizeof path), WK_U8, NULL))));

    experiment unbroken = prepare((uint64_t)rank);
    unbroken.dropout = 0.3;
    assert_ok(fit(&unbroken, true, NULL));

    experiment first = prepare((uint64_t)rank);
    first.dropout = 0.3;
    first.stop_at = 5;
    assert_string_equal(wk_config_string(fit(&first, true, path), "stopped"), "interrupted");
    assert_int_equal(first.steps_seen, 5);

    experiment second = prepare(99);
    second.dropout = 0.3;
    assert_int_equal(wk_config_int(fit(&second, true, path), "resumed_from"), 5);
    assert_same_parameters(&second, &unbroken, 0);
}

TEST(a_failure_on_one_rank_fails_all) {
    experiment e = prepare(3);
    e.fail_at = 2;
    char blamed[32];
    snprintf(blamed, sizeof blamed, "rank %d failed", ranks - 1);
    if (rank == ranks - 1) assert_refused(fit(&e, true, NULL), WK_ERROR_IO, "a bad sector");
    else assert_refused(fit(&e, true, NULL), WK_ERROR_CANCELLED, blamed);
    assert_int_equal(e.steps_seen, 1);
}

TEST(unlike_tensors_are_refused_and_nothing_hangs) {
    if (ranks == 1) skip();
    assert_refused(wk_cluster_sum_(cluster, WK_LIST(wk_ones(WK_DIMS(rank + 1), WK_F32, NULL))), WK_ERROR_SHAPE,
                   "differ");
    /* As many bytes on every rank, in other dtypes and in another order. */
    wk_tensor *floats = wk_ones(WK_DIMS(4), WK_F32, NULL), *integers = wk_ones(WK_DIMS(2), WK_I64, NULL);
    assert_refused(wk_cluster_sum_(cluster, WK_LIST(rank ? floats : integers)), WK_ERROR_SHAPE, "differ");
    assert_refused(wk_cluster_broadcast_(cluster, rank ? WK_LIST(floats, integers) : WK_LIST(integers, floats)),
                   WK_ERROR_SHAPE, "differ");
    assert_values(floats, 1, 1, 1, 1);
}

TEST(a_rank_that_runs_out_of_memory_leaves_none_waiting) {
    experiment e = prepare(3);
    assert_ok(wk_backward(loss_of(wk_loader_next(loader_of(&e, true)), NULL, &e)));
    wk_list *parameters = wk_weights_trainable(e.weights);
    for (int64_t nth = 1;; nth++) {
        if (rank == ranks - 1) fault_arm(FAULT_ALLOCATE, nth);
        bool failed = wk_failed(wk_cluster_average_gradients(cluster, parameters));
        wk_tensor *struck =
            wk_full(WK_NO_DIMS, wk_int(rank == ranks - 1 && fault_disarm(FAULT_ALLOCATE)), WK_I64, NULL);
        wk_tensor *failures = wk_full(WK_NO_DIMS, wk_int(failed), WK_I64, NULL);
        assert_ok(wk_cluster_sum_(cluster, WK_LIST(struck, failures)));
        assert_values(failures, failed ? ranks : 0);
        if (wk_item(struck) > 0) continue;
        assert_true(!failed && (nth > 1 || ranks == 1));
        return;
    }
}

int main(void) {
    cluster = wk_cluster_open();
    rank = wk_cluster_rank(cluster);
    ranks = wk_cluster_size(cluster);
    const struct CMUnitTest tests[] = {
        CASE(it_has_the_ranks_that_were_started),
        CASE(sums_and_broadcasts_take_every_dtype_and_layout),
        CASE(tensors_larger_than_a_bucket_are_summed),
        CASE(averaged_gradients_are_those_of_the_joined_batch),
        CASE(a_gradient_that_one_rank_has_reaches_all),
        CASE(the_loop_ends_as_one_process_would_from_rank_zeros_weights),
        CASE(one_rank_stops_all_and_they_resume_bit_for_bit),
        CASE(a_failure_on_one_rank_fails_all),
        CASE(unlike_tensors_are_refused_and_nothing_hangs),
        CASE(a_rank_that_runs_out_of_memory_leaves_none_waiting),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    wk_release(cluster);
    return failures;
}
