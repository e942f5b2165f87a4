/* Each post-processor, as two templates. ByteLevel changes only offsets. */
#include "text/tokenizer/post_processor.h"

static bool check_size(loading *load, size_t count) {
    if (count > MAX_TEMPLATE_IDS)
        loading_refuse(load, WK_ERROR_LIMIT, "the template has more than %d tokens", MAX_TEMPLATE_IDS);
    return !load->failure;
}

static void add_piece(token_template *self, loading *load, int32_t id, int32_t type_id) {
    if (check_size(load, self->count + 1) &&
        loading_allocated(load, memory_reserve(&self->at, &self->capacity, self->count + 1, sizeof *self->at)))
        self->at[self->count++] = (template_piece){id, type_id};
}

static void load_piece(token_template *self, loading *load, const json *piece, const json *special_tokens,
                       bool is_pair) {
    const json *sequence = json_get(piece, "Sequence");
    if (sequence) {
        bool is_second = is_pair && json_equals(json_get(sequence, "id"), "B");
        if (!is_second && !json_equals(json_get(sequence, "id"), "A"))
            loading_refuse(load, WK_ERROR_FORMAT, "a Sequence must have the id \"A\", or in \"pair\" \"B\"");
        add_piece(self, load, is_second ? SECOND_TEXT : FIRST_TEXT, field_count(load, sequence, "type_id", 0));
        return;
    }
    const json *special = field_required(load, piece, "SpecialToken", JSON_OBJECT);
    span name = span_of_json(field_required(load, special, "id", JSON_STRING));
    const json *token = json_get(special_tokens, name.data);
    if (!token) loading_refuse(load, WK_ERROR_FORMAT, "\"special_tokens\" lacks \"%.*s\"", SHOWN(name));
    int32_t type_id = field_count(load, special, "type_id", 0);
    for (const json *id = json_first(field_required(load, token, "ids", JSON_ARRAY)); id; id = json_next(id))
        add_piece(self, load, field_id(load, id, name), type_id);
}

static void load_template(token_template *self, loading *load, const json *step, bool is_pair) {
    const json *special_tokens = field_optional(load, step, "special_tokens", JSON_OBJECT);
    const json *pieces = field_required(load, step, is_pair ? "pair" : "single", JSON_ARRAY);
    check_size(load, json_count(pieces));
    for (const json *piece = json_first(pieces); piece && !load->failure; piece = json_next(piece))
        load_piece(self, load, piece, special_tokens, is_pair);
}

/* It is written as [token, id]. */
static int32_t field_token_id(loading *load, const json *step, const char *key) {
    return field_id(load, json_at(field_required(load, step, key, JSON_ARRAY), 1), span_of(key));
}

/* BERT's pair is cls A sep B sep, with B and its sep of type 1. RoBERTa's has two sep between, and one type. */
static void load_bert(post_processor *self, loading *load, const json *step, bool is_roberta) {
    int32_t cls = field_token_id(load, step, "cls"), sep = field_token_id(load, step, "sep");
    const int32_t first[] = {cls, FIRST_TEXT, sep};
    for (size_t i = 0; i < COUNT_OF(first); i++) {
        add_piece(&self->single, load, first[i], 0);
        add_piece(&self->pair, load, first[i], 0);
    }
    if (is_roberta) add_piece(&self->pair, load, sep, 0);
    add_piece(&self->pair, load, SECOND_TEXT, !is_roberta);
    add_piece(&self->pair, load, sep, !is_roberta);
}

void post_processor_load(post_processor *self, loading *load, const json *root) {
    step_list steps = field_steps(load, root, "post_processor", "processors");
    size_t templates = 0;
    for (size_t i = 0; i < steps.count; i++) {
        const json *step = steps.at[i];
        bool is_roberta = step_is(step, "RobertaProcessing"), is_byte_level = step_is(step, "ByteLevel");
        if ((is_roberta || is_byte_level) && field_flag(load, step, "trim_offsets", true)) {
            self->trims_offsets = true;
            self->keeps_first_space = field_flag(load, step, "add_prefix_space", true);
        }
        if (is_byte_level) continue;
        if (step_is(step, "TemplateProcessing")) {
            load_template(&self->single, load, step, false);
            load_template(&self->pair, load, step, true);
        } else if (is_roberta || step_is(step, "BertProcessing")) {
            load_bert(self, load, step, is_roberta);
        } else {
            step_refuse(load, step, "Sequence, BertProcessing, ByteLevel, RobertaProcessing, TemplateProcessing");
        }
        if (++templates > 1) loading_refuse(load, WK_ERROR_FORMAT, "a second step that adds tokens is not supported");
    }
    if (templates) return;
    add_piece(&self->single, load, FIRST_TEXT, 0);
    add_piece(&self->pair, load, FIRST_TEXT, 0);
    add_piece(&self->pair, load, SECOND_TEXT, 1);
}

void post_processor_free(post_processor *self) {
    memory_free(self->single.at);
    memory_free(self->pair.at);
}
