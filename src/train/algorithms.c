/* The optimizers' settings and formulas. */
#include "base/options.h"
#include "ops/elementwise.h"
#include "train/optimizer.h"

enum { USES_M = 1 << STATE_M, USES_V = 1 << STATE_V, USES_W = 1 << STATE_W };

/* ---- SGD ---- */

static const setting sgd_settings[] = {AMOUNT(wk_sgd_options, lr),
                                       AMOUNT(wk_sgd_options, momentum),
                                       SETTING(wk_sgd_options, dampening, FIELD_DOUBLE, 0, 1),
                                       AMOUNT(wk_sgd_options, weight_decay),
                                       FLAG(wk_sgd_options, nesterov),
                                       {0}};

static unsigned sgd_states(const any_options *o) { return o->sgd.momentum != 0 ? USES_M : 0; }

static update_rule sgd_rule(const any_options *o, const step_facts *facts) {
    return (update_rule){UPDATE_MOMENTUM,
                         o->sgd.nesterov != 0,
                         facts->lr,
                         o->sgd.weight_decay,
                         1,
                         o->sgd.momentum,
                         facts->first_m ? 1 : 1 - o->sgd.dampening};
}

static bool sgd_check(op_call *call, const any_options *o) {
    return !o->sgd.nesterov || (o->sgd.momentum > 0 && o->sgd.dampening == 0) ||
           op_fail(call, WK_ERROR_ARGUMENT, "nesterov needs momentum, and no dampening");
}

static const algorithm sgd = {"sgd", sgd_settings, {"momentum_buffer"}, sgd_states, sgd_rule, .check = sgd_check};

/* ---- Adam and AdamW ---- */

_Static_assert(sizeof(wk_adam_options) == sizeof(wk_adamw_options), "they share one table");

static const setting adam_settings[] = {AMOUNT(wk_adam_options, lr),
                                        FRACTION(wk_adam_options, beta1),
                                        FRACTION(wk_adam_options, beta2),
                                        AMOUNT(wk_adam_options, eps),
                                        AMOUNT(wk_adam_options, weight_decay),
                                        FLAG(wk_adam_options, amsgrad),
                                        {0}};

static unsigned adam_states(const any_options *o) { return USES_M | USES_V | (o->adam.amsgrad ? USES_W : 0); }

/* Both means are corrected for their start at zero before eps is added. */
static update_rule adam_rule(const any_options *o, const step_facts *facts) {
    const wk_adam_options *a = &o->adam;
    double step = (double)facts->step;
    return (update_rule){UPDATE_ADAM,
                         .rate = facts->lr / (1 - pow(a->beta1, step)),
                         .decay = a->weight_decay,
                         .shrink = 1,
                         .gain = 1 - a->beta1,
                         .keep = a->beta2,
                         .square_gain = 1 - a->beta2,
                         .scale = 1 / sqrt(1 - pow(a->beta2, step)),
                         .eps = a->eps};
}

static update_rule adamw_rule(const any_options *o, const step_facts *facts) {
    update_rule rule = adam_rule(o, facts);
    rule.shrink = 1 - facts->lr * rule.decay;
    rule.decay = 0;
    return rule;
}

static const algorithm adam = {
    "adam", adam_settings, {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"}, adam_states, adam_rule};
static const algorithm adamw = {
    "adamw", adam_settings, {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"}, adam_states, adamw_rule};

/* ---- RMSprop, and Adagrad, which is RMSprop that forgets nothing ---- */

static const setting rmsprop_settings[] = {AMOUNT(wk_rmsprop_options, lr),
                                           SETTING(wk_rmsprop_options, alpha, FIELD_DOUBLE, 0, 1),
                                           AMOUNT(wk_rmsprop_options, eps),
                                           AMOUNT(wk_rmsprop_options, weight_decay),
                                           AMOUNT(wk_rmsprop_options, momentum),
                                           FLAG(wk_rmsprop_options, centered),
                                           {0}};

static unsigned rmsprop_states(const any_options *o) {
    return (o->rmsprop.momentum != 0 ? USES_M : 0) | USES_V | (o->rmsprop.centered ? USES_W : 0);
}

static update_rule rmsprop_rule(const any_options *o, const step_facts *facts) {
    const wk_rmsprop_options *r = &o->rmsprop;
    return (update_rule){UPDATE_RMS,
                         .rate = facts->lr,
                         .decay = r->weight_decay,
                         .shrink = 1,
                         .momentum = r->momentum,
                         .keep = r->alpha,
                         .square_gain = 1 - r->alpha,
                         .eps = r->eps};
}

static const algorithm rmsprop = {
    "rmsprop", rmsprop_settings, {"momentum_buffer", "square_avg", "grad_avg"}, rmsprop_states, rmsprop_rule};

static const setting adagrad_settings[] = {
    AMOUNT(wk_adagrad_options, lr),           AMOUNT(wk_adagrad_options, lr_decay),
    AMOUNT(wk_adagrad_options, weight_decay), AMOUNT(wk_adagrad_options, initial_accumulator_value),
    AMOUNT(wk_adagrad_options, eps),          {0}};

static unsigned adagrad_states(const any_options *o) {
    (void)o;
    return USES_V;
}

static update_rule adagrad_rule(const any_options *o, const step_facts *facts) {
    const wk_adagrad_options *a = &o->adagrad;
    return (update_rule){UPDATE_RMS,
                         .rate = facts->lr / (1 + (double)(facts->step - 1) * a->lr_decay),
                         .decay = a->weight_decay,
                         .shrink = 1,
                         .keep = 1,
                         .square_gain = 1,
                         .eps = a->eps};
}

static const algorithm adagrad = {"adagrad",      adagrad_settings, {[STATE_V] = "sum"},
                                  adagrad_states, adagrad_rule,     .initial_value = "initial_accumulator_value"};

/* ---- Muon ---- */

#define COEFFICIENT(field) SETTING(wk_muon_options, field, FIELD_DOUBLE, -0x1p53, 0x1p53)

static const setting muon_settings[] = {
    AMOUNT(wk_muon_options, lr),
    AMOUNT(wk_muon_options, weight_decay),
    AMOUNT(wk_muon_options, momentum),
    FLAG(wk_muon_options, nesterov),
    COEFFICIENT(ns_a),
    COEFFICIENT(ns_b),
    COEFFICIENT(ns_c),
    AMOUNT(wk_muon_options, eps),
    SETTING(wk_muon_options, adjust_lr_fn, FIELD_ENUM, 0, WK_MUON_SPECTRAL_UNCLAMPED),
    SETTING(wk_muon_options, ns_steps, FIELD_INT64, 0, 99),
    {0}};

static unsigned muon_states(const any_options *o) {
    (void)o;
    return USES_M;
}

/* Pushes the singular values toward 1, working on the side that has the smaller Gram matrix. */
static wk_tensor *orthogonalized(const wk_tensor *t, const wk_muon_options *o) {
    bool tall = wk_size(t, 0) > wk_size(t, 1);
    wk_tensor *x = wk_keep(wk_normalize(tall ? wk_t(t) : t, 2, WK_ALL_DIMS, o->eps));
    for (int64_t i = 0; i < o->ns_steps; i++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *gram = wk_mm(x, wk_t(x));
        wk_tensor *polynomial = wk_addmm(gram, gram, gram, wk_float(o->ns_b), wk_float(o->ns_c));
        wk_replace(&x, wk_addmm(x, polynomial, x, wk_float(o->ns_a), NULL));
        wk_scope_end(scope);
    }
    wk_tensor *result = tall ? wk_t(x) : wk_ref(x);
    wk_release(x);
    return result;
}

static wk_error *muon_step(const any_options *options, const step_facts *facts, wk_tensor *target,
                           const wk_tensor *grad, wk_tensor *const *states) {
    const wk_muon_options *o = &options->muon;
    double rows = (double)size_of(target, 0), columns = (double)larger(size_of(target, 1), 1);
    double scaling = o->adjust_lr_fn == WK_MUON_MATCH_RMS_ADAMW
                         ? 0.2 * sqrt(fmax(rows, columns))
                         : sqrt(fmax(o->adjust_lr_fn == WK_MUON_ORIGINAL, rows / columns));
    wk_tensor *g = widened(grad, dtype_of(target)), *m = wk_lerp(states[STATE_M], g, wk_float(1 - o->momentum));
    wk_tensor *d = orthogonalized(o->nesterov ? wk_lerp(g, m, wk_float(o->momentum)) : m, o);
    update_rule rule = {UPDATE_MOMENTUM, .rate = facts->lr * scaling, .shrink = 1 - facts->lr * o->weight_decay};
    wk_error *error = update_parameter(target, d, (wk_tensor *[UPDATE_STATES]){NULL}, &rule);
    return error ? error : wk_copy_(states[STATE_M], m);
}

static const algorithm muon = {"muon",      muon_settings,     {"momentum_buffer"},
                               muon_states, .step = muon_step, .matrices_only = true};

/* ---- The public constructors ---- */

static const wk_sgd_options sgd_defaults = WK_SGD_DEFAULTS;

void wk_sgd_options_init(wk_sgd_options *options, size_t size) { options_init(options, size, &sgd_defaults); }

wk_optimizer *wk_sgd(const wk_list *parameters, const wk_sgd_options *options) {
    return optimizer_new(&sgd, parameters, &sgd_defaults, options);
}

static const wk_adam_options adam_defaults = WK_ADAM_DEFAULTS;

void wk_adam_options_init(wk_adam_options *options, size_t size) { options_init(options, size, &adam_defaults); }

wk_optimizer *wk_adam(const wk_list *parameters, const wk_adam_options *options) {
    return optimizer_new(&adam, parameters, &adam_defaults, options);
}

static const wk_adamw_options adamw_defaults = WK_ADAMW_DEFAULTS;

void wk_adamw_options_init(wk_adamw_options *options, size_t size) { options_init(options, size, &adamw_defaults); }

wk_optimizer *wk_adamw(const wk_list *parameters, const wk_adamw_options *options) {
    return optimizer_new(&adamw, parameters, &adamw_defaults, options);
}

static const wk_rmsprop_options rmsprop_defaults = WK_RMSPROP_DEFAULTS;

void wk_rmsprop_options_init(wk_rmsprop_options *options, size_t size) {
    options_init(options, size, &rmsprop_defaults);
}

wk_optimizer *wk_rmsprop(const wk_list *parameters, const wk_rmsprop_options *options) {
    return optimizer_new(&rmsprop, parameters, &rmsprop_defaults, options);
}

static const wk_adagrad_options adagrad_defaults = WK_ADAGRAD_DEFAULTS;

void wk_adagrad_options_init(wk_adagrad_options *options, size_t size) {
    options_init(options, size, &adagrad_defaults);
}

wk_optimizer *wk_adagrad(const wk_list *parameters, const wk_adagrad_options *options) {
    return optimizer_new(&adagrad, parameters, &adagrad_defaults, options);
}

static const wk_muon_options muon_defaults = WK_MUON_DEFAULTS;

void wk_muon_options_init(wk_muon_options *options, size_t size) { options_init(options, size, &muon_defaults); }

wk_optimizer *wk_muon(const wk_list *parameters, const wk_muon_options *options) {
    return optimizer_new(&muon, parameters, &muon_defaults, options);
}
