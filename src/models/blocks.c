/* The pieces that transformer models share. */
#include "models/blocks.h"
#include "base/integers.h"
#include "io/gguf_llama.h"
#include <inttypes.h>
#include <stdio.h>

wk_weights *body_weights(wk_weights *weights, const char *prefix, const char *embedding, bool tied, parts *held) {
    char name[64];
    snprintf(name, sizeof name, "%s.weight", embedding);
    bool is_bare = wk_weights_has(weights, name);
    if (!is_bare) snprintf(name, sizeof name, "%s.%s.weight", prefix, embedding);
    if (tied) parts_hold(held, wk_weights_tie(weights, name, "lm_head.weight"));
    return wk_weights_sub(weights, is_bare ? "" : prefix);
}

bool adopt_gguf_layout(wk_weights *weights, int64_t layers, int64_t head_width, parts *held) {
    bool interleaved;
    parts_hold(held, llama_alias_weights(weights, layers, head_width, &interleaved));
    return interleaved;
}

wk_weights *block_weights(wk_weights *body, const char *list, int64_t index, parts *held) {
    char name[64];
    snprintf(name, sizeof name, "%s.%" PRId64, list, index);
    return parts_hold(held, wk_weights_sub(body, name));
}

wk_tensor *positions_of(const wk_tensor *ids, const pass *call) {
    if (call->caches) return wk_from_data(call->starts, WK_DIMS(wk_size(ids, 1)), WK_I64, wk_device_of(ids));
    return wk_arange(wk_int(call->start), wk_int(call->start + wk_size(ids, 1)), NULL, WK_I64, wk_device_of(ids));
}

wk_tensor *split_heads(const wk_tensor *x, int64_t width) {
    return wk_transpose(wk_unflatten(x, 2, WK_DIMS(wk_size(x, 2) / width, width)), 1, 2);
}

/* The queries are the last of the keys' positions. They go in runs, each with only the keys that it can see, so that
 * time and the masks' memory grow with the window and not with the sequence. */
static wk_tensor *attend_in_window(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value, int64_t window,
                                   wk_attention_options options) {
    enum { RUN = 256 };
    int64_t queries = wk_size(query, 2), earlier = wk_size(key, 2) - queries;
    wk_list *results = wk_list_of(NULL, 0);
    for (int64_t first = 0; first < queries; first += RUN) {
        wk_scope scope = wk_scope_begin();
        int64_t count = smaller(RUN, queries - first), start = larger(earlier + first + 1 - window, 0);
        int64_t seen = earlier + first + count - start;
        options.attn_mask = seen > window ? wk_triu(wk_ones(WK_DIMS(count, seen), WK_BOOL, wk_device_of(query)),
                                                    seen - count + 1 - window)
                                          : NULL;
        wk_tensor *result = wk_scope_return(
            scope, wk_scaled_dot_product_attention(wk_narrow(query, 2, first, count), wk_narrow(key, 2, start, seen),
                                                   wk_narrow(value, 2, start, seen), &options));
        if (count == queries) return result;
        wk_error *error = wk_list_append(results, result);
        if (wk_failed(error)) return (wk_tensor *)error;
    }
    return wk_cat(results, 2);
}

/* Each position attends to its own cache, by the very steps that it would take alone. */
static wk_tensor *attend_apart(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value,
                               attention_settings settings, const pass *call) {
    if (wk_failed(query)) return wk_ref(query);
    wk_list *results = wk_list_of(NULL, 0);
    for (int64_t i = 0; i < wk_size(query, 2); i++) {
        pass alone = {.cache = call->caches[i], .start = call->starts[i]};
        wk_tensor *result =
            attend(wk_narrow(query, 2, i, 1), wk_narrow(key, 2, i, 1), wk_narrow(value, 2, i, 1), settings, &alone);
        wk_error *error = wk_list_append(results, result);
        if (wk_failed(error)) return (wk_tensor *)error;
    }
    return wk_cat(results, 1);
}

wk_tensor *attend(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value, attention_settings settings,
                  const pass *call) {
    if (call->caches) return attend_apart(query, key, value, settings, call);
    if (call->cache) {
        wk_key_value all = wk_cache_update(call->cache, settings.layer, key, value);
        if (!wk_failed(all.key) && wk_size(all.key, 2) != call->start + wk_size(key, 2))
            return wk_fail(WK_ERROR_ARGUMENT, "model_forward", "the cache was filled by another model");
        key = all.key;
        value = all.value;
    }
    wk_attention_options options = WK_ATTENTION_DEFAULTS;
    options.scale = settings.scale;
    options.dropout_p = call->training ? settings.dropout : 0;
    options.causal = WK_CAUSAL_BOTTOM_RIGHT;
    options.enable_gqa = 1;
    bool slides = settings.window && wk_size(key, 2) > settings.window && wk_size(query, 2) > 0;
    wk_tensor *mixed = slides ? attend_in_window(query, key, value, settings.window, options)
                              : wk_scaled_dot_product_attention(query, key, value, &options);
    return wk_flatten(wk_transpose(mixed, 1, 2), 2, 3);
}

wk_tensor *kept_positions(const wk_tensor *x, const pass *call) {
    return wk_narrow(x, -2, wk_size(x, -2) - call->keep, call->keep);
}
