/* From Oniguruma's dialect to PCRE2's. Much is spelled alike and means something else, so only what is known to agree
 * passes; the rest is rewritten or refused. */
#include "base/failure.h"
#include "base/memory.h"
#include "text/tokenizer/pattern.h"
#include <stdlib.h>

typedef struct {
    span source;
    size_t at;
    int class_depth; /* Oniguruma's classes nest; their union is written as one */
    buffer *out;
    const char *callout; /* or "" */
    size_t repeats;
} translation;

#define WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}"
#define LATIN1_NUMBERS "\\xB2\\xB3\\xB9\\xBC-\\xBE" /* words to Oniguruma, but only outside a class */

static const struct {
    char letter;
    const char *alone, *in_class; /* NULL: not supported there */
} escapes[] = {
    {'s', "\\p{White_Space}", "\\p{White_Space}"},
    {'S', "\\P{White_Space}", "\\P{White_Space}"},
    {'w', "[" WORD LATIN1_NUMBERS "]", WORD},
    {'W', "[^" WORD LATIN1_NUMBERS "]", NULL},
    {'h', "[0-9A-Fa-f]", "0-9A-Fa-f"},
    {'d', "\\d", "\\d"},
    {'D', "\\D", "\\D"},
    {'v', "\\x0B", "\\x0B"},
    {'t', "\\t", "\\t"},
    {'n', "\\n", "\\n"},
    {'r', "\\r", "\\r"},
    {'f', "\\f", "\\f"},
    {'A', "\\A", NULL},
    {'z', "\\z", NULL},
    {'Z', "\\Z", NULL},
};

static char peek(const translation *self, size_t ahead) {
    return self->at + ahead < self->source.length ? self->source.data[self->at + ahead] : '\0';
}

static bool looking_at(const translation *self, const char *text) {
    size_t length = strlen(text);
    return self->source.length - self->at >= length && !memcmp(self->source.data + self->at, text, length);
}

/* How far ahead the run of these characters ends that starts `ahead` from here. */
static size_t run_end(const translation *self, size_t ahead, const char *characters) {
    while (peek(self, ahead) && strchr(characters, peek(self, ahead))) ahead++;
    return ahead;
}

static bool replace(translation *self, size_t length, const char *text) {
    buffer_append_text(self->out, text);
    self->at += length;
    return true;
}

static bool copy(translation *self, size_t length) {
    buffer_append(self->out, self->source.data + self->at, length);
    self->at += length;
    return true;
}

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "ABCDEFabcdef"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

/* \p{Han} is the script in Oniguruma, and in PCRE2 also the punctuation that is used with it. */
static bool translate_property(translation *self) {
    static const char *const scripts[] = {"Han",      "Hiragana", "Katakana", "Hangul", "Latin",     "Greek",
                                          "Cyrillic", "Arabic",   "Hebrew",   "Thai",   "Devanagari"};
    size_t end = run_end(self, 3, LETTERS);
    if (peek(self, 2) != '{' || peek(self, end) != '}') return false;
    span name = span_part(self->source, self->at + 3, self->at + end);
    if (name.length <= 2 && strchr("CLMNPSZ", name.data[0])) return copy(self, end + 1);
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        if (span_is(name, scripts[i])) return copy(self, 3) && replace(self, 0, "sc:") && copy(self, name.length + 1);
    return false;
}

static bool translate_escape(translation *self) {
    char letter = peek(self, 1);
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (escapes[i].letter != letter) continue;
        const char *text = self->class_depth ? escapes[i].in_class : escapes[i].alone;
        return text && replace(self, 2, text);
    }
    if (letter == 'p' || letter == 'P') return translate_property(self);
    if (letter == 'u' && run_end(self, 2, HEX_DIGITS) >= 6)
        return replace(self, 2, "\\x{") && copy(self, 4) && replace(self, 0, "}");
    if (letter == 'x' && peek(self, 2) == '{') {
        size_t end = run_end(self, 3, HEX_DIGITS);
        return peek(self, end) == '}' && copy(self, end + 1);
    }
    /* From \x80 on, Oniguruma means a byte and PCRE2 a character. */
    if (letter == 'x') return run_end(self, 2, HEX_DIGITS) >= 4 && peek(self, 2) < '8' && copy(self, 4);
    return letter && !strchr(LETTERS DIGITS, letter) && copy(self, 2);
}

static bool translate_in_class(translation *self) {
    if (looking_at(self, "&&") || looking_at(self, "[:") || looking_at(self, "[^") || looking_at(self, "[]"))
        return false;
    char next = peek(self, 0);
    /* A dash next to an inner bracket would make a range once the bracket is gone. */
    if (next == '-' && (peek(self, 1) == ']' || peek(self, 1) == '[' || strchr("[]", self->source.data[self->at - 1])))
        return self->at > 1 && self->source.data[self->at - 2] == '\\' && peek(self, 1) != ']'
                   ? copy(self, 1)
                   : replace(self, 1, "\\-");
    if (next == '[') self->class_depth++;
    if (next == ']') self->class_depth--;
    if (next == '[' || (next == ']' && self->class_depth)) return replace(self, 1, "");
    return next == '^' || next == '.' || next == '=' || next == ':' ? replace(self, 0, "\\") && copy(self, 1)
                                                                    : copy(self, 1);
}

static bool open_group(translation *self, size_t length) {
    return copy(self, length) && replace(self, 0, self->callout);
}

/* A quantifier may have a sign after it that makes it lazy or possessive. */
static bool end_repetition(translation *self) {
    return copy(self, peek(self, 0) == '?' || peek(self, 0) == '+') && replace(self, 0, self->callout);
}

static bool translate_group(translation *self) {
    static const char *const openings[] = {"(?:", "(?i:", "(?-i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (looking_at(self, openings[i])) return open_group(self, strlen(openings[i]));
    /* Anywhere else, the two disagree on how far the flag reaches. */
    if (self->at == 0 && looking_at(self, "(?i)")) return copy(self, 4);
    return peek(self, 1) != '?' && peek(self, 1) != '*' && open_group(self, 1);
}

/* In Oniguruma x{1,3}+ repeats x{1,3}, and x{2}? makes x{2} optional: neither is PCRE2's meaning. */
static bool translate_interval(translation *self) {
    size_t first = run_end(self, 1, DIGITS);
    bool comma = peek(self, first) == ',';
    size_t end = comma ? run_end(self, first + 1, DIGITS) : first;
    if (peek(self, end) != '}' || end == 1u + comma) return replace(self, 1, "\\{");
    if (peek(self, end + 1) == '+' || (peek(self, end + 1) == '?' && !comma)) return false;
    if (first > 1) self->repeats += strtoul(self->source.data + self->at + 1, NULL, 10) & UINT16_MAX; /* PCRE2's most */
    return replace(self, 1, first == 1 ? "{0" : "{") && copy(self, end) && end_repetition(self);
}

static bool translate_next(translation *self) {
    char next = peek(self, 0);
    if (next == '\\') return translate_escape(self);
    if (self->class_depth) return translate_in_class(self);
    if (next == '(') return translate_group(self);
    if (next == '{') return translate_interval(self);
    if (next == '*' || next == '+' || next == '?') return copy(self, 1) && end_repetition(self);
    if (next != '[') return copy(self, 1);
    self->class_depth = 1;
    copy(self, peek(self, 1) == '^' ? 2 : 1);
    return peek(self, 0) != ']' || replace(self, 1, "\\]");
}

void *pattern_translate(buffer *out, span source, bool counted, size_t *repeats) {
    translation self = {.source = source, .out = out, .callout = counted ? "(?C)" : ""};
    while (self.at < source.length) {
        if (translate_next(&self)) continue;
        span rest = span_part(source, self.at, source.length);
        return fail(WK_ERROR_FORMAT, "tokenizer", "the construct at offset %zu of the pattern is not supported: %.*s",
                    self.at, SHOWN(rest));
    }
    *repeats += self.repeats;
    return out->failed ? fail_out_of_memory() : NULL;
}
