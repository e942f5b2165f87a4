/* Shorthand for the tests of autograd. */
#pragma once
#include "support/support.h"

static inline wk_tensor *leaf(wk_tensor *t) {
    wk_error *error = wk_requires_grad_(t, true);
    return error ? (wk_tensor *)wk_ref(error) : t;
}

#define VECTOR(...) TENSOR(WK_F64, WK_DIMS(COUNT_OF(((double[]){__VA_ARGS__}))), __VA_ARGS__)
#define LEAF(...) leaf(VECTOR(__VA_ARGS__))

static inline wk_tensor *total(const wk_tensor *t) { return wk_sum(t, WK_ALL_DIMS, false); }
static inline wk_tensor *first(const wk_list *list) { return wk_list_get(list, 0); }

static const wk_backward_options retaining = {sizeof retaining, .retain_graph = true};
static const wk_backward_options recording = {sizeof recording, .create_graph = true};
static const wk_gradcheck_options second_order = {sizeof second_order, 1e-6, 1e-6, 1e-5, 2};
