/* Gradients, by reverse-mode differentiation.
 *
 * While gradients are enabled (modes.h), an operation on a tensor that requires one is recorded, and its result
 * requires one too. A tensor that an operation saved and that was changed in place since is an error at backward. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** Sets whether a leaf (a tensor that no recorded operation made) requires a gradient. Refuses a tensor that is not a
 * float, a plain number, and turning it off for one that is no leaf.
 * Defaults: requires_grad=True */
WK_API WK_MUST_USE wk_error *wk_requires_grad_(wk_tensor *t, bool requires_grad);

/** Whether operations on the tensor are recorded. */
WK_API bool wk_requires_grad(const wk_tensor *t);

/** Whether no recorded operation made the tensor. */
WK_API bool wk_is_leaf(const wk_tensor *t);

/** A tensor over the same memory that requires no gradient. */
WK_API wk_tensor *wk_detach(const wk_tensor *input);

/** The gradient that backward passes have added up for a leaf, in its shape and dtype; NULL if there is none yet. */
WK_API wk_tensor *wk_grad_of(const wk_tensor *t);

/** Replaces the tensor's gradient; NULL removes it. Refuses one of another shape, dtype or device. */
WK_API WK_MUST_USE wk_error *wk_set_grad(wk_tensor *t, const wk_tensor *grad);

/** Makes backward passes keep the gradient of a tensor that is no leaf, for wk_grad_of. */
WK_API WK_MUST_USE wk_error *wk_retain_grad(wk_tensor *t);

/** Adds the gradient of `loss`, which has one element, to that of each leaf that it depends on. Saved tensors are freed
 * on the way, so a second pass through the same operations is refused. */
WK_API WK_MUST_USE wk_error *wk_backward(const wk_tensor *loss);

/** The options of wk_backward_with and wk_gradients. */
typedef struct {
    size_t size;
    const wk_list *grad_outputs; /* a gradient for each output; or NULL, if each has one element, for ones */
    int32_t retain_graph;        /* if not 0, saved tensors stay, for another pass */
    int32_t create_graph;        /* wk_gradients only: record the pass too, for higher orders; implies retain_graph */
    int64_t allow_unused;        /* wk_gradients only: an input that no output depends on gets NULL, not an error */
} wk_backward_options;
/* clang-format off */
#define WK_BACKWARD_DEFAULTS {sizeof(wk_backward_options), NULL, 0, 0, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_BACKWARD_DEFAULTS. */
WK_API void wk_backward_options_init(wk_backward_options *options, size_t size);

/** wk_backward for several outputs of any shape. */
WK_API WK_MUST_USE wk_error *wk_backward_with(const wk_list *outputs, const wk_backward_options *options);

/** The gradient of the outputs with respect to each of `inputs`, which need not be leaves. No wk_grad_of changes. With
 * allow_unused, wk_list_get gives NULL for an input that has none. */
WK_API wk_list *wk_gradients(const wk_list *outputs, const wk_list *inputs, const wk_backward_options *options);

/** The gradient of an operation of your own; see wk_attach_gradient. */
typedef struct {
    size_t size;
    const char *name; /* for messages; copied */
    /* `grads` has the gradient of each result. Set input_grads[i] where needed[i] is true: to a tensor in the input's
     * shape or one that it broadcasts to, to NULL for zeros, or to a failed handle. The call runs in a scope. */
    void (*backward)(const wk_list *grads, const wk_list *saved, const bool *needed, wk_tensor **input_grads,
                     void *user);
    void *user;
    void (*release)(void *user); /* called once, when `user` is no longer needed, even if the call fails; or NULL */
} wk_custom_gradient;
/* clang-format off */
#define WK_CUSTOM_GRADIENT_DEFAULTS {sizeof(wk_custom_gradient), NULL, NULL, NULL, NULL}
/* clang-format on */

/** Sets `gradient`, of `size` bytes, to WK_CUSTOM_GRADIENT_DEFAULTS. */
WK_API void wk_custom_gradient_init(wk_custom_gradient *gradient, size_t size);

/** Makes an operation of your own. You compute `results` from `inputs` in any way; this returns the same values with
 * `gradient` as their history. `saved` (or NULL) lists what its backward needs. For a second order to be right, save
 * inputs and results, and write the backward with wick's operations. */
WK_API wk_list *wk_attach_gradient(const wk_list *results, const wk_list *inputs, const wk_list *saved,
                                   const wk_custom_gradient *gradient);

/** A function of tensors. It runs in a scope, and reports a failure by returning a failed list. */
typedef wk_list *(*wk_function)(const wk_list *inputs, void *user);

/** function(inputs), but what its operations would save is dropped, and computed again when backward needs it, with the
 * same random numbers. Tensors that it reaches through `user` get their gradients too. It must do the same each time.
 * `release` (or NULL) is called once, when `user` is no longer needed, even if the call fails. */
WK_API wk_list *wk_checkpoint(wk_function function, const wk_list *inputs, void *user, void (*release)(void *user));

/** The options of wk_gradcheck. */
typedef struct {
    size_t size;
    double eps;        /* the step of the central differences */
    double atol, rtol; /* a derivative passes within atol + rtol * |difference quotient| */
    int64_t order;     /* 1, or 2 to check the gradient's own gradient as well */
} wk_gradcheck_options;
/* clang-format off */
#define WK_GRADCHECK_DEFAULTS {sizeof(wk_gradcheck_options), 1e-6, 1e-5, 1e-3, 1}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_GRADCHECK_DEFAULTS. */
WK_API void wk_gradcheck_options_init(wk_gradcheck_options *options, size_t size);

/** Holds every derivative of the function's float results, with respect to each input that requires a gradient, against
 * finite differences. Those inputs must be f64. The error names the first pair of elements that disagree. */
WK_API WK_MUST_USE wk_error *wk_gradcheck(wk_function function, const wk_list *inputs, void *user,
                                          const wk_gradcheck_options *options);

WK_END_DECLARATIONS
