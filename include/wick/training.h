/* The training loop, evaluation, and checkpoints. docs/training.md is the guide, and has the files' formats. */
#pragma once
#include <wick/config.h>
#include <wick/data.h>
#include <wick/optimizer.h>

WK_BEGIN_DECLARATIONS

/* ---- Checkpoints ---- */

/** What a checkpoint holds, beside the default generator's state. Any handle but `weights` may be NULL. */
typedef struct {
    size_t size;
    wk_weights *weights;     /* all but the tensors that are still as their file has them, frozen */
    wk_optimizer *optimizer; /* with its settings and schedule */
    wk_loader *loader;       /* its position */
    wk_weights *extra;       /* any tensors of your own; loading sets them, whether or not they are there */
} wk_training_state;
/* clang-format off */
#define WK_TRAINING_STATE_DEFAULTS {sizeof(wk_training_state), NULL, NULL, NULL, NULL}
/* clang-format on */

/** Sets `state`, of `size` bytes, to WK_TRAINING_STATE_DEFAULTS. */
WK_API void wk_training_state_init(wk_training_state *state, size_t size);

/** Writes a checkpoint: one file, replaced whole or not at all. Refuses weights that hold a NaN, so that they never
 * replace good ones. */
WK_API WK_MUST_USE wk_error *wk_training_save(const wk_training_state *state, const char *path);

/** Reads a checkpoint into the same objects, built as they were for the run that saved it. Refuses, with no change, a
 * newer format, and other weights, another optimizer, or a loader with other data or settings. */
WK_API WK_MUST_USE wk_error *wk_training_load(const wk_training_state *state, const char *path);

/* ---- The loop ---- */

/** What a loss function can tell the loop about its batch. It is no handle, and lasts only for that call. The two
 * functions below ignore NULL, so a loss function can be called outside the loop too. */
typedef struct wk_metrics wk_metrics;

/** Records a mean over the batch, such as its accuracy, as a tensor of one element. There may be 16 names, printable
 * and of up to 63 bytes; "loss", "weight", "step", "epoch", "lr" and "grad_norm" are the loop's own. A failure ends the
 * loop. */
WK_API void wk_metrics_add(wk_metrics *metrics, const char *name, const wk_tensor *value);

/** Sets how much the batch counts when batches are averaged, such as its number of tokens. Otherwise it is the size of
 * the first axis of its first tensor. A batch of weight 0 is left out. */
WK_API void wk_metrics_set_weight(wk_metrics *metrics, double weight);

/** The mean loss of a batch, as a tensor of one element, or a failed one. It runs in a scope. */
typedef wk_tensor *(*wk_loss_function)(const wk_list *batch, wk_metrics *metrics, void *user);

/** The means over one epoch of the loader, from its start, with `weights` (or NULL) in evaluation mode and gradients
 * disabled: {"loss": ..., "weight": the batches' total, and each metric}. Read them with wk_config_float. */
WK_API wk_config *wk_evaluate(wk_weights *weights, wk_loader *loader, wk_loss_function loss, void *user);

/** Where a run stands after a step. Later releases may add fields at the end. */
typedef struct {
    int64_t step, total_steps; /* taken so far, and in all */
    double epoch;              /* how many have been done, with a fraction */
    double loss, lr;           /* of this step; the rate is the first group's */
    double validation_loss;    /* the latest, or NaN */
} wk_fit_progress;

/** What wk_fit shows on standard error. */
typedef enum {
    WK_DISPLAY_AUTO = 0,  /* on a terminal, a live bar with the time left and the loss curve; else as below */
    WK_DISPLAY_LINES = 1, /* a line at most every ten seconds, at each validation, and at the end */
    WK_DISPLAY_NONE = 2,
} wk_display;

/** The options of wk_fit. A count of 0 and a NULL path turn a feature off. In a cluster, rank 0 shows and writes. */
typedef struct {
    size_t size;
    int64_t epochs;
    int64_t steps;        /* if not 0, how long to run instead */
    int64_t accumulation; /* batches in a step; an epoch's last step may have fewer */
    double max_grad_norm; /* for wk_clip_grad_norm_ */

    wk_loader *validation;
    int64_t validate_every; /* in steps; 0 for once an epoch. The last step is always validated. */
    const char *monitor;    /* the metric that says which validation is best; NULL for the loss */
    int64_t maximize;       /* if not 0, a higher one is better */
    int64_t patience;       /* stop after this many validations in a row that are no better */
    const char *best_path;  /* gets wk_weights_save at each best validation */

    const char *checkpoint_path; /* gets a checkpoint every `save_every` steps, and at the end */
    int64_t save_every;
    int64_t resume; /* if not 0 and the checkpoint exists, go on from it; otherwise it is an error if it does */
    const char *description; /* of the run's settings and data; a checkpoint with another one is refused */

    const char *log_path;  /* JSON Lines: each step and each validation */
    const char *plot_path; /* the loss curves, as SVG */
    wk_display display;
    /* Called after each step with wk_fit's `user`. If it returns false, on any rank, the run saves and stops. */
    bool (*on_step)(const wk_fit_progress *progress, void *user);
} wk_fit_options;
/* clang-format off */
#define WK_FIT_DEFAULTS {sizeof(wk_fit_options), 1, 0, 1, 0, NULL, 0, NULL, 0, 0, NULL, NULL, 0, 0, NULL, NULL, NULL, WK_DISPLAY_AUTO, NULL}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_FIT_DEFAULTS. */
WK_API void wk_fit_options_init(wk_fit_options *options, size_t size);

/** Trains, with `weights` in training mode, from the loader's position on. If the loader has a cluster, the ranks start
 * from rank 0's weights and average their gradients. A loss that is not finite ends the run with an error, before it
 * reaches the weights or the checkpoint. A resumed run ends bit for bit as an unbroken one would.
 *
 * Returns {"stopped": "finished", "early" or "interrupted", "steps", "resumed_from", "epochs", "loss"} and, after a
 * validation, {"validation": as from wk_evaluate, "best_step", "best"}. */
WK_API wk_config *wk_fit(wk_weights *weights, wk_optimizer *optimizer, wk_loader *loader, wk_loss_function loss,
                         void *user, const wk_fit_options *options);

WK_END_DECLARATIONS
