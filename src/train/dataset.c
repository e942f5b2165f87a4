/* Datasets. One of tensors is a function over a list that it keeps. */
#include "train/dataset.h"
#include <inttypes.h>

static void dataset_destroy(void *target) {
    dataset *self = target;
    if (self->release) self->release(self->user);
}

const object_class dataset_class = {"dataset", sizeof(dataset), dataset_destroy};

wk_dataset *wk_dataset_from_function(int64_t count, wk_fetch_function fetch, void *user, void (*release)(void *user)) {
    dataset *self = count >= 0 && fetch ? object_new(&dataset_class) : NULL;
    if (self) {
        self->count = count;
        self->fetch = fetch;
        self->user = user;
        self->release = release;
    } else if (release) {
        release(user);
    }
    if (count < 0 || !fetch)
        return fail(WK_ERROR_ARGUMENT, "dataset_from_function", "it needs a function, and a count of at least 0");
    return handle_new(self);
}

static wk_list *fetch_rows(const int64_t *indices, size_t count, void *tensors) {
    op_call call;
    op_begin_on(&call, "dataset", NULL);
    wk_list *batch = wk_list_of(NULL, 0);
    for (size_t i = 0; !call.failure && i < wk_list_count(tensors); i++) {
        wk_tensor *t = wk_list_get(tensors, i);
        op_append(&call, batch,
                  wk_index_select(t, 0, wk_from_data(indices, WK_DIMS((int64_t)count), WK_I64, wk_device_of(t))));
    }
    return op_end(&call, batch);
}

wk_dataset *wk_dataset_from_tensors(const wk_list *tensors) {
    op_call call;
    if (!op_begin_on(&call, "dataset_from_tensors", NULL) || !op_list(&call, tensors, "the tensors"))
        return op_end(&call, NULL);
    if (!wk_list_count(tensors)) return op_refuse(&call, WK_ERROR_ARGUMENT, "the list of tensors is empty");
    wk_list *own = wk_list_of(NULL, 0);
    int64_t count = 0;
    for (size_t i = 0; !call.failure && i < wk_list_count(tensors); i++) {
        wk_tensor *t = wk_detach(wk_list_get(tensors, i));
        if (!op_append(&call, own, t)) break;
        if (!i) count = wk_size(t, 0);
        if (!rank_of(t)) op_fail(&call, WK_ERROR_SHAPE, "tensor %zu has no axis of examples", i);
        if (wk_size(t, 0) != count)
            op_fail(&call, WK_ERROR_SHAPE, "tensor 0 has %" PRId64 " examples, but tensor %zu has %" PRId64, count, i,
                    wk_size(t, 0));
    }
    return op_end(&call, call.failure ? NULL : wk_dataset_from_function(count, fetch_rows, wk_keep(own), wk_release));
}

int64_t wk_dataset_count(const wk_dataset *held) {
    return handle_is(held, &dataset_class) ? ((const dataset *)handle_object(held))->count : 0;
}
