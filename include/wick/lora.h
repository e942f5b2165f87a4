/* LoRA (Hu et al., 2021): low-rank adapters on linear layers, with PEFT's names, initial values and files.
 *
 * Build the model first, then give these functions its weights. An adapted layer PATH adds B A x alpha / rank to its
 * result, with "PATH.lora_A.weight" (rank, in) and "PATH.lora_B.weight" (out, rank) among the weights. Those are f32,
 * or f64 in an f64 model; the layer's own weight stays as it is stored. Adding, loading and merging must not run while
 * another thread computes with the weights. If one runs out of memory part of the way, build the model anew. */
#pragma once
#include <wick/weights.h>

WK_BEGIN_DECLARATIONS

/** The options of wk_lora_add. */
typedef struct {
    size_t size;
    int64_t rank;
    double alpha;
    double dropout;     /* on the adapter's input, in training mode */
    int64_t use_rslora; /* if not 0, the scale is alpha / sqrt(rank) */
    /* Patterns with commas between them, such as "q_proj,v_proj" or "layers.0.*". Each is held against a layer's whole
     * path and against every ending of it after a dot. NULL is every linear layer but a wk_model's output head. */
    const char *targets;
} wk_lora_options;
/* clang-format off */
#define WK_LORA_DEFAULTS {sizeof(wk_lora_options), 8, 8, 0, 0, NULL}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_LORA_DEFAULTS. */
WK_API void wk_lora_options_init(wk_lora_options *options, size_t size);

/** Freezes the weights, and gives each chosen linear layer a trainable adapter: A is drawn from the default generator
 * as a linear layer's weight is, and B is zeros. Refuses, with no change, a setting out of range, a pattern that
 * matches no linear layer, and weights that have adapters already. */
WK_API WK_MUST_USE wk_error *wk_lora_add(wk_weights *weights, const wk_lora_options *options);

/** Gives the layers the adapters in a PEFT folder. With `trainable`, these are trainable and all else is frozen.
 * Refuses, with no change and by name, a PEFT option that wick lacks, a tensor that fits no linear layer of these
 * weights, and weights that have adapters already. */
WK_API WK_MUST_USE wk_error *wk_lora_load(wk_weights *weights, const char *folder, bool trainable);

/** Writes the adapters as a PEFT folder, which is made if need be: adapter_model.safetensors, and last of all
 * adapter_config.json. `base_model` (or NULL) is the name under which PEFT will look for the model itself. Refuses
 * weights that have no adapters. */
WK_API WK_MUST_USE wk_error *wk_lora_save(wk_weights *weights, const char *folder, const char *base_model);

/** Adds each adapter into its layer's weight and removes it, so that the model computes the same at its old speed. A
 * weight that is stored narrow or quantized is first widened to the weights' dtype; its file never changes. Refuses,
 * with no change, weights that have no adapters, and an adapter on a tied weight, which would change two layers. */
WK_API WK_MUST_USE wk_error *wk_lora_merge(wk_weights *weights);

WK_END_DECLARATIONS
