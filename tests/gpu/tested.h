/* The GPU that the programs in this folder test: the one that WICK_TEST_DEVICE names, or else "best". */
#pragma once
#include "backend/gpu/gpu.h"
#include "support/support.h"
#include <stdlib.h>

static inline gpu *tested_gpu(void) {
    const char *name = getenv("WICK_TEST_DEVICE");
    wk_device *opened = wk_device_open(name ? name : "best");
    if (!opened || wk_failed(opened)) fail_msg("%s", wk_error_message(opened));
    if (!is_gpu(handle_object(opened))) fail_msg("%s is not a GPU", wk_device_name(opened));
    return handle_object(opened);
}

static inline const wk_device *tested(void) { return device_handle(&tested_gpu()->device); }

/* NULL stays NULL. */
static inline wk_tensor *on_gpu(const wk_tensor *t) { return t ? wk_to_device(t, tested()) : NULL; }

static inline void assert_same_bits(const wk_tensor *got, const wk_tensor *expected) {
    void *ours, *theirs;
    assert_tensor(got, wk_dtype_of(expected), wk_shape_of(expected));
    assert_ok(wk_data(wk_contiguous(wk_to_device(got, NULL)), &ours));
    assert_ok(wk_data(wk_contiguous(wk_to_device(expected, NULL)), &theirs));
    assert_true(memcmp(ours, theirs, (size_t)wk_numel(got) * wk_dtype_size(wk_dtype_of(got))) == 0);
}
