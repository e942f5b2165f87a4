/* Adds an operation that wick lacks: Lambert's W, the w with w exp(w) = x. Its values come from a plain C loop and its
 * gradient from a formula, which finite differences then check to the second order. */
#include <math.h>
#include <stdio.h>
#include <wick/wick.h>

/* Newton's method, for x >= 0. It starts above the root and falls toward it, until rounding stops it. */
static double solve(double x) {
    if (x < 0) return NAN;
    for (double w = log1p(x);;) {
        double next = w - (w - x * exp(-w)) / (w + 1);
        if (!(next < w)) return w;
        w = next;
    }
}

/* dW/dx = 1 / (x + exp(W)). Written with wick's operations, it has a gradient of its own. */
static void backward(const wk_list *grads, const wk_list *saved, const bool *needed, wk_tensor **input_grads,
                     void *user) {
    (void)needed, (void)user; /* with one input, it is called only if that one is needed */
    wk_tensor *x = wk_list_get(saved, 0), *w = wk_list_get(saved, 1);
    input_grads[0] = wk_div(wk_list_get(grads, 0), wk_add(x, wk_exp(w)));
}

static wk_tensor *lambert_w(const wk_tensor *x) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *values = wk_empty(wk_shape_of(x), WK_F64, NULL);
    void *memory = NULL;
    wk_error *error = wk_data(values, &memory);
    if (!error) error = wk_read(x, memory, (size_t)wk_numel(x), WK_F64); /* from any dtype, layout and device */
    if (error) return wk_scope_return(scope, (wk_tensor *)error);
    double *each = memory;
    for (int64_t i = 0; i < wk_numel(x); i++) each[i] = solve(each[i]);
    wk_dtype dtype = wk_dtype_of(x) == WK_F64 ? WK_F64 : WK_F32;
    wk_tensor *w = wk_to_device(wk_cast(values, dtype), wk_device_of(x));

    wk_custom_gradient gradient = WK_CUSTOM_GRADIENT_DEFAULTS;
    gradient.name = "lambert_w";
    gradient.backward = backward;
    return wk_scope_return(scope, wk_list_get(wk_attach_gradient(WK_LIST(w), WK_LIST(x), WK_LIST(x, w), &gradient), 0));
}

static wk_list *on_a_list(const wk_list *inputs, void *user) {
    (void)user;
    return WK_LIST(lambert_w(wk_list_get(inputs, 0)));
}

static wk_error *try_it(void) {
    wk_tensor *x = wk_from_data((double[]){1, exp(1), 2 * exp(2)}, WK_DIMS(3), WK_F64, NULL);
    wk_gradcheck_options twice = WK_GRADCHECK_DEFAULTS;
    twice.order = 2;
    wk_error *error = wk_requires_grad_(x, true);
    if (!error) error = wk_gradcheck(on_a_list, WK_LIST(x), NULL, &twice);
    if (error) return error;

    wk_tensor *w = wk_forward(wk_nn_activation(lambert_w), x); /* it serves as a layer too */
    error = wk_backward(wk_sum(w, WK_ALL_DIMS, false));
    for (int64_t i = 0; !error && i < wk_numel(x); i++)
        printf("W(%.4f) = %.6f, with the slope %.6f\n", wk_item(wk_select(x, 0, i)), wk_item(wk_select(w, 0, i)),
               wk_item(wk_select(wk_grad_of(x), 0, i)));
    return error;
}

int main(void) {
    wk_scope scope = wk_scope_begin();
    wk_error *error = try_it();
    bool failed = wk_failed(error);
    if (failed) fprintf(stderr, "%s\n", wk_error_message(error));
    wk_scope_end(scope);
    return failed;
}
