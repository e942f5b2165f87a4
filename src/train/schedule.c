/* Learning-rate schedules. */
#include "base/options.h"
#include "train/optimizer.h"
#include <inttypes.h>

static const wk_schedule schedule_defaults = WK_SCHEDULE_DEFAULTS;

const setting schedule_settings[] = {SETTING(wk_schedule, kind, FIELD_ENUM, 0, WK_SCHEDULE_COSINE),
                                     COUNT(wk_schedule, warmup_steps, 0),
                                     COUNT(wk_schedule, total_steps, 0),
                                     COUNT(wk_schedule, step_size, 1),
                                     AMOUNT(wk_schedule, gamma),
                                     AMOUNT(wk_schedule, start_factor),
                                     AMOUNT(wk_schedule, end_factor),
                                     {0}};

void wk_schedule_init(wk_schedule *schedule, size_t size) { options_init(schedule, size, &schedule_defaults); }

bool schedule_check(op_call *call, const wk_schedule *s) {
    if (settings_check(call, schedule_settings, s) &&
        (s->kind == WK_SCHEDULE_LINEAR || s->kind == WK_SCHEDULE_COSINE) && s->total_steps < larger(s->warmup_steps, 1))
        op_fail(call, WK_ERROR_ARGUMENT,
                "total_steps is %" PRId64 ", but must be at least 1 and include the warm-up of %" PRId64,
                s->total_steps, s->warmup_steps);
    return !call->failure;
}

double schedule_factor(const wk_schedule *s, int64_t step) {
    if (step < s->warmup_steps) return s->start_factor + (1 - s->start_factor) * (double)step / (double)s->warmup_steps;
    int64_t past = step - s->warmup_steps, drops = past / s->step_size;
    double done = step >= s->total_steps ? 1 : (double)past / (double)(s->total_steps - s->warmup_steps);
    switch (s->kind) {
    case WK_SCHEDULE_LINEAR: return 1 + (s->end_factor - 1) * done;
    case WK_SCHEDULE_STEP: return pow(s->gamma, (double)drops);
    case WK_SCHEDULE_EXPONENTIAL: return pow(s->gamma, (double)past);
    case WK_SCHEDULE_COSINE: return s->end_factor + (1 - s->end_factor) * (1 + cos(M_PI * done)) / 2;
    case WK_SCHEDULE_CONSTANT: break;
    }
    return 1;
}

static bool read_schedule(op_call *call, const wk_schedule *given, wk_schedule *schedule) {
    *schedule = schedule_defaults;
    return op_ok(call, options_read(schedule, sizeof *schedule, given, call->name)) && schedule_check(call, schedule);
}

double wk_schedule_factor(const wk_schedule *given, int64_t step) {
    op_call call;
    wk_schedule schedule;
    bool sound = op_begin(&call, "schedule_factor", NULL, 0) && read_schedule(&call, given, &schedule) && step >= 0;
    wk_release(op_end(&call, NULL));
    return sound ? schedule_factor(&schedule, step) : NAN;
}

wk_error *wk_optimizer_set_schedule(wk_optimizer *held, const wk_schedule *given) {
    op_call call;
    wk_schedule schedule;
    optimizer *self = optimizer_enter(&call, "optimizer_set_schedule", held);
    if (self && read_schedule(&call, given, &schedule)) self->schedule = schedule;
    return op_end_error(&call, NULL);
}
