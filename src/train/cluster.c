/* Clusters: sums and broadcasts of tensors over the ranks. The ranks agree that all is well before each transfer, so
 * none is left waiting for one that has failed. */
#include "train/cluster.h"
#include "train/parameters.h"
#include "train/transport.h"

enum { BUCKET_ELEMENTS = 4 << 20 };

typedef struct {
    object object;
    int rank, size;
} membership;

static void cluster_destroy(void *self) {
    if (((membership *)self)->size > 1) transport_leave();
}

const object_class cluster_class = {"cluster", sizeof(membership), cluster_destroy};

wk_cluster *wk_cluster_open(void) {
    membership *self = object_new(&cluster_class);
    void *failure = self ? transport_join(&self->rank, &self->size) : NULL;
    if (!failure) return handle_new(self);
    object_release(self);
    return failure;
}

int wk_cluster_rank(const wk_cluster *cluster) {
    return handle_is(cluster, &cluster_class) ? ((const membership *)handle_object(cluster))->rank : 0;
}

int wk_cluster_size(const wk_cluster *cluster) {
    return handle_is(cluster, &cluster_class) ? ((const membership *)handle_object(cluster))->size : 1;
}

bool cluster_agree(op_call *call, const wk_cluster *cluster) {
    if (wk_cluster_size(cluster) == 1) return !call->failure;
    /* With one failure, the second sum is its rank. */
    int64_t failed[2] = {call->failure != NULL, call->failure ? wk_cluster_rank(cluster) : 0};
    op_ok(call, transport_sum(failed, COUNT_OF(failed), WK_I64));
    if (failed[0] == 1) op_fail(call, WK_ERROR_CANCELLED, "rank %d failed", (int)failed[1]);
    if (failed[0] > 1) op_fail(call, WK_ERROR_CANCELLED, "%d other ranks failed", (int)failed[0]);
    return !call->failure;
}

bool cluster_sum_numbers(op_call *call, const wk_cluster *cluster, double *numbers, size_t count) {
    return cluster_agree(call, cluster) &&
           (wk_cluster_size(cluster) == 1 || op_ok(call, transport_sum(numbers, count, WK_F64)));
}

/* Whether there are other ranks to talk to. */
static bool begin_collective(op_call *call, const char *name, const wk_cluster *cluster) {
    op_begin_on(call, name, NULL);
    if (cluster) op_ok(call, handle_check(cluster, &cluster_class, name, "the cluster"));
    if (call->scope.id) wk_set_grad_enabled(false);
    return wk_cluster_size(cluster) > 1;
}

wk_error *wk_cluster_agree(const wk_cluster *cluster, const void *outcome) {
    op_call call;
    begin_collective(&call, "cluster_agree", cluster);
    op_ok(&call, outcome);
    cluster_agree(&call, cluster);
    return op_end_error(&call, NULL);
}

static uint64_t stirred(uint64_t state, int64_t value) {
    state = (state ^ (uint64_t)value) * 0x9E3779B97F4A7C15U;
    return state ^ state >> 32;
}

/* A hash of the list's dtypes and shapes, small enough to be summed exactly over a million ranks. */
static double signature_of(const tensor_list *list) {
    uint64_t state = 1;
    for (size_t i = 0; i < list->count; i++) {
        const view *v = &list->items[i]->view;
        state = stirred(stirred(state, v->dtype), v->rank);
        for (int axis = 0; axis < v->rank; axis++) state = stirred(state, v->shape[axis]);
    }
    return (double)(state >> 32);
}

/* Refuses a list that is not alike on every rank: a transfer would hang or mix its tensors up. */
static bool check_alike(op_call *call, const wk_cluster *cluster, const wk_list *tensors) {
    double own = op_ok(call, tensors) ? signature_of(list_of(tensors)) : 0, sum = own;
    if (!cluster_sum_numbers(call, cluster, &sum, 1)) return false;
    if (sum != own * wk_cluster_size(cluster))
        op_fail(call, WK_ERROR_SHAPE, "the ranks' tensors differ in number, order, dtype or shape");
    return cluster_agree(call, cluster);
}

static wk_dtype summed_as(const tensor *t) {
    return dtype_is_float(t->view.dtype) ? dtype_working_float(t->view.dtype) : WK_I64;
}

/* Moves tensors `first` up to `end` into the bucket, or out of it again. */
static void move_bucket(op_call *call, const wk_list *tensors, size_t first, size_t end, wk_tensor *bucket,
                        bool inward) {
    int64_t at = 0;
    for (size_t i = first; op_ok(call, bucket) && i < end; i++) {
        wk_tensor *t = wk_list_get(tensors, i), *place = wk_view(wk_narrow(bucket, 0, at, wk_numel(t)), wk_shape_of(t));
        op_ok(call, inward ? wk_copy_(place, t) : wk_copy_(t, place));
        at += wk_numel(t);
    }
}

static bool sum_in_buckets(op_call *call, const wk_cluster *cluster, const wk_list *tensors, double share) {
    bool together = check_alike(call, cluster, tensors);
    for (size_t first = 0, end = 0; together && first < list_of(tensors)->count; first = end) {
        tensor *const *items = list_of(tensors)->items;
        wk_dtype dtype = summed_as(items[first]);
        int64_t count = view_count(&items[end++]->view);
        for (; end < list_of(tensors)->count && summed_as(items[end]) == dtype &&
               count + view_count(&items[end]->view) <= BUCKET_ELEMENTS;
             end++)
            count += view_count(&items[end]->view);

        wk_scope scope = wk_scope_begin();
        wk_tensor *bucket = wk_empty(WK_DIMS(count), dtype, NULL);
        move_bucket(call, tensors, first, end, bucket, true);
        if (share != 1) op_ok(call, wk_mul_(bucket, wk_float(share)));
        together = cluster_agree(call, cluster) &&
                   op_ok(call, transport_sum(view_data(view_of(bucket)), (size_t)count, dtype));
        if (together) move_bucket(call, tensors, first, end, bucket, false);
        call->failure = wk_scope_return(scope, call->failure);
    }
    return together && cluster_agree(call, cluster);
}

wk_error *wk_cluster_sum_(const wk_cluster *cluster, const wk_list *tensors) {
    op_call call;
    bool several = begin_collective(&call, "cluster_sum_", cluster);
    const wk_list *each = distinct_tensors(&call, tensors);
    if (several) sum_in_buckets(&call, cluster, each, 1);
    return op_end_error(&call, NULL);
}

wk_error *wk_cluster_broadcast_(const wk_cluster *cluster, const wk_list *tensors) {
    op_call call;
    bool together = begin_collective(&call, "cluster_broadcast_", cluster);
    const wk_list *each = distinct_tensors(&call, tensors);
    together = together && check_alike(&call, cluster, each);
    for (size_t i = 0; together && i < wk_list_count(each); i++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *t = wk_list_get(each, i), *copy = wk_empty(wk_shape_of(t), wk_dtype_of(t), NULL);
        if (op_ok(&call, t)) op_ok(&call, wk_copy_(copy, t));
        together = cluster_agree(&call, cluster) &&
                   op_ok(&call, transport_broadcast(view_data(view_of(copy)),
                                                    (size_t)(count_of(t) * dtype_size(dtype_of(t)))));
        if (together && wk_cluster_rank(cluster)) op_ok(&call, wk_copy_(t, copy));
        call.failure = wk_scope_return(scope, call.failure);
    }
    if (together) cluster_agree(&call, cluster);
    return op_end_error(&call, NULL);
}

/* Gives each parameter that has a gradient on any rank one here too. */
static bool complete_gradients(op_call *call, const wk_cluster *cluster, const wk_list *each) {
    if (!check_alike(call, cluster, each)) return false;
    size_t count = wk_list_count(each);
    double *present = memory_zeroed(count, sizeof *present);
    if (!present) op_status(call, STATUS_NO_MEMORY);
    for (size_t i = 0; present && i < count; i++) {
        wk_tensor *grad = wk_grad_of(wk_list_get(each, i));
        present[i] = op_ok(call, grad) && grad;
    }
    bool together = cluster_sum_numbers(call, cluster, present, count);
    for (size_t i = 0; together && present && i < count; i++) {
        wk_tensor *t = wk_list_get(each, i), *grad = wk_grad_of(t);
        if (op_ok(call, grad) && !grad && present[i] > 0) op_ok(call, wk_set_grad(t, wk_zeros_like(t, WK_AUTO, NULL)));
    }
    memory_free(present);
    return together;
}

bool cluster_sum_gradients(op_call *call, const wk_cluster *cluster, const wk_list *parameters, double share) {
    if (wk_cluster_size(cluster) == 1) {
        wk_tensor *factor = wk_float(share);
        return op_ok(call, factor) && (share == 1 || scale_each(call, gradients_of_each(call, parameters), factor));
    }
    const wk_list *each = distinct_tensors(call, parameters);
    return complete_gradients(call, cluster, each) &&
           sum_in_buckets(call, cluster, gradients_of_each(call, each), share);
}

wk_error *wk_cluster_average_gradients(const wk_cluster *cluster, const wk_list *parameters) {
    op_call call;
    begin_collective(&call, "cluster_average_gradients", cluster);
    op_list(&call, parameters, "the parameters");
    cluster_sum_gradients(&call, cluster, parameters, 1.0 / wk_cluster_size(cluster));
    return op_end_error(&call, NULL);
}
