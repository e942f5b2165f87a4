/* The names, row order and dtypes of a Llama and its kin in GGUF. */
#include "io/gguf_llama.h"
#include "base/memory.h"
#include "io/gguf.h"
#include "io/weight_store.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/shape.h>

const llama_family llama_families[] = {
    {"llama", "LlamaForCausalLM", true, PART_QUERY_BIASES | PART_OTHER_BIASES | PART_DIVISORS},
    {"qwen2", "Qwen2ForCausalLM", false, PART_QUERY_BIASES},
    {"qwen3", "Qwen3ForCausalLM", false, PART_HEAD_NORMS},
};

const llama_family *llama_family_named(const char *name) {
    for (const llama_family *each = llama_families; each < llama_families + LLAMA_FAMILY_COUNT; each++)
        if (strcmp(name, each->name) == 0) return each;
    return NULL;
}

const llama_family *llama_family_of(const tensor_file *file) {
    if (!gguf_is_model(file)) return NULL;
    for (const llama_family *each = llama_families; each < llama_families + LLAMA_FAMILY_COUNT; each++)
        if (span_is(gguf_find_string(file->gguf, "general.architecture"), each->name)) return each;
    return NULL;
}

llama_key_name llama_key(const llama_family *family, const char *ending) {
    llama_key_name key;
    snprintf(key.text, sizeof key.text, "%s.%s", family->name, ending);
    return key;
}

typedef struct {
    const char *gguf, *transformers;
    unsigned part; /* 0 if all families have it */
    bool is_rotated;
} name_pair;

static const name_pair outer[] = {
    {LLAMA_EMBEDDING, "model.embed_tokens.weight"},
    {"output_norm.weight", "model.norm.weight"},
    {LLAMA_HEAD, "lm_head.weight"},
};

static const name_pair inner[] = {
    {"attn_norm.weight", "input_layernorm.weight"},
    {"attn_q.weight", "self_attn.q_proj.weight", 0, true},
    {"attn_q.bias", "self_attn.q_proj.bias", PART_QUERY_BIASES, true},
    {"attn_k.weight", "self_attn.k_proj.weight", 0, true},
    {"attn_k.bias", "self_attn.k_proj.bias", PART_QUERY_BIASES, true},
    {"attn_v.weight", "self_attn.v_proj.weight"},
    {"attn_v.bias", "self_attn.v_proj.bias", PART_QUERY_BIASES},
    {"attn_output.weight", "self_attn.o_proj.weight"},
    {"attn_output.bias", "self_attn.o_proj.bias", PART_OTHER_BIASES},
    {"attn_q_norm.weight", "self_attn.q_norm.weight", PART_HEAD_NORMS},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", PART_HEAD_NORMS},
    {"ffn_norm.weight", "post_attention_layernorm.weight"},
    {"ffn_gate.weight", "mlp.gate_proj.weight"},
    {"ffn_gate.bias", "mlp.gate_proj.bias", PART_OTHER_BIASES},
    {"ffn_up.weight", "mlp.up_proj.weight"},
    {"ffn_up.bias", "mlp.up_proj.bias", PART_OTHER_BIASES},
    {"ffn_down.weight", "mlp.down_proj.weight"},
    {"ffn_down.bias", "mlp.down_proj.bias", PART_OTHER_BIASES},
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

static bool is_among(const llama_family *family, const char *name, const name_pair *pairs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, pairs[i].gguf) == 0) return !(pairs[i].part & ~family->parts);
    return false;
}

int64_t llama_layer_of(const llama_family *family, const char *name) {
    if (strcmp(name, LLAMA_DIVISORS) == 0) return family->parts & PART_DIVISORS ? 0 : -1;
    if (strncmp(name, "blk.", 4) != 0) return is_among(family, name, outer, COUNT_OF(outer)) ? 0 : -1;
    const char *number = name + 4;
    size_t digits = strspn(number, "0123456789");
    bool is_plain = digits > 0 && (digits == 1 || *number != '0') && number[digits] == '.';
    return is_plain && is_among(family, number + digits + 1, inner, COUNT_OF(inner)) ? strtoll(number, NULL, 10) : -1;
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

void *llama_alias_weights(wk_weights *weights, int64_t layers, int64_t head_width, bool *interleaved) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    const llama_family *family = call.store ? llama_family_of(weights_origin(call.store)) : NULL;
    *interleaved = family && family->interleaves;
    for (int64_t i = 0; family && !failure && i < llama_name_count(layers); i++) {
        llama_name name = llama_name_at(i);
        weight *entry;
        failure = weights_alias(call.view, name.gguf, name.transformers, &entry);
        if (!failure && name.is_rotated && *interleaved) entry->interleaved = head_width;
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
