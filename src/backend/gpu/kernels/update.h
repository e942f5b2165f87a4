/* An optimizer's step on contiguous operands; tensor/backend.h has the formulas. */
#include "values.h"

#define SETTING(name) value_of_bits(args.name)

KERNEL(update_arguments) {
    const operand parameter = OPERAND(0), first = OPERAND(2), second = OPERAND(3), third = OPERAND(4);
    const int kind = CHOICE(UPDATE_KIND);
    const int64_t i = ELEMENT_NUMBER;
    if (i >= args.count) return;
    real p = load(parameter, i), m = first.dtype ? load(first, i) : 0, v = second.dtype ? load(second, i) : 0,
         w = third.dtype ? load(third, i) : 0;
    /* Without decay an infinite parameter must not turn its gradient into NaN. */
    real g = load(OPERAND(1), i) + (SETTING(decay) != 0 ? SETTING(decay) * p : 0), d = g;
    v = SETTING(keep) * v + SETTING(square_gain) * g * g;
    if (kind == UPDATE_MOMENTUM && first.dtype) {
        m = SETTING(momentum) * m + SETTING(gain) * g;
        d = CHOICE(UPDATE_NESTEROV) ? g + SETTING(momentum) * m : m;
    } else if (kind == UPDATE_ADAM) {
        m += SETTING(gain) * (g - m);
        w = third.dtype && w > v ? w : v;
        d = m / (sqrt(w) * SETTING(scale) + SETTING(eps));
    } else if (kind == UPDATE_RMS) {
        if (third.dtype) w += SETTING(square_gain) * (g - w);
        d = g / (sqrt(v - w * w) + SETTING(eps));
        if (first.dtype) d = m = SETTING(momentum) * m + d;
    }
    store(parameter, i, p * SETTING(shrink) - SETTING(rate) * d);
    if (first.dtype) store(first, i, m);
    if (second.dtype) store(second, i, v);
    if (third.dtype) store(third, i, w);
}
