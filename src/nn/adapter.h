/* The place for a LoRA adapter that every linear layer has.
 *
 * The weights own it, attached to the name of the layer's weight. So an adapter can be added after a model is built,
 * and the weights know which of their names are linear layers. A function that returns `void *` gives NULL or a
 * failure.
 */
#pragma once
#include "base/object.h"
#include <wick/lora.h>

#define ADAPTER_CONFIG "adapter_config.json"
#define ADAPTER_WEIGHTS "adapter_model.safetensors"

typedef struct {
    int64_t rank;
    double alpha, dropout;
    bool use_rslora;
} adapter_settings;

typedef struct {
    object object;
    char *path;               /* the layer's whole prefix */
    const char *lost_prefix;  /* what transformers has before `path` and the checkpoint does not, or NULL */
    int64_t in, out;          /* features */
    bool transposed, is_head; /* the weight is (in, out); the layer is a model's output head */
    int64_t interleaved;      /* as for the layer's weight; B itself keeps PEFT's order */
    object *down, *up;        /* the tensors A and B, or NULL while the place is empty */
    adapter_settings settings;
} adapter;

/* Finds or makes the place for the linear layer on these weights. It lasts as long as they do. */
void *adapter_place(wk_weights *weights, int64_t in, int64_t out, bool transposed, const adapter **place);

/* The factor of B A. */
double adapter_scale(const adapter *self);

/* B, with its rows in the order of the layer's own. */
wk_tensor *adapter_up(const adapter *self);

/* `output` plus what the adapter, which is not empty, makes of `input`. */
wk_tensor *adapter_apply(const adapter *self, const wk_tensor *input, const wk_tensor *output, bool training);

/* The places under the weights' prefix, one after another from a `*cursor` of 0; NULL after the last. */
adapter *adapter_next(const wk_weights *weights, size_t *cursor);

/* The layer's path inside the weights' prefix. */
const char *adapter_name(const adapter *self, const wk_weights *weights);

bool adapters_present(const wk_weights *weights);

/* Refuses, as `op`, weights that are not sound or that have adapters. */
void *adapters_check_absent(const wk_weights *weights, const char *op);

/* The dtype of the adapters on these weights. */
wk_dtype adapter_dtype(const wk_weights *weights);

/* Fills the place with these tensors, which it also stores among the weights. It leaves handles in the scope. */
void *adapter_fill(adapter *self, wk_weights *weights, wk_tensor *down, wk_tensor *up, adapter_settings settings,
                   bool trainable);
