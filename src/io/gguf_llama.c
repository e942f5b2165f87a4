/* The names, row order and dtypes of a Llama in GGUF. */
#include "io/gguf_llama.h"
#include "base/memory.h"
#include "io/gguf.h"
#include "io/weight_store.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/shape.h>

typedef struct {
    const char *gguf, *transformers;
    bool is_rotated;
} name_pair;

static const name_pair outer[] = {
    {LLAMA_EMBEDDING, "model.embed_tokens.weight"},
    {"output_norm.weight", "model.norm.weight"},
    {LLAMA_HEAD, "lm_head.weight"},
};

static const name_pair inner[] = {
    {"attn_norm.weight", "input_layernorm.weight"}, {"attn_q.weight", "self_attn.q_proj.weight", true},
    {"attn_q.bias", "self_attn.q_proj.bias", true}, {"attn_k.weight", "self_attn.k_proj.weight", true},
    {"attn_k.bias", "self_attn.k_proj.bias", true}, {"attn_v.weight", "self_attn.v_proj.weight"},
    {"attn_v.bias", "self_attn.v_proj.bias"},       {"attn_output.weight", "self_attn.o_proj.weight"},
    {"attn_output.bias", "self_attn.o_proj.bias"},  {"ffn_norm.weight", "post_attention_layernorm.weight"},
    {"ffn_gate.weight", "mlp.gate_proj.weight"},    {"ffn_gate.bias", "mlp.gate_proj.bias"},
    {"ffn_up.weight", "mlp.up_proj.weight"},        {"ffn_up.bias", "mlp.up_proj.bias"},
    {"ffn_down.weight", "mlp.down_proj.weight"},    {"ffn_down.bias", "mlp.down_proj.bias"},
};

enum { OUTER_COUNT = COUNT_OF(outer), INNER_COUNT = COUNT_OF(inner) };

int64_t llama_name_count(int64_t layers) { return OUTER_COUNT + layers * INNER_COUNT; }

llama_name llama_name_at(int64_t index) {
    llama_name name = {0};
    if (index < OUTER_COUNT) {
        snprintf(name.gguf, sizeof name.gguf, "%s", outer[index].gguf);
        snprintf(name.transformers, sizeof name.transformers, "%s", outer[index].transformers);
        return name;
    }
    int64_t layer = (index - OUTER_COUNT) / INNER_COUNT;
    const name_pair *pair = &inner[(index - OUTER_COUNT) % INNER_COUNT];
    snprintf(name.gguf, sizeof name.gguf, "blk.%" PRId64 ".%s", layer, pair->gguf);
    snprintf(name.transformers, sizeof name.transformers, "model.layers.%" PRId64 ".%s", layer, pair->transformers);
    name.is_rotated = pair->is_rotated;
    return name;
}

static bool is_among(const char *name, const name_pair *pairs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, pairs[i].gguf) == 0) return true;
    return false;
}

int64_t llama_layer_of(const char *name) {
    if (strncmp(name, "blk.", 4) != 0) return is_among(name, outer, COUNT_OF(outer)) ? 0 : -1;
    const char *number = name + 4;
    size_t digits = strspn(number, "0123456789");
    bool is_plain = digits > 0 && (digits == 1 || *number != '0') && number[digits] == '.';
    return is_plain && is_among(number + digits + 1, inner, COUNT_OF(inner)) ? strtoll(number, NULL, 10) : -1;
}

static wk_tensor *rows_transposed(const wk_tensor *t, int64_t first, int64_t second) {
    return wk_flatten(wk_transpose(wk_unflatten(t, 0, WK_DIMS(-1, first, second)), 1, 2), 0, 2);
}

wk_tensor *rows_interleaved(wk_tensor *t, int64_t head_width) {
    return head_width ? rows_transposed(t, 2, head_width / 2) : t;
}

wk_tensor *rows_in_halves(wk_tensor *t, int64_t head_width) {
    return head_width ? rows_transposed(t, head_width / 2, 2) : t;
}

bool gguf_is_llama(const tensor_file *file) {
    return gguf_is_model(file) && gguf_string_is(gguf_find_string(file->gguf, "general.architecture"), "llama");
}

void *llama_alias_weights(wk_weights *weights, int64_t layers, int64_t head_width, bool *in_gguf) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    *in_gguf = call.store && gguf_is_llama(weights_origin(call.store));
    for (int64_t i = 0; *in_gguf && !failure && i < llama_name_count(layers); i++) {
        llama_name name = llama_name_at(i);
        weight *entry;
        failure = weights_alias(call.view, name.gguf, name.transformers, &entry);
        if (!failure && name.is_rotated) entry->interleaved = head_width;
    }
    return weights_leave(&call, failure);
}

void llama_choose_dtypes(const write_request *request) {
    tensor_to_write *head = NULL;
    for (tensor_to_write *each = request->tensors; each < request->tensors + request->count; each++) {
        size_t rank;
        written_shape(each, &rank);
        wk_dtype dtype = written_dtype(each);
        if (wk_dtype_is_float(dtype) && (rank < 2 || dtype == WK_F64)) each->dtype = WK_F32;
        else if (wk_dtype_is_float(dtype) && dtype_size(dtype) == 1) each->dtype = WK_F16;
        if (strcmp(each->name, LLAMA_HEAD) == 0 || (!head && strcmp(each->name, LLAMA_EMBEDDING) == 0)) head = each;
    }
    if (head && request->dtype == WK_Q4_0 && head->dtype == WK_Q4_0)
        head->dtype = dtype_is_block(held_dtype(head)) ? held_dtype(head) : WK_Q8_0;
}
