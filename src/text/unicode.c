/* Character properties, case and normal forms, over utf8proc. */
#include "text/unicode.h"
#include "base/memory.h"
#include <stdlib.h>

static bool within(uint32_t code, uint32_t first, uint32_t last) { return code >= first && code <= last; }

bool unicode_is_space(uint32_t code) {
    return within(code, '\t', '\r') || code == ' ' || code == 0x85 || code == 0xA0 || code == 0x1680 ||
           within(code, 0x2000, 0x200A) || code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F ||
           code == 0x3000;
}

#ifdef WICK_HAVE_TEXT
#include <utf8proc.h>

bool unicode_is_word(uint32_t code) {
    utf8proc_category_t category = utf8proc_category((int32_t)code);
    /* Letters, marks, Nd and Nl are neighbours in utf8proc's enum. */
    if (within(category, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC) return true;
    /* The joiners, and the circled and squared letters: symbols that count as alphabetic. */
    return within(code, 0x200C, 0x200D) || within(code, 0x24B6, 0x24E9) || within(code, 0x1F130, 0x1F149) ||
           within(code, 0x1F150, 0x1F169) || within(code, 0x1F170, 0x1F189);
}

bool unicode_is_printable(uint32_t code) {
    return code == ' ' || within(utf8proc_category((int32_t)code), UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

void unicode_append_lowercase(buffer *out, span text) {
    for (size_t at = 0; at < text.length;) {
        uint32_t code = utf8_next(text, &at);
        utf8_append(out, (uint32_t)utf8proc_tolower((int32_t)code));
        if (code == 0x130) utf8_append(out, 0x307); /* the only letter that lowers to two: İ keeps its dot */
    }
}

/* utf8proc has only the mappings of one character to one. The others are of letters that fold to several. */
void unicode_append_uppercase(buffer *out, uint32_t code, bool title) {
    enum { IOTA = 0x3B9, IOTA_SUBSCRIPT = 0x345 };
    int32_t letter = (int32_t)code, folded[4];
    utf8proc_ssize_t count = utf8proc_decompose_char(letter, folded, COUNT_OF(folded), UTF8PROC_CASEFOLD, NULL);
    int32_t simple = title ? utf8proc_totitle(letter) : utf8proc_toupper(letter);
    if (count == 1 || utf8proc_category(letter) == UTF8PROC_CATEGORY_LU ||
        (title && utf8proc_category(simple) == UTF8PROC_CATEGORY_LT)) {
        utf8_append(out, (uint32_t)simple);
        return;
    }
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        bool raised = !title || i == 0 || !unicode_is_cased((uint32_t)folded[0]);
        utf8_append(out, (uint32_t)(raised              ? utf8proc_toupper(folded[i])
                                    : folded[i] == IOTA ? IOTA_SUBSCRIPT
                                                        : folded[i]));
    }
}

bool unicode_is_cased(uint32_t code) {
    int32_t letter = (int32_t)code;
    return within(utf8proc_category(letter), UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT) ||
           utf8proc_tolower(letter) != letter || utf8proc_toupper(letter) != letter;
}

bool unicode_is_case_ignorable(uint32_t code) {
    utf8proc_category_t category = utf8proc_category((int32_t)code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_LM || category == UTF8PROC_CATEGORY_SK || code == '\'' || code == '.' ||
           code == ':' || code == 0xB7 || within(code, 0x2018, 0x2019);
}

typedef struct {
    int32_t *codes;
    size_t count, capacity;
} code_points;

static bool decompose(code_points *into, span text, utf8proc_option_t options) {
    enum { LONGEST_DECOMPOSITION = 18 }; /* U+FDFA */
    into->count = 0;
    for (size_t at = 0; at < text.length;) {
        if (!memory_reserve(&into->codes, &into->capacity, into->count + LONGEST_DECOMPOSITION, sizeof(int32_t)))
            return false;
        into->count += (size_t)utf8proc_decompose_char((int32_t)utf8_next(text, &at), into->codes + into->count,
                                                       LONGEST_DECOMPOSITION, options, NULL);
    }
    return true;
}

static uint64_t combining_class(int32_t code) { return (uint64_t)utf8proc_get_property(code)->combining_class; }

static int compare_keys(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* A stable sort by combining class. utf8proc's own is a bubble sort, which takes minutes on a megabyte of marks. */
static bool sort_marks(int32_t *marks, size_t count) {
    enum { CODE_BITS = 21 };
    uint64_t *keys = memory_zeroed(count, sizeof *keys);
    if (!keys) return false;
    for (size_t i = 0; i < count; i++)
        keys[i] = combining_class(marks[i]) << 56 | (uint64_t)i << CODE_BITS | (uint64_t)marks[i];
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) marks[i] = (int32_t)(keys[i] & ((1u << CODE_BITS) - 1));
    memory_free(keys);
    return true;
}

static bool order_marks(code_points *text) {
    for (size_t start = 0, end; start < text->count; start = end + 1) {
        for (end = start; end < text->count && combining_class(text->codes[end]);) end++;
        if (end - start > 1 && !sort_marks(text->codes + start, end - start)) return false;
    }
    return true;
}

/* Where the piece from `start` ends, such that nothing composes across its end. */
static size_t piece_end(span text, size_t start) {
    size_t end = start;
    utf8_next(text, &end);
    for (size_t next = end; end < text.length; end = next) {
        uint32_t code = utf8_next(text, &next);
        /* U+11A7 composes with nothing, but utf8proc 2.8 lets a Hangul syllable swallow it. */
        if (code < 0x80 || code == 0x11A7) break;
    }
    return end;
}

void unicode_append_normalized(buffer *out, span text, normal_form form) {
    bool compose = form == FORM_NFC || form == FORM_NFKC, compatible = form == FORM_NFKC || form == FORM_NFKD;
    utf8proc_option_t options =
        UTF8PROC_STABLE | (compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (compatible ? UTF8PROC_COMPAT : 0);
    code_points piece = {0};
    for (size_t start = 0, end; start < text.length && !out->failed; start = end) {
        end = piece_end(text, start);
        if (end - start == 1) {
            buffer_append_byte(out, text.data[start]);
        } else if (decompose(&piece, span_part(text, start, end), options) && order_marks(&piece)) {
            utf8proc_ssize_t count = utf8proc_normalize_utf32(piece.codes, (utf8proc_ssize_t)piece.count, options);
            for (utf8proc_ssize_t i = 0; i < count; i++) utf8_append(out, (uint32_t)piece.codes[i]);
        } else {
            out->failed = true;
        }
    }
    memory_free(piece.codes);
}

#else /* Right for ASCII. Callers ask UNICODE_HAS_TABLES before they pass anything else. */

bool unicode_is_word(uint32_t code) { return within(code | 0x20, 'a', 'z') || within(code, '0', '9') || code == '_'; }

bool unicode_is_printable(uint32_t code) { return within(code, ' ', '~'); }

void unicode_append_lowercase(buffer *out, span text) {
    for (size_t at = 0; at < text.length; at++)
        buffer_append_byte(out, (char)(text.data[at] | (within(text.data[at], 'A', 'Z') ? 0x20 : 0)));
}

void unicode_append_uppercase(buffer *out, uint32_t code, bool title) {
    (void)title;
    utf8_append(out, within(code, 'a', 'z') ? code - 0x20 : code);
}

bool unicode_is_cased(uint32_t code) { return within(code | 0x20, 'a', 'z'); }

bool unicode_is_case_ignorable(uint32_t code) { return code && strchr("'.:^`", (int)code); }

void unicode_append_normalized(buffer *out, span text, normal_form form) {
    (void)form;
    buffer_append_span(out, text);
}
#endif
