/* The pre-tokenizers, as three kinds of stage. */
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/byte_level.h"
#include "text/unicode.h"

/* ---- Loading ---- */

static pre_tokenizer_stage *add_split(pre_tokenizer *self, split_behavior behavior) {
    self->stages[self->count] = (pre_tokenizer_stage){STAGE_SPLIT, behavior};
    return &self->stages[self->count++];
}

static void add_regex_split(pre_tokenizer *self, loading *load, const char *source, split_behavior behavior) {
    if (!load->failure)
        loading_adopt(load,
                      pattern_compile(&add_split(self, behavior)->delimiter, span_of(source), PATTERN_LINEAR_REGEX));
}

static void add_marking(pre_tokenizer *self, uint32_t mark, prepend_scheme prepend) {
    self->stages[self->count++] = (pre_tokenizer_stage){STAGE_MARK_SPACES, .mark = mark, .prepend = prepend};
    self->needs_origins |= prepend == PREPEND_FIRST;
}

static split_behavior field_behavior(loading *load, const json *step) {
    static const char *const names[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};
    return (split_behavior)field_choice(load, step, "behavior", names, SPLIT_ISOLATED);
}

prepend_scheme field_prepend_scheme(loading *load, const json *metaspace) {
    static const char *const names[] = {"always", "first", "never", NULL};
    bool older_spelling = field_flag(load, metaspace, "add_prefix_space", true);
    return (prepend_scheme)field_choice(load, metaspace, "prepend_scheme", names,
                                        older_spelling ? PREPEND_ALWAYS : PREPEND_NEVER);
}

/* All of ASCII's signs count, such as $ and +. So does U+166D, which was punctuation in Unicode 8. */
static bool is_punctuation(uint32_t code) {
    if (code < 0x80) return code > ' ' && code < 0x7F && (code | 0x20) - 'a' >= 26 && code - '0' >= 10;
    return code == 0x166D || unicode_class(code) == CLASS_PUNCTUATION;
}

static void load_split(pre_tokenizer *self, loading *load, const json *step) {
    field_required(load, step, "behavior", JSON_STRING);
    pre_tokenizer_stage *stage = add_split(self, field_behavior(load, step));
    stage->invert = field_flag(load, step, "invert", false);
    field_pattern(load, step, &stage->delimiter);
}

static void load_byte_level(pre_tokenizer *self, loading *load, const json *step) {
    /* GPT-2's words, which the format implies and no file spells out. */
    static const char words[] = "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
    if (json_is_true(field_required(load, step, "add_prefix_space", JSON_BOOL))) add_marking(self, ' ', PREPEND_ALWAYS);
    if (field_flag(load, step, "use_regex", true)) add_regex_split(self, load, words, SPLIT_ISOLATED);
    self->stages[self->count++].kind = STAGE_BYTE_LEVEL;
}

static void load_step(pre_tokenizer *self, loading *load, const json *step) {
    if (step_is(step, "Split")) {
        load_split(self, load, step);
    } else if (step_is(step, "ByteLevel")) {
        load_byte_level(self, load, step);
    } else if (step_is(step, "Digits")) {
        bool individual = field_flag(load, step, "individual_digits", false);
        add_regex_split(self, load, "\\p{N}", individual ? SPLIT_ISOLATED : SPLIT_CONTIGUOUS);
    } else if (step_is(step, "Metaspace")) {
        uint32_t mark = field_character(load, step, "replacement");
        add_marking(self, mark, field_prepend_scheme(load, step));
        if (field_flag(load, step, "split", true)) add_split(self, SPLIT_MERGED_WITH_NEXT)->mark = mark;
    } else if (step_is(step, "Punctuation")) {
        add_split(self, field_behavior(load, step))->is_delimiter = is_punctuation;
    } else if (step_is(step, "WhitespaceSplit") || step_is(step, "Whitespace") || step_is(step, "BertPreTokenizer")) {
        add_split(self, SPLIT_REMOVED)->is_delimiter = unicode_is_space;
        if (step_is(step, "Whitespace")) add_split(self, SPLIT_CONTIGUOUS)->is_delimiter = unicode_is_word;
        if (step_is(step, "BertPreTokenizer")) add_split(self, SPLIT_ISOLATED)->is_delimiter = is_punctuation;
    } else {
        step_refuse(load, step,
                    "Sequence, BertPreTokenizer, ByteLevel, Digits, Metaspace, Punctuation, Split, Whitespace, "
                    "WhitespaceSplit");
    }
}

void pre_tokenizer_load(pre_tokenizer *self, loading *load, const json *root) {
    step_list steps = field_steps(load, root, "pre_tokenizer", "pretokenizers");
    for (size_t i = 0; i < steps.count; i++) load_step(self, load, steps.at[i]);
}

void pre_tokenizer_free(pre_tokenizer *self) {
    for (size_t i = 0; i < self->count; i++) pattern_free(self->stages[i].delimiter);
}

/* ---- Running. The recursion is one call deep for each stage. ---- */

static void *run_from(word_splitter *self, size_t stage, traced text);

/* A split reads its text as segments, each a match or the gap before one, and gathers them into pieces. */
typedef struct {
    word_splitter *splitter;
    size_t stage;
    traced text;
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
    traced piece = traced_part(self->text, self->start, self->end);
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

static void *add_match(gathering *self, size_t start, size_t end) {
    void *failure = start > self->end ? add_segment(self, start, false) : NULL;
    return failure ? failure : add_segment(self, end, true);
}

static void *run_split(word_splitter *self, size_t stage, traced whole) {
    const pre_tokenizer_stage *split = &self->steps->stages[stage];
    gathering piece = {.splitter = self, .stage = stage, .text = whole};
    span text = whole.text;
    void *failure = NULL;
    if (split->delimiter) {
        pattern_search *search = &self->searches[stage];
        pattern_search_begin(search, split->delimiter, text);
        while (!failure && pattern_search_next(search)) failure = add_match(&piece, search->start, search->end);
        if (!failure) failure = search->failure;
    } else {
        for (size_t start = 0, end = 0; !failure && start < text.length; start = end) {
            uint32_t code = utf8_next(text, &end);
            if (split->is_delimiter ? split->is_delimiter(code) : code == split->mark)
                failure = add_match(&piece, start, end);
        }
    }
    if (!failure && piece.end < text.length) failure = add_segment(&piece, text.length, false);
    return failure ? failure : hand_on(&piece);
}

static void mark_spaces(const pre_tokenizer_stage *stage, rewriting *out, traced from) {
    size_t end = 0, copied = 0;
    uint32_t first = utf8_next(from.text, &end);
    origin start = origin_of(from, 0, end);
    bool prepends = stage->prepend == PREPEND_ALWAYS || (stage->prepend == PREPEND_FIRST && start.start == 0);
    if (prepends && first != ' ' && first != stage->mark) rewrite_character(out, stage->mark, start);
    for (size_t at = 0; at < from.text.length; at++) {
        if (from.text.data[at] != ' ') continue;
        rewrite_copy(out, traced_part(from, copied, at));
        copied = at + 1;
        rewrite_character(out, stage->mark, origin_of(from, at, copied));
    }
    rewrite_copy(out, traced_part(from, copied, from.text.length));
}

static void spell_bytes(rewriting *out, traced from) {
    if (!from.origins) byte_level_encode(&out->text, from.text);
    for (size_t at = 0; from.origins && at < from.text.length; at++) {
        byte_level_encode(&out->text, span_part(from.text, at, at + 1));
        rewrite_trace(out, from.origins[at]);
    }
}

static void *run_from(word_splitter *self, size_t stage, traced text) {
    if (!text.text.length) return NULL;
    if (stage == self->steps->count) return self->take_word(self->context, text);
    const pre_tokenizer_stage *step = &self->steps->stages[stage];
    if (step->kind == STAGE_SPLIT) return run_split(self, stage, text);
    rewriting *out = &self->rewritten[stage];
    rewrite_begin(out, text, self->room[stage]);
    if (step->kind == STAGE_BYTE_LEVEL) spell_bytes(out, text);
    else mark_spaces(step, out, text);
    void *failure = rewrite_end(out, &text, "pre_tokenizer");
    if (failure) return failure;
    self->room[stage] -= text.text.length;
    return run_from(self, stage + 1, text);
}

void word_splitter_allow(word_splitter *self, size_t bytes) {
    for (size_t i = 0; i < self->steps->count; i++) self->room[i] = bytes;
}

void *word_splitter_run(word_splitter *self, traced text) { return run_from(self, 0, text); }

void word_splitter_free(word_splitter *self) {
    for (size_t i = 0; i < self->steps->count; i++) {
        pattern_search_free(&self->searches[i]);
        rewriting_free(&self->rewritten[i]);
    }
}
