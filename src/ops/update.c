/* An optimizer's step on one parameter: the device's kernel, or else a composition. */
#include "ops/update.h"
#include "ops/elementwise.h"

static wk_tensor *plus_scaled(const wk_tensor *t, const wk_tensor *more, double factor) {
    return wk_add_scaled(t, more, wk_float(factor));
}

/* Replaces each of `next` with the state's new value, and returns the direction. */
static wk_tensor *direction(const update_rule *rule, wk_tensor *g, wk_tensor **next) {
    wk_tensor **m = &next[STATE_M], **v = &next[STATE_V], **w = &next[STATE_W];
    if (rule->kind == UPDATE_MOMENTUM) {
        if (!*m) return g;
        *m = plus_scaled(times(*m, rule->momentum), g, rule->gain);
        return rule->nesterov ? plus_scaled(g, *m, rule->momentum) : *m;
    }
    *v = plus_scaled(times(*v, rule->keep), wk_square(g), rule->square_gain);
    if (rule->kind == UPDATE_ADAM) {
        *m = wk_lerp(*m, g, wk_float(rule->gain));
        if (*w) *w = wk_maximum(*w, *v);
        return wk_div(*m, plus(times(wk_sqrt(*w ? *w : *v), rule->scale), rule->eps));
    }
    if (*w) *w = wk_lerp(*w, g, wk_float(rule->square_gain));
    wk_tensor *d = wk_div(g, plus(wk_sqrt(*w ? wk_sub(*v, wk_square(*w)) : *v), rule->eps));
    return *m ? (*m = plus_scaled(d, *m, rule->momentum)) : d;
}

/* Nothing is written until all is computed, so a lack of memory changes nothing. */
static void composed(op_call *call, wk_tensor *target, const wk_tensor *grad, wk_tensor *const *states,
                     const update_rule *rule) {
    wk_tensor *p = widened(target, dtype_of(target)), *g = widened(grad, dtype_of(target));
    wk_tensor *next[UPDATE_STATES] = {states[STATE_M], states[STATE_V], states[STATE_W]};
    wk_tensor *d = direction(rule, rule->decay != 0 ? plus_scaled(g, p, rule->decay) : g, next);
    p = plus_scaled(times(p, rule->shrink), d, -rule->rate);
    if (op_ok(call, p)) op_copy_into(call, view_of(target), p);
    for (int i = 0; i < UPDATE_STATES; i++)
        if (states[i]) op_copy_into(call, view_of(states[i]), next[i]);
}

static const view *view_or_none(const wk_tensor *t) { return t ? view_of(t) : NULL; }

wk_error *update_parameter(wk_tensor *target, const wk_tensor *grad, wk_tensor *const states[UPDATE_STATES],
                           const update_rule *rule) {
    op_call call;
    if (!OP_BEGIN(&call, "optimizer_step", {"parameter", target}, {"grad", grad}, {"m", states[STATE_M], OPTIONAL},
                  {"v", states[STATE_V], OPTIONAL}, {"w", states[STATE_W], OPTIONAL}) ||
        !op_may_write(&call, target))
        return op_end_error(&call, NULL);
    grad = op_unaliased(&call, grad, target);
    op_wrote(target);
    if (!op_should_run(&call, target)) return op_end_error(&call, NULL);

    update_job job = {*rule,
                      view_of(target),
                      view_of(grad),
                      view_or_none(states[STATE_M]),
                      view_or_none(states[STATE_V]),
                      view_or_none(states[STATE_W])};
    bool fused = op_fusion_enabled && call.device->backend->update &&
                 op_status(&call, call.device->backend->update(call.device, &job));
    if (!fused && !call.failure) composed(&call, target, grad, states, rule);
    return op_end_error(&call, NULL);
}
