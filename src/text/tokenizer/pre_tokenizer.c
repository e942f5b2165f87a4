/* Split, Digits and ByteLevel, as three kinds of stage. */
#include "text/tokenizer/pre_tokenizer.h"
#include "base/memory.h"
#include "text/tokenizer/byte_level.h"

/* ---- Loading ---- */

static void add_split(pre_tokenizer *self, loading *load, span source, bool literal, split_behavior behavior,
                      bool invert) {
    pre_tokenizer_stage *stage = &self->stages[self->count++];
    *stage = (pre_tokenizer_stage){STAGE_SPLIT, behavior, invert, NULL};
    if (!load->failure) loading_adopt(load, pattern_compile(&stage->delimiter, source, literal));
}

static void load_split(pre_tokenizer *self, loading *load, const json *step) {
    static const char *const behaviors[] = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                            "Contiguous"};
    span name = span_of_json(field_required(load, step, "behavior", JSON_STRING));
    size_t behavior = 0;
    while (behavior < COUNT_OF(behaviors) && !span_is(name, behaviors[behavior])) behavior++;
    if (behavior == COUNT_OF(behaviors))
        loading_refuse(load, WK_ERROR_FORMAT, "the behavior \"%.*s\" is not supported", SHOWN(name));
    const json *written = field_required(load, step, "pattern", JSON_OBJECT);
    bool literal = json_get(written, "String");
    span source = span_of_json(field_required(load, written, literal ? "String" : "Regex", JSON_STRING));
    add_split(self, load, source, literal, (split_behavior)behavior, field_flag(load, step, "invert", false));
}

static void load_digits(pre_tokenizer *self, loading *load, const json *step) {
    bool individual = field_flag(load, step, "individual_digits", false);
    add_split(self, load, span_of("\\p{N}"), false, individual ? SPLIT_ISOLATED : SPLIT_CONTIGUOUS, false);
}

static void load_byte_level(pre_tokenizer *self, loading *load, const json *step) {
    /* GPT-2's words, which the format implies and no file spells out. */
    static const char words[] = "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
    if (json_is_true(field_required(load, step, "add_prefix_space", JSON_BOOL)))
        self->stages[self->count++].kind = STAGE_PREFIX_SPACE;
    if (field_flag(load, step, "use_regex", true)) add_split(self, load, span_of(words), false, SPLIT_ISOLATED, false);
    self->stages[self->count++].kind = STAGE_BYTE_LEVEL;
}

void pre_tokenizer_load(pre_tokenizer *self, loading *load, const json *root) {
    step_list steps = field_steps(load, root, "pre_tokenizer", "pretokenizers");
    for (size_t i = 0; i < steps.count; i++) {
        const json *step = steps.at[i];
        if (step_is(step, "Split")) load_split(self, load, step);
        else if (step_is(step, "Digits")) load_digits(self, load, step);
        else if (step_is(step, "ByteLevel")) load_byte_level(self, load, step);
        else step_refuse(load, step, "Sequence, ByteLevel, Digits, Split");
    }
}

void pre_tokenizer_free(pre_tokenizer *self) {
    for (size_t i = 0; i < self->count; i++) pattern_free(self->stages[i].delimiter);
}

/* ---- Running. The recursion is one call deep for each stage. ---- */

static void *run_from(word_splitter *self, size_t stage, span text);

/* A split reads its text as segments, each a match or the gap before one, and gathers them into pieces. */
typedef struct {
    word_splitter *splitter;
    size_t stage;
    span text;
    size_t start, end; /* of the piece being gathered */
    bool after_match;  /* whether its last segment was one */
} gathering;

static bool joins(split_behavior behavior, bool after_match, bool is_match) {
    switch (behavior) {
    case SPLIT_MERGED_WITH_PREVIOUS: return is_match && !after_match;
    case SPLIT_MERGED_WITH_NEXT: return after_match && !is_match;
    case SPLIT_CONTIGUOUS: return is_match == after_match;
    default: return false;
    }
}

static void *hand_on(gathering *self) {
    span piece = span_part(self->text, self->start, self->end);
    self->start = self->end;
    return run_from(self->splitter, self->stage + 1, piece);
}

static void *add_segment(gathering *self, size_t end, bool matched) {
    const pre_tokenizer_stage *stage = &self->splitter->steps->stages[self->stage];
    bool is_match = matched != stage->invert;
    void *failure = joins(stage->behavior, self->after_match, is_match) ? NULL : hand_on(self);
    self->end = end;
    self->after_match = is_match;
    if (is_match && stage->behavior == SPLIT_REMOVED) self->start = end;
    return failure;
}

static void *run_split(word_splitter *self, size_t stage, span text) {
    gathering piece = {.splitter = self, .stage = stage, .text = text};
    pattern_search *search = &self->searches[stage];
    void *failure = NULL;
    pattern_search_begin(search, self->steps->stages[stage].delimiter, text);
    while (!failure && pattern_search_next(search)) {
        if (search->start > piece.end) failure = add_segment(&piece, search->start, false);
        if (!failure) failure = add_segment(&piece, search->end, true);
    }
    if (!failure) failure = search->failure;
    if (!failure && piece.end < text.length) failure = add_segment(&piece, text.length, false);
    return failure ? failure : hand_on(&piece);
}

static void *run_from(word_splitter *self, size_t stage, span text) {
    if (!text.length) return NULL;
    if (stage == self->steps->count) return self->take_word(self->context, text);
    if (self->steps->stages[stage].kind == STAGE_SPLIT) return run_split(self, stage, text);
    buffer *out = &self->rewritten[stage];
    buffer_truncate(out, 0);
    if (self->steps->stages[stage].kind == STAGE_BYTE_LEVEL) {
        byte_level_encode(out, text);
    } else {
        if (text.data[0] != ' ') buffer_append_byte(out, ' ');
        buffer_append_span(out, text);
    }
    return out->failed ? fail_out_of_memory() : run_from(self, stage + 1, span_of_buffer(out));
}

void *word_splitter_run(word_splitter *self, span text) { return run_from(self, 0, text); }

void word_splitter_free(word_splitter *self) {
    for (size_t i = 0; i < self->steps->count; i++) {
        pattern_search_free(&self->searches[i]);
        buffer_free(&self->rewritten[i]);
    }
}
