/* Gradient clipping. */
#include "train/parameters.h"

wk_tensor *wk_clip_grad_norm_(const wk_list *parameters, double max_norm, double norm_type) {
    op_call call;
    if (!op_begin_on(&call, "clip_grad_norm_", NULL)) return op_end(&call, NULL);
    if (!(max_norm >= 0) || !(norm_type > 0))
        return op_refuse(&call, WK_ERROR_ARGUMENT, "max_norm (%g) must be at least 0, and norm_type (%g) positive",
                         max_norm, norm_type);
    wk_set_grad_enabled(false);
    wk_list *grads = gradients_of_each(&call, parameters), *norms = wk_list_of(NULL, 0);
    if (!wk_list_count(grads)) return op_end(&call, wk_zeros(WK_NO_DIMS, WK_F32, NULL));

    wk_device *where = wk_device_of(wk_list_get(grads, 0));
    for (size_t i = 0; !call.failure && i < wk_list_count(grads); i++) {
        wk_tensor *grad = wk_list_get(grads, i);
        if (op_ok(&call, grad) && count_of(grad))
            op_append(
                &call, norms,
                wk_to_device(wk_vector_norm(grad, norm_type, WK_ALL_DIMS, false, dtype_working_float(dtype_of(grad))),
                             where));
    }
    wk_tensor *total = wk_list_count(norms) ? wk_vector_norm(wk_stack(norms, 0), norm_type, WK_ALL_DIMS, false, WK_AUTO)
                                            : wk_zeros(WK_NO_DIMS, WK_F32, where);
    wk_tensor *factor = wk_clamp_max(wk_div(wk_float(max_norm), wk_add(total, wk_float(1e-6))), wk_int(1));
    /* Where the factor can be read without a wait, a pass that would change nothing is saved. */
    if (op_ok(&call, factor) && (device_of(factor) != &cpu_device || wk_item(factor) != 1))
        scale_each(&call, grads, factor);
    return op_end(&call, total);
}

wk_error *wk_clip_grad_value_(const wk_list *parameters, double clip_value) {
    op_call call;
    if (!op_begin_on(&call, "clip_grad_value_", NULL)) return op_end_error(&call, NULL);
    if (!(clip_value >= 0)) op_fail(&call, WK_ERROR_ARGUMENT, "clip_value is %g, but must be at least 0", clip_value);
    wk_set_grad_enabled(false);
    wk_list *grads = gradients_of_each(&call, parameters);
    for (size_t i = 0; !call.failure && i < wk_list_count(grads); i++)
        op_ok(&call, wk_clamp_(wk_list_get(grads, i), wk_float(-clip_value), wk_float(clip_value)));
    return op_end_error(&call, NULL);
}
