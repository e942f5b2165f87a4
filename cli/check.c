/* wick check: builds and runs a model on the meta device, which reads no tensor data. */
#include "json.h"
#include "listing.h"
#include "loading.h"
#include "output.h"
#include "verbs.h"
#include <inttypes.h>
#include <stdlib.h>

static const struct {
    wk_weight_status status;
    const char *name;
} findings[] = {{WK_WEIGHT_MISSING, "missing"},
                {WK_WEIGHT_MISSHAPEN, "misshapen"},
                {WK_WEIGHT_UNSUPPORTED, "unsupported"},
                {WK_WEIGHT_UNUSED, "unused"}};

typedef struct {
    const wk_model *model;
    wk_dtype dtype;
    listing weights;
    size_t faults;                /* weights that keep the model from running */
    const listed_weight *example; /* the first of them */
    int64_t tokens;
    uint64_t mapped_bytes, converted_bytes, cache_bytes, working_bytes;
} report;

static uint64_t total_bytes(const report *self) {
    return self->mapped_bytes + self->converted_bytes + self->cache_bytes + self->working_bytes;
}

/* Runs a prompt in the chunks that generation uses, and notes the memory that this takes. */
static wk_error *measure_memory(report *self, const wk_device *meta) {
    const wk_generation_options usual = WK_GENERATION_DEFAULTS;
    size_t before = wk_memory_in_use(meta);
    wk_memory_reset_peak(meta);
    wk_cache *cache = wk_cache_new();
    for (int64_t left = self->tokens; left > 0; left -= usual.prefill_chunk) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *ids = wk_zeros(WK_DIMS(1, left < usual.prefill_chunk ? left : usual.prefill_chunk), WK_I64, meta);
        wk_error *error = wk_scope_return(scope, wk_error_of(wk_model_forward(self->model, ids, cache, 1)));
        if (error) return error;
    }
    self->cache_bytes = wk_memory_in_use(meta) - before;
    self->working_bytes = wk_memory_peak(meta) - wk_memory_in_use(meta);
    return NULL;
}

/* Runs one text, or one image, of ImageNet's size if the model takes any. */
static wk_error *measure_encoder_memory(report *self, const wk_device *meta) {
    const wk_dims image = wk_model_image_shape(self->model);
    wk_dims shape = image.count ? WK_DIMS(1) : WK_DIMS(1, self->tokens);
    for (int i = 0; i < image.count; i++) shape.at[shape.count++] = image.at[i] < 0 ? 224 : image.at[i];
    wk_memory_reset_peak(meta);
    wk_scope scope = wk_scope_begin();
    wk_tensor *input = wk_zeros(shape, image.count ? self->dtype : WK_I64, meta);
    wk_tensor *result =
        (wk_model_label_count(self->model) ? wk_model_logits : wk_model_hidden_states)(self->model, input, NULL, NULL);
    wk_error *error = wk_scope_return(scope, wk_error_of(result));
    self->working_bytes = wk_memory_peak(meta) - wk_memory_in_use(meta);
    return error;
}

/* Counts the faults, and the memory of the weights that the model uses. */
static wk_error *tally_weights(report *self, wk_weights *weights) {
    for (const listed_weight *each = self->weights.items; each < self->weights.items + self->weights.count; each++) {
        const wk_weight_info *info = &each->info;
        if (info->status == WK_WEIGHT_UNUSED || info->status == WK_WEIGHT_DERIVED) continue;
        if (info->status == WK_WEIGHT_USED && *info->tied_to) continue;
        if (info->status != WK_WEIGHT_USED) {
            if (!self->faults++) self->example = each;
            continue;
        }
        wk_tensor *held = wk_weights_get_raw(weights, each->name);
        if (wk_failed(held)) return wk_error_of(held);
        /* The file's copy of a weight that is quantized as it loads does not stay in memory. */
        bool converted = wk_dtype_of(held) != info->dtype || !*info->file;
        if (*info->file && (!converted || wk_dtype_block_length(wk_dtype_of(held)) == 1))
            self->mapped_bytes += info->bytes;
        if (converted)
            self->converted_bytes +=
                (uint64_t)wk_numel(held) / wk_dtype_block_length(wk_dtype_of(held)) * wk_dtype_size(wk_dtype_of(held));
    }
    return NULL;
}

static void print_finding(const char *kind, const listed_weight *weight) {
    const wk_weight_info *info = &weight->info;
    printf("%-12s", kind);
    print_name(weight->name, 0);
    if (info->status != WK_WEIGHT_MISSING) {
        fputs(": the file has ", stdout);
        print_name(info->dtype_name, 0);
        fputs(shape_label(info->shape).text, stdout);
    }
    if (info->status == WK_WEIGHT_MISSING || info->status == WK_WEIGHT_MISSHAPEN)
        printf("%s the model asks for %s", info->status == WK_WEIGHT_MISSING ? ":" : ",",
               shape_label(info->wanted_shape).text);
    putchar('\n');
}

static void print_text(const report *self) {
    const listing *all = &self->weights;
    wk_model_kind model_kind = wk_model_kind_of(self->model);
    printf("%s, %" PRId64 " parameters", wk_model_type(self->model), all->parameters);
    if (self->tokens) printf(", a context of %" PRId64 " tokens", wk_model_context_length(self->model));
    putchar('\n');
    for (size_t kind = 0; kind < COUNT_OF(findings); kind++)
        for (const listed_weight *each = all->items; each < all->items + all->count; each++)
            if (each->info.status == findings[kind].status) print_finding(findings[kind].name, each);
    if (self->tokens) printf("memory needed for %" PRId64 " tokens", self->tokens);
    else fputs("memory needed for one image", stdout);
    printf(" in %s: %s\n", wk_dtype_name(self->dtype), bytes_label(total_bytes(self)).text);
    printf("  %9s  weights, mapped from the file\n", bytes_label(self->mapped_bytes).text);
    if (self->converted_bytes) printf("  %9s  weights, converted\n", bytes_label(self->converted_bytes).text);
    if (model_kind == WK_MODEL_LANGUAGE) printf("  %9s  cache\n", bytes_label(self->cache_bytes).text);
    printf("  %9s  working space\n", bytes_label(self->working_bytes).text);
    if (!self->faults) puts("ok");
}

static void print_json(const report *self) {
    const listing *all = &self->weights;
    json_begin_object(NULL);
    json_bool("ok", !self->faults);
    json_string("model_type", wk_model_type(self->model));
    json_string("dtype", wk_dtype_name(self->dtype));
    json_integer("parameters", all->parameters);
    json_integer("context_length", wk_model_context_length(self->model));
    for (size_t kind = 0; kind < COUNT_OF(findings); kind++) {
        json_begin_array(findings[kind].name);
        for (const listed_weight *each = all->items; each < all->items + all->count; each++) {
            wk_weight_status status = each->info.status;
            if (status != findings[kind].status) continue;
            json_begin_object(NULL);
            json_string("name", each->name);
            if (status != WK_WEIGHT_MISSING) json_string("dtype", each->info.dtype_name);
            if (status != WK_WEIGHT_MISSING) json_shape("shape", each->info.shape);
            if (status == WK_WEIGHT_MISSING || status == WK_WEIGHT_MISSHAPEN)
                json_shape("expected_shape", each->info.wanted_shape);
            json_end_object();
        }
        json_end_array();
    }
    json_begin_object("memory");
    json_integer("tokens", self->tokens);
    json_integer("weights_bytes", (int64_t)self->mapped_bytes);
    json_integer("converted_bytes", (int64_t)self->converted_bytes);
    json_integer("cache_bytes", (int64_t)self->cache_bytes);
    json_integer("working_bytes", (int64_t)self->working_bytes);
    json_integer("total_bytes", (int64_t)total_bytes(self));
    json_end_object();
    json_end_object();
}

static wk_error *examine(report *self, const char *name, placement where) {
    wk_error *error = wk_error_of(self->model = audit_model(name, where));
    if (error) return error;
    wk_weights *weights = wk_model_weights(self->model);
    wk_device *meta = wk_weights_device(weights);
    int64_t context = wk_model_context_length(self->model);
    if (!self->tokens || !context) self->tokens = context < 512 ? context : 512;
    self->dtype = wk_weights_dtype(weights);
    error = (wk_model_kind_of(self->model) == WK_MODEL_LANGUAGE ? measure_memory : measure_encoder_memory)(self, meta);
    if (!error) error = list_weights(weights, &self->weights);
    return error ? error : tally_weights(self, weights);
}

int verb_check(int count, char **arguments) {
    report self = {0};
    const char *name = NULL;
    placement where = {0};
    bool json = false;
    const option options[] = {
        {"--tokens", "N", "give the memory for a sequence this long (default: 512)", .integer = &self.tokens,
         .least = 1, .most = 1 << 24},
        {"--device", "NAME", "check in this device's preferred dtype (default: cpu)", .text = &where.device},
        DTYPE_OPTION(&where.dtype),
        QUANTIZE_OPTION(&where),
        ADAPTER_OPTION(&where),
        JSON_OPTION(&json),
    };
    const syntax check = {"check", "MODEL",
                          "Runs a model without reading its data, and reports missing, misshapen and unused weights\n"
                          "and the memory needed. The status is 1 if the model cannot run.\n" MODEL_HELP,
                          options, COUNT_OF(options)};
    int status;
    if (!parse_arguments(&check, count, arguments, &name, &status)) return status;
    wk_error *error = examine(&self, name, where);
    if (error) {
        free(self.weights.items);
        return report_failure(error);
    }
    if (json) print_json(&self);
    else print_text(&self);
    if (self.example)
        complain("the weights do not fit the model: %zu missing, misshapen or unsupported, such as %s", self.faults,
                 self.example->name);
    free(self.weights.items);
    return self.faults ? STATUS_FAILED : STATUS_OK;
}
