/* The decoders. The recursion is one call deep for each stage. */
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/growth.h"
#include "text/tokenizer/pre_tokenizer.h"
#include <ctype.h>
#include <stdlib.h>

/* ---- Loading ---- */

static void load_stage(decoder_stage *stage, loading *load, const json *step, bool joined) {
    if (step_is(step, "WordPiece")) {
        stage->kind = DECODE_WORD_PIECE;
        stage->text = field_text(load, step, "prefix");
        stage->cleans_up = field_flag(load, step, "cleanup", true);
    } else if (step_is(step, "Metaspace")) {
        stage->kind = DECODE_METASPACE;
        stage->mark = field_character(load, step, "replacement");
        stage->strips_first = field_prepend_scheme(load, step) != PREPEND_NEVER;
    } else if (step_is(step, "Replace")) {
        stage->kind = DECODE_REPLACE;
        stage->text = field_text(load, step, "content");
        field_pattern(load, step, &stage->wanted);
    } else if (step_is(step, "Strip")) {
        stage->kind = joined ? DECODE_STRIP_JOINED : DECODE_STRIP;
        stage->mark = field_character(load, step, "content");
        stage->start = field_count(load, step, "start", 0);
        stage->stop = field_count(load, step, "stop", 0);
    } else if (step_is(step, "ByteLevel") || step_is(step, "ByteFallback")) {
        stage->kind = step_is(step, "ByteLevel") ? DECODE_BYTE_LEVEL : DECODE_BYTE_FALLBACK;
    } else {
        step_refuse(load, step, "Sequence, ByteFallback, ByteLevel, Fuse, Metaspace, Replace, Strip, WordPiece");
    }
}

void decoder_load(decoder_steps *self, loading *load, const json *root) {
    step_list steps = field_steps(load, root, "decoder", "decoders");
    if (!json_present(json_get(root, "decoder"))) self->stages[self->count++].kind = DECODE_SPACED;
    bool joined = false, has_bytes = false;
    for (size_t i = 0; i < steps.count; i++) {
        if (step_is(steps.at[i], "Fuse")) {
            joined = true;
            continue;
        }
        decoder_stage *stage = &self->stages[self->count++];
        load_stage(stage, load, steps.at[i], joined);
        bool reads_bytes = stage->kind == DECODE_BYTE_LEVEL || stage->kind == DECODE_BYTE_FALLBACK;
        if ((joined && stage->kind != DECODE_STRIP_JOINED) || (has_bytes && reads_bytes))
            loading_refuse(load, WK_ERROR_FORMAT, "%s is not supported after %s",
                           json_string(json_get(steps.at[i], "type")), joined ? "Fuse or ByteLevel" : "ByteFallback");
        has_bytes |= reads_bytes;
        joined |= stage->kind == DECODE_BYTE_LEVEL;
    }
}

void decoder_free(decoder_steps *self) {
    for (size_t i = 0; i < self->count; i++) {
        span_free(self->stages[i].text);
        pattern_free(self->stages[i].wanted);
    }
}

/* ---- Stages that rewrite one token ---- */

/* WordPiece's clean-up of English. Each replacement is shorter than what it replaces. */
static void clean_up(buffer *token) {
    static const char *const changes[][2] = {{" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
                                             {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
                                             {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        span old = span_of(changes[i][0]), better = span_of(changes[i][1]);
        size_t kept = 0;
        for (size_t at = 0; at < token->length;) {
            if (token->data[at] == ' ' && token->length - at >= old.length &&
                !memcmp(token->data + at, old.data, old.length)) {
                memcpy(token->data + kept, better.data, better.length);
                kept += better.length;
                at += old.length;
            } else {
                token->data[kept++] = token->data[at++];
            }
        }
        buffer_truncate(token, kept);
    }
}

static void join_word_piece(const decoder_stage *stage, buffer *out, span token, bool first) {
    span prefix = stage->text;
    bool continues = !first && token.length >= prefix.length && !memcmp(token.data, prefix.data, prefix.length);
    if (!first && !continues) buffer_append_byte(out, ' ');
    buffer_append_span(out, span_part(token, continues ? prefix.length : 0, token.length));
    if (stage->cleans_up) clean_up(out);
}

static void unmark_spaces(const decoder_stage *stage, buffer *out, span token, bool first) {
    for (size_t at = 0; at < token.length;) {
        uint32_t code = utf8_next(token, &at);
        if (code != stage->mark) utf8_append(out, code);
        else if (!first || !stage->strips_first) buffer_append_byte(out, ' ');
    }
}

static void replace(decoder_run *self, size_t index, buffer *out, span token) {
    const decoder_stage *stage = &self->steps->stages[index];
    pattern_search *search = &self->searches[index];
    size_t copied = 0;
    pattern_search_begin(search, stage->wanted, token);
    for (; token.length && out->length <= self->limit && pattern_search_next(search); copied = search->end) {
        buffer_append_span(out, span_part(token, copied, search->start));
        buffer_append_span(out, stage->text);
    }
    buffer_append_span(out, span_part(token, copied, token.length));
    self->failure = search->failure;
    if (!self->failure && out->length > self->limit) self->failure = fail_overgrown("tokenizer_decode", "decoder");
}

static span stripped(const decoder_stage *stage, span token) {
    size_t start = 0, end = token.length, at = start;
    for (int32_t i = 0; i < stage->start && at < end && utf8_next(token, &at) == stage->mark; i++) start = at;
    at = end;
    for (int32_t i = 0; i < stage->stop && at > start && utf8_previous(token, &at) == stage->mark; i++) end = at;
    return span_part(token, start, end);
}

/* ---- Stages that hold something back ---- */

static void run_from(decoder_run *self, size_t index, span token);

static void strip_joined(decoder_run *self, size_t index, buffer *out, span part) {
    const decoder_stage *stage = &self->steps->stages[index];
    struct decoder_progress *progress = &self->state->stages[index];
    for (size_t at = 0; at < part.length;) {
        uint32_t code = utf8_next(part, &at);
        if (code == stage->mark && !progress->keeping && progress->stripped < stage->start) {
            progress->stripped++;
            continue;
        }
        progress->keeping = true;
        if (code == stage->mark && progress->held < stage->stop) {
            progress->held++;
            continue;
        }
        for (; code != stage->mark && progress->held; progress->held--) utf8_append(out, stage->mark);
        utf8_append(out, code);
    }
}

static span held_bytes(const decoder_state *state) {
    return span_part(span_of_buffer(&state->bytes), state->bytes_start, state->bytes.length);
}

/* Appends the bytes held, with U+FFFD for each invalid sequence. Unless they are the `last`, it stops at a character
 * that is unfinished. */
static void release_characters(decoder_state *state, buffer *out, bool last) {
    span bytes = held_bytes(state);
    size_t copied = 0, at = 0;
    for (size_t length; at < bytes.length; at += length) {
        utf8_state found = utf8_examine(span_part(bytes, at, bytes.length), &length);
        if (found == UTF8_WHOLE) continue;
        if (found == UTF8_UNFINISHED && !last) break;
        buffer_append_span(out, span_part(bytes, copied, at));
        utf8_append(out, 0xFFFD);
        copied = at + length;
    }
    buffer_append_span(out, span_part(bytes, copied, at));
    state->bytes_start += at;
}

/* A run of byte tokens is one token if all of it is UTF-8, and otherwise one U+FFFD for each byte. */
static void release_run(decoder_run *self, size_t index) {
    span bytes = held_bytes(self->state);
    self->state->bytes_start += bytes.length;
    size_t outer_limit = self->limit;
    self->limit = growth_limit(bytes.length);
    if (bytes.length && utf8_is_valid(bytes)) run_from(self, index + 1, bytes);
    else
        for (size_t i = 0; i < bytes.length; i++) run_from(self, index + 1, span_of("\xEF\xBF\xBD"));
    self->limit = outer_limit;
}

static bool hold_byte_token(decoder_state *state, span token) {
    if (token.length != 6 || memcmp(token.data, "<0x", 3) != 0 || token.data[5] != '>') return false;
    const char digits[] = {token.data[3], token.data[4], '\0'};
    if (!isxdigit((unsigned char)digits[0]) || !isxdigit((unsigned char)digits[1])) return false;
    buffer_append_byte(&state->bytes, (char)strtol(digits, NULL, 16));
    return true;
}

/* ---- Running ---- */

static void run_from(decoder_run *self, size_t index, span token) {
    if (self->failure) return;
    if (index == self->steps->count) {
        buffer_append_span(&self->text, token);
        return;
    }
    const decoder_stage *stage = &self->steps->stages[index];
    bool first = !self->state->stages[index].started;
    self->state->stages[index].started = true;
    buffer *out = &self->rewritten[index];
    buffer_truncate(out, 0);
    switch (stage->kind) {
    case DECODE_SPACED:
        if (!first) buffer_append_byte(out, ' ');
        buffer_append_span(out, token);
        break;
    case DECODE_WORD_PIECE: join_word_piece(stage, out, token, first); break;
    case DECODE_METASPACE: unmark_spaces(stage, out, token, first); break;
    case DECODE_REPLACE: replace(self, index, out, token); break;
    case DECODE_STRIP: buffer_append_span(out, stripped(stage, token)); break;
    case DECODE_STRIP_JOINED: strip_joined(self, index, out, token); break;
    case DECODE_BYTE_LEVEL:
        byte_level_decode(&self->state->bytes, token);
        release_characters(self->state, out, false);
        break;
    case DECODE_BYTE_FALLBACK:
        if (hold_byte_token(self->state, token)) return;
        release_run(self, index);
        buffer_append_span(out, token);
        break;
    }
    run_from(self, index + 1, span_of_buffer(out));
}

void decoder_run_begin(decoder_run *self, const decoder_steps *steps, decoder_state *state) {
    *self = (decoder_run){steps, state, *state};
}

void decoder_run_add(decoder_run *self, span token) {
    self->limit = growth_limit(token.length);
    run_from(self, 0, token);
}

static void release_all(decoder_run *self, size_t index) {
    if (self->steps->stages[index].kind == DECODE_BYTE_FALLBACK) release_run(self, index);
    if (self->steps->stages[index].kind != DECODE_BYTE_LEVEL) return;
    buffer *out = &self->rewritten[index];
    buffer_truncate(out, 0);
    release_characters(self->state, out, true);
    run_from(self, index + 1, span_of_buffer(out));
}

/* A run only appends to the bytes, so cutting them undoes it. */
static void settle(decoder_state *state, const decoder_state *before, bool failed, bool last) {
    buffer bytes = state->bytes;
    bytes.failed = false;
    if (failed) {
        buffer_truncate(&bytes, before->bytes.length);
        *state = *before;
    } else if (state->bytes_start) {
        span held = held_bytes(state);
        memmove(bytes.data, held.data, held.length);
        buffer_truncate(&bytes, held.length);
        state->bytes_start = 0;
    }
    if (last && !failed) *state = (decoder_state){0};
    state->bytes = bytes;
}

wk_text *decoder_run_end(decoder_run *self, bool last) {
    for (size_t i = 0; i < self->steps->count; i++) {
        if (last) release_all(self, i);
        self->text.failed |= self->rewritten[i].failed || self->state->bytes.failed;
        buffer_free(&self->rewritten[i]);
        pattern_search_free(&self->searches[i]);
    }
    wk_text *result = self->failure ? self->failure : buffer_to_text(&self->text);
    buffer_free(&self->text);
    settle(self->state, &self->before, is_failure(result), last);
    return result;
}
