/* Optimizers, learning-rate schedules and gradient clipping, with PyTorch's formulas and defaults.
 *
 * An optimizer takes a list of float leaves, of which one listed twice is stepped once. Its state is f32, or f64 for an
 * f64 parameter, and a narrow parameter is rounded once a step.
 * Each constructor refuses an empty list and a setting out of range. An optimizer serves one thread at a time. */
#pragma once
#include <wick/weights.h>

WK_BEGIN_DECLARATIONS

/** The options of wk_sgd. */
typedef struct {
    size_t size;
    double lr, momentum, dampening, weight_decay;
    int64_t nesterov; /* needs momentum, and no dampening */
} wk_sgd_options;

/** The options of wk_adam. */
typedef struct {
    size_t size;
    double lr, beta1, beta2, eps, weight_decay;
    int64_t amsgrad;
} wk_adam_options;

/** The options of wk_adamw. */
typedef struct {
    size_t size;
    double lr, beta1, beta2, eps, weight_decay;
    int64_t amsgrad;
} wk_adamw_options;

/** The options of wk_rmsprop. */
typedef struct {
    size_t size;
    double lr, alpha, eps, weight_decay, momentum;
    int64_t centered;
} wk_rmsprop_options;

/** The options of wk_adagrad. */
typedef struct {
    size_t size;
    double lr, lr_decay, weight_decay, initial_accumulator_value, eps;
} wk_adagrad_options;

/** How Muon scales the learning rate of a matrix (rows, columns). */
typedef enum {
    WK_MUON_ORIGINAL = 0,           /* by sqrt(max(1, rows / columns)) */
    WK_MUON_MATCH_RMS_ADAMW = 1,    /* by 0.2 sqrt(max(rows, columns)), so that AdamW's settings carry over */
    WK_MUON_SPECTRAL_UNCLAMPED = 2, /* by sqrt(rows / columns) */
} wk_muon_scaling;

/** The options of wk_muon. */
typedef struct {
    size_t size;
    double lr, weight_decay, momentum;
    int64_t nesterov;
    double ns_a, ns_b, ns_c, eps; /* the Newton-Schulz step is X = a X + (b G + c G G) X, with G = X X^T */
    wk_muon_scaling adjust_lr_fn;
    int64_t ns_steps;
} wk_muon_options;

/* clang-format off */
#define WK_SGD_DEFAULTS {sizeof(wk_sgd_options), 1e-3, 0, 0, 0, 0}
#define WK_ADAM_DEFAULTS {sizeof(wk_adam_options), 1e-3, 0.9, 0.999, 1e-8, 0, 0}
#define WK_ADAMW_DEFAULTS {sizeof(wk_adamw_options), 1e-3, 0.9, 0.999, 1e-8, 1e-2, 0}
#define WK_RMSPROP_DEFAULTS {sizeof(wk_rmsprop_options), 1e-2, 0.99, 1e-8, 0, 0, 0}
#define WK_ADAGRAD_DEFAULTS {sizeof(wk_adagrad_options), 1e-2, 0, 0, 0, 1e-10}
#define WK_MUON_DEFAULTS {sizeof(wk_muon_options), 1e-3, 0.1, 0.95, 1, 3.4445, -4.775, 2.0315, 1e-7, WK_MUON_ORIGINAL, 5}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_SGD_DEFAULTS. */
WK_API void wk_sgd_options_init(wk_sgd_options *options, size_t size);

/** Sets `options`, of `size` bytes, to WK_ADAM_DEFAULTS. */
WK_API void wk_adam_options_init(wk_adam_options *options, size_t size);

/** Sets `options`, of `size` bytes, to WK_ADAMW_DEFAULTS. */
WK_API void wk_adamw_options_init(wk_adamw_options *options, size_t size);

/** Sets `options`, of `size` bytes, to WK_RMSPROP_DEFAULTS. */
WK_API void wk_rmsprop_options_init(wk_rmsprop_options *options, size_t size);

/** Sets `options`, of `size` bytes, to WK_ADAGRAD_DEFAULTS. */
WK_API void wk_adagrad_options_init(wk_adagrad_options *options, size_t size);

/** Sets `options`, of `size` bytes, to WK_MUON_DEFAULTS. */
WK_API void wk_muon_options_init(wk_muon_options *options, size_t size);

/** Stochastic gradient descent, with momentum if asked. */
WK_API wk_optimizer *wk_sgd(const wk_list *parameters, const wk_sgd_options *options);

/** Adam. Its weight decay is added to the gradient. */
WK_API wk_optimizer *wk_adam(const wk_list *parameters, const wk_adam_options *options);

/** Adam with decoupled weight decay, which shrinks the parameter itself. */
WK_API wk_optimizer *wk_adamw(const wk_list *parameters, const wk_adamw_options *options);

/** RMSprop. */
WK_API wk_optimizer *wk_rmsprop(const wk_list *parameters, const wk_rmsprop_options *options);

/** Adagrad. */
WK_API wk_optimizer *wk_adagrad(const wk_list *parameters, const wk_adagrad_options *options);

/** Muon: momentum, made nearly orthogonal. Refuses a parameter that is not a matrix; give those to another optimizer,
 * and join the two with wk_optimizer_add_groups. */
WK_API wk_optimizer *wk_muon(const wk_list *parameters, const wk_muon_options *options);

/** Steps each parameter that has a gradient, and moves the schedule on by one. After a failure some may have moved:
 * the next call passes over those whose gradients have not changed since. */
WK_API WK_MUST_USE wk_error *wk_optimizer_step(wk_optimizer *optimizer);

/** Removes the parameters' gradients. Backward passes between two of these add up: that is gradient accumulation. */
WK_API WK_MUST_USE wk_error *wk_optimizer_zero_grad(wk_optimizer *optimizer);

/** How many steps the optimizer has taken; 0 for a failed one. */
WK_API int64_t wk_optimizer_steps(const wk_optimizer *optimizer);

/** The parameters of all groups, in order. */
WK_API wk_list *wk_optimizer_parameters(const wk_optimizer *optimizer);

/* ---- Groups: parameters with their own algorithm and settings. A new optimizer has one. ---- */

/** Adds the groups of `other`, which may be of another algorithm, with their settings but not their state. Refuses a
 * parameter that the optimizer already has. */
WK_API WK_MUST_USE wk_error *wk_optimizer_add_groups(wk_optimizer *optimizer, const wk_optimizer *other);

/** The number of groups; 0 for a failed optimizer. */
WK_API size_t wk_optimizer_group_count(const wk_optimizer *optimizer);

/** A group's setting, by the name of its field in the options, such as "lr" (before the schedule's factor). NaN if
 * there is no such group or setting. */
WK_API double wk_optimizer_get(const wk_optimizer *optimizer, size_t group, const char *setting);

/** Changes a group's setting. Refuses an unknown one, with the list of known ones, and a value out of range. */
WK_API WK_MUST_USE wk_error *wk_optimizer_set(wk_optimizer *optimizer, size_t group, const char *setting, double value);

/* ---- Schedules: a factor on every group's learning rate ---- */

/** The factor after the warm-up, at t steps past it. */
typedef enum {
    WK_SCHEDULE_CONSTANT = 0,    /* 1 */
    WK_SCHEDULE_LINEAR = 1,      /* a straight line from 1 to end_factor at total_steps, and then that */
    WK_SCHEDULE_STEP = 2,        /* gamma to the power floor(t / step_size) */
    WK_SCHEDULE_EXPONENTIAL = 3, /* gamma to the power t */
    WK_SCHEDULE_COSINE = 4,      /* half a cosine from 1 to end_factor at total_steps, and then that */
} wk_schedule_kind;

/** A schedule. Steps count from 0. */
typedef struct {
    size_t size;
    wk_schedule_kind kind;
    int64_t warmup_steps; /* over which the factor first rises in a straight line, from start_factor to 1 */
    int64_t total_steps;  /* the warm-up included */
    int64_t step_size;
    double gamma, start_factor, end_factor;
} wk_schedule;
/* clang-format off */
#define WK_SCHEDULE_DEFAULTS {sizeof(wk_schedule), WK_SCHEDULE_CONSTANT, 0, 0, 1, 0.1, 0, 0}
/* clang-format on */

/** Sets `schedule`, of `size` bytes, to WK_SCHEDULE_DEFAULTS. */
WK_API void wk_schedule_init(wk_schedule *schedule, size_t size);

/** The schedule's factor at a step; NaN for a negative step, or a schedule that wk_optimizer_set_schedule refuses. */
WK_API double wk_schedule_factor(const wk_schedule *schedule, int64_t step);

/** Gives the optimizer a copy of the schedule, or with NULL a constant one. Refuses a negative setting, and a linear or
 * cosine schedule that ends before its warm-up does. */
WK_API WK_MUST_USE wk_error *wk_optimizer_set_schedule(wk_optimizer *optimizer, const wk_schedule *schedule);

/** The learning rate of a group's next step, with the schedule's factor. NaN if there is no such group. */
WK_API double wk_optimizer_lr(const wk_optimizer *optimizer, size_t group);

/* ---- State ---- */

/** Stores the settings, the schedule and each parameter's state in `into`, as named tensors that share the state's
 * memory. wk_training_save does this for you. */
WK_API WK_MUST_USE wk_error *wk_optimizer_store(const wk_optimizer *optimizer, wk_weights *into);

/** Takes over a copy of what wk_optimizer_store stored. Refuses, with no change, the state of other algorithms, groups
 * or shapes. */
WK_API WK_MUST_USE wk_error *wk_optimizer_restore(wk_optimizer *optimizer, wk_weights *from);

/* ---- Clipping ---- */

/** Scales the parameters' gradients in place, so that their joint `norm_type`-norm is at most `max_norm`. Returns the
 * norm that they had, as a 0-d tensor. */
WK_API wk_tensor *wk_clip_grad_norm_(const wk_list *parameters, double max_norm, double norm_type);

/** Clamps each element of the parameters' gradients to within `clip_value` of 0, in place. */
WK_API WK_MUST_USE wk_error *wk_clip_grad_value_(const wk_list *parameters, double clip_value);

WK_END_DECLARATIONS
