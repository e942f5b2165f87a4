/* The normalizers, each as one or more stages. What a stage inserts has the origin of the character that caused it. */
#include "text/tokenizer/normalizer.h"

/* ---- Stages that treat some characters one by one ---- */

static bool is_ascii(traced text, size_t at) { return (unsigned char)text.text.data[at] < 0x80; }

static bool is_unclean(uint32_t code) {
    if (code < 0x80) return code < ' ' || code == 0x7F;
    return code == 0xFFFD || unicode_is_space(code) || unicode_class(code) == CLASS_CONTROL;
}

/* The blocks of ideographs that BERT knew. */
static bool is_chinese(uint32_t code) {
    static const uint32_t blocks[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
                                         {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
    for (size_t i = 0; i < COUNT_OF(blocks) && code >= blocks[i][0]; i++)
        if (code <= blocks[i][1]) return true;
    return false;
}

/* `tokenizers` has BERT's classes from Unicode 8, and these three have changed theirs since. */
static bool is_accent(uint32_t code) {
    if (code == 0x1734 || code == 0x1885 || code == 0x1886) return code == 0x1734;
    return code >= 0x80 && unicode_class(code) == CLASS_NONSPACING_MARK;
}

static bool is_mark(uint32_t code) {
    character_class found = unicode_class(code);
    return found == CLASS_NONSPACING_MARK || found == CLASS_OTHER_MARK;
}

static bool may_be_capital(uint32_t code) { return code >= 0x80 || (code >= 'A' && code <= 'Z'); }

/* Moves `*end` past the next character that the stage changes, and copies those before it. False if there is none. */
static bool next_change(const normalizer_stage *self, rewriting *out, traced from, size_t *end, traced *character) {
    size_t copied = *end, start = *end;
    while (start < from.text.length && !self->changes(utf8_next(from.text, end))) start = *end;
    if (start > copied) rewrite_copy(out, traced_part(from, copied, start));
    *character = traced_part(from, start, *end);
    return start < from.text.length;
}

static void *drop(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    (void)scratch;
    traced character;
    for (size_t at = 0; next_change(self, out, from, &at, &character);) continue;
    return NULL;
}

static void *clean(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    (void)scratch;
    traced character;
    for (size_t at = 0; next_change(self, out, from, &at, &character);) {
        uint32_t code = utf8_next(character.text, &(size_t){0});
        if (code == '\t' || code == '\n' || code == '\r' || (code >= 0xA0 && unicode_is_space(code)))
            rewrite_character(out, ' ', origin_of(character, 0, 1));
    }
    return NULL;
}

static void *set_apart(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    (void)scratch;
    traced character;
    for (size_t at = 0; next_change(self, out, from, &at, &character);) {
        rewrite_character(out, ' ', origin_of(character, 0, 1));
        rewrite_copy(out, character);
        rewrite_character(out, ' ', origin_of(character, 0, 1));
    }
    return NULL;
}

static void *lower(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    (void)scratch;
    traced character;
    for (size_t at = 0; next_change(self, out, from, &at, &character);) {
        unicode_append_lowercase(&out->text, character.text);
        rewrite_trace(out, origin_of(character, 0, 1));
    }
    return NULL;
}

/* ---- Stages that look at more ---- */

static void *normalize(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    for (size_t at = 0, length = from.text.length; at < length && rewrite_has_room(out);) {
        size_t start = at;
        while (at < length && is_ascii(from, at) && (at + 1 == length || is_ascii(from, at + 1))) at++;
        rewrite_copy(out, traced_part(from, start, at));
        if (at == length) break;
        size_t next = at;
        if (!unicode_normalize_piece(&scratch->piece, from.text, &at, self->form)) return fail_out_of_memory();
        for (const struct normal_character *each = scratch->piece.at; each < scratch->piece.at + scratch->piece.count;
             each++) {
            size_t source = each->replaces || !next ? next : next - 1;
            rewrite_character(out, (uint32_t)each->code, origin_of(from, source, source + 1));
            for (uint32_t i = 0; i < each->replaces; i++) utf8_next(from.text, &next);
        }
    }
    return NULL;
}

static void *strip(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    (void)scratch;
    span kept = unicode_strip(from.text, self->side, unicode_is_space);
    size_t start = (size_t)(kept.data - from.text.data);
    rewrite_copy(out, traced_part(from, start, start + kept.length));
    return NULL;
}

static void *prepend(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    (void)scratch;
    rewrite_span(out, self->content, origin_of(from, 0, 1));
    rewrite_copy(out, from);
    return NULL;
}

static void *replace(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    pattern_search *search = &scratch->search;
    size_t copied = 0;
    for (pattern_search_begin(search, self->wanted, from.text); rewrite_has_room(out) && pattern_search_next(search);
         copied = search->end) {
        rewrite_copy(out, traced_part(from, copied, search->start));
        origin source = search->end ? origin_of(from, search->end - 1, search->end) : origin_of(from, 0, 1);
        if (!search->end) source.end = source.start;
        rewrite_span(out, self->content, source);
    }
    rewrite_copy(out, traced_part(from, copied, from.text.length));
    return search->failure;
}

static void *map(const normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from) {
    (void)scratch;
    character_map_run(&self->map, out, from);
    return NULL;
}

void *normalizer_run(const normalizer *self, normalizer_scratch *scratch, traced *text) {
    size_t limit = growth_limit(text->text.length);
    for (size_t i = 0; i < self->count && text->text.length; i++) {
        rewriting *out = &scratch->turns[i % 2];
        rewrite_begin(out, *text, limit);
        void *failure = self->stages[i].run(&self->stages[i], scratch, out, *text);
        if (failure || (failure = rewrite_end(out, text, "normalizer"))) return failure;
    }
    return NULL;
}

void normalizer_scratch_free(normalizer_scratch *scratch) {
    rewriting_free(&scratch->turns[0]);
    rewriting_free(&scratch->turns[1]);
    memory_free(scratch->piece.at);
    pattern_search_free(&scratch->search);
}

/* ---- Loading ---- */

static normalizer_stage *add(normalizer *self, normalizer_stage stage) {
    self->stages[self->count] = stage;
    return &self->stages[self->count++];
}

static void load_bert(normalizer *self, loading *load, const json *step) {
    bool lowercase = field_flag(load, step, "lowercase", true);
    if (field_flag(load, step, "clean_text", true)) add(self, (normalizer_stage){clean, is_unclean});
    if (field_flag(load, step, "handle_chinese_chars", true)) add(self, (normalizer_stage){set_apart, is_chinese});
    if (field_flag(load, step, "strip_accents", lowercase)) {
        add(self, (normalizer_stage){normalize, .form = FORM_NFD});
        add(self, (normalizer_stage){drop, is_accent});
    }
    if (lowercase) add(self, (normalizer_stage){lower, may_be_capital});
}

static string_side field_side(loading *load, const json *step) {
    bool left = field_flag(load, step, "strip_left", false), right = field_flag(load, step, "strip_right", false);
    return (string_side)((left ? SIDE_LEFT : 0) | (right ? SIDE_RIGHT : 0));
}

static void load_step(normalizer *self, loading *load, const json *step) {
    static const char *const forms[] = {"NFC", "NFD", "NFKC", "NFKD"};
    normal_form form = FORM_NFC;
    while (form < FORM_NFKD && !step_is(step, forms[form])) form++;
    if (step_is(step, forms[form])) add(self, (normalizer_stage){normalize, .form = form});
    else if (step_is(step, "BertNormalizer")) load_bert(self, load, step);
    else if (step_is(step, "Lowercase")) add(self, (normalizer_stage){lower, may_be_capital});
    else if (step_is(step, "StripAccents")) add(self, (normalizer_stage){drop, is_mark});
    else if (step_is(step, "Strip")) add(self, (normalizer_stage){strip, .side = field_side(load, step)});
    else if (step_is(step, "Prepend"))
        add(self, (normalizer_stage){prepend, .content = field_text(load, step, "prepend")});
    else if (step_is(step, "Replace"))
        field_pattern(load, step,
                      &add(self, (normalizer_stage){replace, .content = field_text(load, step, "content")})->wanted);
    else if (step_is(step, "Precompiled")) character_map_load(&add(self, (normalizer_stage){map})->map, load, step);
    else
        step_refuse(load, step,
                    "Sequence, BertNormalizer, Lowercase, NFC, NFD, NFKC, NFKD, Precompiled, Prepend, Replace, Strip, "
                    "StripAccents");
}

void normalizer_load(normalizer *self, loading *load, const json *root) {
    step_list steps = field_steps(load, root, "normalizer", "normalizers");
    for (size_t i = 0; i < steps.count; i++) load_step(self, load, steps.at[i]);
}

void normalizer_free(normalizer *self) {
    for (normalizer_stage *stage = self->stages; stage < self->stages + self->count; stage++) {
        pattern_free(stage->wanted);
        span_free(stage->content);
        buffer_free(&stage->map.bytes);
    }
}
