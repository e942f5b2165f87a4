/* TemplateProcessing. ByteLevel, as a post-processor, changes only offsets. */
#include "text/tokenizer/post_processor.h"

static void load_piece(id_list *ids, loading *load, const json *piece, const json *special_tokens) {
    const json *sequence = json_get(piece, "Sequence");
    if (sequence) {
        if (!json_equals(json_get(sequence, "id"), "A"))
            loading_refuse(load, WK_ERROR_FORMAT, "a Sequence in \"single\" must have the id \"A\"");
        id_list_add(ids, TEMPLATE_TEXT);
        return;
    }
    const json *special = field_required(load, piece, "SpecialToken", JSON_OBJECT);
    span name = span_of_json(field_required(load, special, "id", JSON_STRING));
    const json *token = json_get(special_tokens, name.data);
    if (!token) loading_refuse(load, WK_ERROR_FORMAT, "\"special_tokens\" lacks \"%.*s\"", SHOWN(name));
    for (const json *id = json_first(field_required(load, token, "ids", JSON_ARRAY)); id; id = json_next(id))
        id_list_add(ids, field_id(load, id, name));
}

static void load_template(id_list *ids, loading *load, const json *step) {
    const json *special_tokens = field_optional(load, step, "special_tokens", JSON_OBJECT);
    const json *single = field_required(load, step, "single", JSON_ARRAY);
    for (const json *piece = json_first(single); piece && !load->failure; piece = json_next(piece)) {
        load_piece(ids, load, piece, special_tokens);
        if (ids->count > MAX_TEMPLATE_IDS || json_count(single) > MAX_TEMPLATE_IDS)
            loading_refuse(load, WK_ERROR_LIMIT, "the template has more than %d tokens", MAX_TEMPLATE_IDS);
    }
}

void post_processor_load(post_processor *self, loading *load, const json *root) {
    step_list steps = field_steps(load, root, "post_processor", "processors");
    bool has_template = false;
    for (size_t i = 0; i < steps.count; i++) {
        if (step_is(steps.at[i], "TemplateProcessing")) {
            if (has_template) loading_refuse(load, WK_ERROR_FORMAT, "a second TemplateProcessing is not supported");
            load_template(&self->single, load, steps.at[i]);
            has_template = true;
        } else if (!step_is(steps.at[i], "ByteLevel")) {
            step_refuse(load, steps.at[i], "Sequence, ByteLevel, TemplateProcessing");
        }
    }
    if (!has_template) id_list_add(&self->single, TEMPLATE_TEXT);
    loading_allocated(load, !self->single.failed);
}

void post_processor_free(post_processor *self) { memory_free(self->single.at); }

size_t post_processor_run(const post_processor *self, const id_list *text, bool add_special_tokens, int64_t *out) {
    size_t total = 0;
    for (size_t i = 0; i < self->single.count; i++) {
        bool is_text = self->single.at[i] == TEMPLATE_TEXT;
        const int32_t *ids = is_text ? text->at : &self->single.at[i];
        size_t count = is_text ? text->count : add_special_tokens;
        for (size_t j = 0; out && j < count; j++) out[total + j] = ids[j];
        total += count;
    }
    return total;
}
