/* What lies behind wk_optimizer. */
#pragma once
#include "ops/update.h"
#include "train/settings.h"

typedef union {
    wk_sgd_options sgd;
    wk_adam_options adam; /* AdamW's too, which has the same fields */
    wk_rmsprop_options rmsprop;
    wk_adagrad_options adagrad;
    wk_muon_options muon;
} any_options;

/* What a step needs to know beside the options. */
typedef struct {
    double lr;    /* with the schedule's factor */
    int64_t step; /* of this parameter, from 1 */
    bool first_m; /* the state m is new */
} step_facts;

typedef struct {
    const char *name;
    const setting *settings;
    const char *state_names[UPDATE_STATES]; /* PyTorch's */

    unsigned (*states)(const any_options *options); /* bit i: state i is in use */

    /* An elementwise algorithm has a rule, and any other a step. */
    update_rule (*rule)(const any_options *options, const step_facts *facts);
    wk_error *(*step)(const any_options *options, const step_facts *facts, wk_tensor *target, const wk_tensor *grad,
                      wk_tensor *const *states);

    /* The rest is optional. */
    bool (*check)(op_call *call, const any_options *options); /* beyond each setting's range */
    const char *initial_value; /* the setting that a new state is filled with, in place of 0 */
    bool matrices_only;
} algorithm;

typedef struct {
    const algorithm *algorithm;
    any_options options;
} group;

typedef struct {
    tensor *tensor, *states[UPDATE_STATES];
    size_t group;
    int64_t steps;
    bool stepped_m; /* m has been through a step */

    /* Between its move and the end of a step, which may have failed: the gradient that moved it, as that was then. */
    tensor *applied;
    uint64_t applied_version;
} member;

typedef struct {
    object object;
    group *groups;
    member *members;
    size_t group_count, group_capacity, member_count, member_capacity;
    wk_schedule schedule;
    int64_t steps;
} optimizer;

extern const object_class optimizer_class;

/* Begins a call on the optimizer, with gradients disabled; NULL if the handle is not sound. */
optimizer *optimizer_enter(op_call *call, const char *name, const wk_optimizer *held);

/* `defaults` and `given` (or NULL) are the algorithm's own options struct. */
wk_optimizer *optimizer_new(const algorithm *kind, const wk_list *parameters, const void *defaults, const void *given);

/* Makes room for this many more groups and members. */
bool optimizer_make_room(op_call *call, optimizer *self, size_t groups, size_t members);

bool group_check(op_call *call, const group *self);

extern const setting schedule_settings[];
bool schedule_check(op_call *call, const wk_schedule *schedule);
double schedule_factor(const wk_schedule *schedule, int64_t step);
