/* adapter_config.json, read and written. */
#include "base/memory.h"
#include "io/json.h"
#include "nn/peft.h"
#include <math.h>
#include <string.h>

wk_text *peft_path(const adapter *self, const wk_weights *weights) {
    buffer path = {0};
    if (self->lost_prefix) buffer_format(&path, "%s.", self->lost_prefix);
    buffer_append_text(&path, adapter_name(self, weights));
    return buffer_to_text(&path);
}

/* ---- Reading ---- */

/* Options that are read below; that only choose layers, as the file's tensors do too; or that change no result. */
static const char *const accepted[] = {"peft_type",
                                       "r",
                                       "lora_alpha",
                                       "lora_dropout",
                                       "use_rslora",
                                       "rank_pattern",
                                       "alpha_pattern",
                                       "bias",
                                       "task_type",
                                       "init_lora_weights",
                                       "target_modules",
                                       "exclude_modules",
                                       "layers_pattern",
                                       "fan_in_fan_out",
                                       "layers_to_transform",
                                       "peft_version",
                                       "revision",
                                       "auto_mapping",
                                       "inference_mode",
                                       "base_model_name_or_path",
                                       "megatron_core",
                                       "qalora_group_size",
                                       "runtime_config",
                                       "eva_config"};

static bool is_accepted(const char *key) {
    for (size_t i = 0; i < COUNT_OF(accepted); i++)
        if (strcmp(key, accepted[i]) == 0) return true;
    return false;
}

/* Every option that PEFT has added is off when it is null, false or empty, so those of later releases pass too. */
static bool is_off(const wk_config *config, const char *key) {
    switch (wk_config_kind_of(config, key)) {
    case WK_CONFIG_ABSENT: return true;
    case WK_CONFIG_BOOL: return !wk_config_bool(config, key);
    case WK_CONFIG_LIST:
    case WK_CONFIG_OBJECT: return wk_config_count(config, key) == 0;
    default: return false;
    }
}

void peft_refuse_unsupported(const wk_config *config) {
    /* The other ways to start (PiSSA, OLoRA, LoftQ, ...) also change the model's own weights. */
    static const char *const starts[] = {"gaussian", "eva", "orthogonal"};
    static const char *const types[] = {"LORA"}, *const biases[] = {"none"},
                             *const tasks[] = {"CAUSAL_LM", "FEATURE_EXTRACTION"};
    wk_config_choice(config, "peft_type", types, COUNT_OF(types), NULL);
    wk_config_choice(config, "bias", biases, COUNT_OF(biases), biases[0]);
    wk_config_choice(config, "task_type", tasks, COUNT_OF(tasks), tasks[0]);
    if (wk_config_kind_of(config, "init_lora_weights") != WK_CONFIG_BOOL)
        wk_config_choice(config, "init_lora_weights", starts, COUNT_OF(starts), starts[0]);
    for (size_t i = 0, count = wk_config_count(config, NULL); i < count; i++) {
        const char *key = wk_config_key_at(config, NULL, i);
        if (key && !is_accepted(key) && !is_off(config, key))
            wk_config_refuse(config, key, "that option is not supported");
    }
}

/* Whether all of `path` fits a regular expression of letters, dots and escaped dots. */
static bool fits(const char *key, const char *path) {
    for (; *key && *path; key++, path++) {
        bool is_any = *key == '.';
        if (*key == '\\' && key[1]) key++;
        if (!is_any && *key != *path) return false;
    }
    return !*key && !*path;
}

static bool is_plain(const char *key) {
    for (key += *key == '^'; *key; key++)
        if (strchr("^$*+?()[]{}|", *key) || (*key == '\\' && key[1] != '.')) return false;
    return true;
}

/* The first key of `patterns` that names the layer, as PEFT matches them; or NULL. */
static const char *key_for(const wk_config *patterns, const char *path) {
    for (size_t i = 0, count = wk_config_count(patterns, NULL); i < count; i++) {
        const char *key = wk_config_key_at(patterns, NULL, i);
        if (!key) break;
        if (!is_plain(key)) wk_config_refuse(patterns, key, "only names are supported, not regular expressions");
        if (fits(key + (*key == '^'), path)) return key;
        for (const char *dot = path; *key != '^' && (dot = strchr(dot, '.'));)
            if (fits(key, ++dot)) return key;
    }
    return NULL;
}

adapter_settings peft_settings(const wk_config *config, const char *path) {
    wk_scope scope = wk_scope_begin();
    adapter_settings s = {wk_config_int_or(config, "r", 8), wk_config_float_or(config, "lora_alpha", 8),
                          wk_config_float_or(config, "lora_dropout", 0),
                          wk_config_bool_or(config, "use_rslora", false)};
    const wk_config *ranks = wk_config_sub(config, "rank_pattern"), *alphas = wk_config_sub(config, "alpha_pattern");
    const char *rank_key = key_for(ranks, path), *alpha_key = key_for(alphas, path);
    if (rank_key) s.rank = wk_config_int(ranks, rank_key);
    if (alpha_key) s.alpha = wk_config_float(alphas, alpha_key);
    if (s.rank < 1) wk_config_refuse(rank_key ? ranks : config, rank_key ? rank_key : "r", "it must be at least 1");
    if (!isfinite(s.alpha))
        wk_config_refuse(alpha_key ? alphas : config, alpha_key ? alpha_key : "lora_alpha", "it must be finite");
    if (!(s.dropout >= 0 && s.dropout <= 1)) wk_config_refuse(config, "lora_dropout", "it must be from 0 to 1");
    if (is_failure(ranks) || is_failure(alphas)) s.rank = 0;
    wk_scope_end(scope);
    return s;
}

/* ---- Writing ---- */

static const char *last_part(const adapter *self) {
    const char *dot = strrchr(self->path, '.');
    return dot ? dot + 1 : self->path;
}

/* The first of the layers whose paths end like this one's, if all of them are adapted; otherwise NULL. */
static const adapter *first_of_kind(const adapter *self, const wk_weights *weights) {
    const adapter *first = NULL;
    size_t cursor = 0;
    for (const adapter *each; (each = adapter_next(weights, &cursor));) {
        if (strcmp(last_part(each), last_part(self)) != 0) continue;
        if (!each->down) return NULL;
        if (!first) first = each;
    }
    return first;
}

/* Appends to the items of a JSON list or object. */
static void write_name(buffer *items, const char *name, bool failed) {
    if (items->length) buffer_append_text(items, ", ");
    json_write_string(items, name, strlen(name));
    items->failed |= failed;
}

typedef struct {
    buffer targets, ranks, alphas;
    const adapter *first; /* whose settings are the general ones */
    bool has_head;
} listing;

static void list_adapter(listing *all, const adapter *self, const wk_weights *weights) {
    wk_text *path = peft_path(self, weights);
    const adapter *kind = first_of_kind(self, weights);
    if (!all->first) all->first = self;
    if (!kind || kind == self) write_name(&all->targets, kind ? last_part(self) : wk_text_data(path), is_failure(path));
    if (self->settings.rank != all->first->settings.rank) {
        write_name(&all->ranks, wk_text_data(path), is_failure(path));
        buffer_format(&all->ranks, ": %lld", (long long)self->settings.rank);
    }
    if (self->settings.alpha != all->first->settings.alpha) {
        write_name(&all->alphas, wk_text_data(path), is_failure(path));
        buffer_format(&all->alphas, ": %.17g", self->settings.alpha);
    }
    wk_release(path);
}

wk_text *peft_config(const wk_weights *weights, const char *base_model) {
    listing all = {0};
    size_t cursor = 0;
    for (const adapter *each; (each = adapter_next(weights, &cursor));) {
        all.has_head |= each->is_head;
        if (each->down) list_adapter(&all, each, weights);
    }
    if (!all.first) return fail(WK_ERROR_ARGUMENT, "lora_save", "the weights have no LoRA adapters");
    const adapter_settings *s = &all.first->settings;
    buffer text = {0};
    buffer_append_text(&text, "{\n  \"peft_type\": \"LORA\",\n  \"base_model_name_or_path\": ");
    if (base_model) json_write_string(&text, base_model, strlen(base_model));
    else buffer_append_text(&text, "null");
    buffer_format(&text,
                  ",\n  \"task_type\": %s,\n  \"r\": %lld,\n  \"lora_alpha\": %.17g,\n  \"lora_dropout\": %.15g,\n"
                  "  \"use_rslora\": %s,\n  \"fan_in_fan_out\": %s,\n  \"bias\": \"none\",\n"
                  "  \"target_modules\": [%s],\n  \"rank_pattern\": {%s},\n  \"alpha_pattern\": {%s},\n"
                  "  \"inference_mode\": true\n}\n",
                  all.has_head ? "\"CAUSAL_LM\"" : "null", (long long)s->rank, s->alpha, s->dropout,
                  s->use_rslora ? "true" : "false", all.first->transposed ? "true" : "false", buffer_text(&all.targets),
                  buffer_text(&all.ranks), buffer_text(&all.alphas));
    text.failed |= all.targets.failed || all.ranks.failed || all.alphas.failed;
    buffer_free(&all.targets);
    buffer_free(&all.ranks);
    buffer_free(&all.alphas);
    return buffer_to_text(&text);
}
