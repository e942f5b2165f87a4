/* Fine-tuning a language model into a folder that transformers or PEFT loads. docs/finetuning.md is the guide. */
#pragma once
#include <math.h>
#include <wick/model.h>
#include <wick/training.h>

WK_BEGIN_DECLARATIONS

/** A wk_loss_function for wk_fit and wk_evaluate, whose `user` is a wk_model: wk_model_loss of a batch of ids and
 * labels, weighted by the number of tokens that it predicts. */
WK_API wk_tensor *wk_model_batch_loss(const wk_list *batch, wk_metrics *metrics, void *model);

/** The options of wk_finetune. */
typedef struct {
    size_t size;
    int64_t lora_rank; /* 0 trains every weight */
    double lora_alpha; /* 0 for twice the rank */
    double lora_dropout;
    const char *lora_targets; /* as in wk_lora_options */
    const char *base_model;   /* the name under which an adapter's users find the model; NULL for its folder */

    int64_t epochs;
    int64_t steps;        /* if not 0, how long to run instead */
    int64_t batch_size;   /* for each rank */
    int64_t accumulation; /* batches in a step */
    int64_t shuffle;
    uint64_t seed; /* of the order, and given to wk_manual_seed */

    double lr;            /* AdamW's, at its highest; NaN for 5e-5, or 2e-4 with adapters */
    double weight_decay;  /* of matrices; norms and biases have none */
    double max_grad_norm; /* 0 is off */
    int64_t warmup_steps;
    wk_schedule_kind schedule; /* constant, or linear or cosine down to 0 */

    const wk_dataset *validation; /* or NULL */
    int64_t validate_every;       /* in steps; 0 for once an epoch */
    int64_t save_every;           /* steps between checkpoints; 0 for one only when the run stops */
    int64_t resume;               /* go on with the folder's run, if it has one */
    int64_t overwrite;            /* drop the folder's run, and replace its result when this one is finished */
    wk_dtype save_dtype;          /* of a whole model, as in wk_model_save */

    const wk_cluster *cluster; /* or NULL */
    wk_display display;
    bool (*on_step)(const wk_fit_progress *progress, void *user); /* as in wk_fit_options */
    void *user;
} wk_finetune_options;
/* clang-format off */
#define WK_FINETUNE_DEFAULTS {sizeof(wk_finetune_options), 0, 0, 0, NULL, NULL, 1, 0, 4, 1, 1, 0, NAN, 0, 1, 0, WK_SCHEDULE_LINEAR, NULL, 0, 100, 0, 0, WK_AUTO, NULL, WK_DISPLAY_AUTO, NULL, NULL}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_FINETUNE_DEFAULTS. */
WK_API void wk_finetune_options_init(wk_finetune_options *options, size_t size);

/** Trains `model` in place on `data`, whose batches are ids and labels as from wk_corpus_open. When the last step is
 * done it writes the model, or with a `lora_rank` its adapters, into `folder`. The checkpoint, the log and the plot are
 * in the subfolder "training". Adapters that the model came with are merged first, or with a `lora_rank` refused.
 *
 * Refuses a folder that holds a result or a checkpoint, unless `resume` or `overwrite` is set; one whose run had
 * another model, other data or other settings, for `resume`; one that another process trains into; and the model's own.
 *
 * Returns {"stopped": "finished" or "interrupted", "steps", "total_steps", "resumed_from", "epochs", "loss",
 * "trained_parameters"}, and "validation" as from wk_evaluate. To resume a run that is finished changes nothing, not
 * even `model`, and gives its summary with "resumed_from" equal to "steps". */
WK_API wk_config *wk_finetune(wk_model *model, const wk_dataset *data, const char *folder,
                              const wk_finetune_options *options);

WK_END_DECLARATIONS
