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

span unicode_strip(span text, string_side side, bool (*strips)(uint32_t code)) {
    size_t start = 0, end = text.length;
    for (size_t at = 0; side & SIDE_LEFT && at < end && strips(utf8_next(text, &at));) start = at;
    for (size_t at = end; side & SIDE_RIGHT && at > start && strips(utf8_previous(text, &at));) end = at;
    return span_part(text, start, end);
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

character_class unicode_class(uint32_t code) {
    utf8proc_category_t category = utf8proc_category((int32_t)code);
    if (within(category, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO)) return CLASS_PUNCTUATION;
    if (within(category, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO)) return CLASS_CONTROL;
    if (within(category, UTF8PROC_CATEGORY_MC, UTF8PROC_CATEGORY_ME)) return CLASS_OTHER_MARK;
    return category == UTF8PROC_CATEGORY_MN ? CLASS_NONSPACING_MARK : CLASS_OTHER;
}

size_t unicode_cluster_end(span text, size_t start) {
    int32_t state = 0, code = (int32_t)utf8_next(text, &start);
    for (size_t next = start; start < text.length; start = next) {
        int32_t before = code;
        code = (int32_t)utf8_next(text, &next);
        if (utf8proc_grapheme_break_stateful(before, code, &state)) break;
    }
    return start;
}

typedef struct normal_character normal_character;

static bool decompose(normal_characters *into, uint32_t code, bool compatible) {
    int32_t parts[18]; /* as many as U+FDFA has */
    utf8proc_option_t options = UTF8PROC_STABLE | UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0);
    size_t count = (size_t)utf8proc_decompose_char((int32_t)code, parts, COUNT_OF(parts), options, NULL);
    if (!memory_reserve(&into->at, &into->capacity, into->count + count, sizeof *into->at)) return false;
    for (size_t i = 0; i < count; i++) into->at[into->count++] = (normal_character){parts[i], i == 0};
    return true;
}

static uint64_t combining_class(int32_t code) { return (uint64_t)utf8proc_get_property(code)->combining_class; }

static int compare_keys(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* A stable sort by combining class. utf8proc's own is a bubble sort, which takes minutes on a megabyte of marks. */
static bool sort_marks(normal_character *marks, size_t count) {
    enum { CODE_BITS = 21 };
    uint64_t *keys = memory_zeroed(count, sizeof *keys);
    if (!keys) return false;
    for (size_t i = 0; i < count; i++)
        keys[i] =
            combining_class(marks[i].code) << 56 | (i << 1 | marks[i].replaces) << CODE_BITS | (uint64_t)marks[i].code;
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        marks[i] = (normal_character){(int32_t)(keys[i] & ((1u << CODE_BITS) - 1)), keys[i] >> CODE_BITS & 1};
    memory_free(keys);
    return true;
}

static bool order_marks(normal_characters *text) {
    for (size_t start = 0, end; start < text->count; start = end + 1) {
        for (end = start; end < text->count && combining_class(text->at[end].code);) end++;
        if (end - start > 1 && !sort_marks(text->at + start, end - start)) return false;
    }
    return true;
}

static bool absorb(normal_character *starter, normal_character next) {
    int32_t pair[] = {starter->code, next.code};
    /* U+11A7 composes with nothing, but utf8proc 2.8 lets a Hangul syllable swallow it. */
    if (next.code == 0x11A7 || utf8proc_normalize_utf32(pair, 2, UTF8PROC_STABLE | UTF8PROC_COMPOSE) != 1) return false;
    *starter = (normal_character){pair[0], starter->replaces + next.replaces};
    return true;
}

/* A character may join the last starter unless one between them has its combining class or a higher one. */
static void compose(normal_characters *text) {
    normal_character *starter = NULL, *end = text->at;
    for (size_t i = 0; i < text->count; i++) {
        normal_character next = text->at[i];
        uint64_t rank = combining_class(next.code);
        if (starter && (starter == end - 1 || combining_class(end[-1].code) < rank) && absorb(starter, next)) continue;
        if (!rank) starter = end;
        *end++ = next;
    }
    text->count = (size_t)(end - text->at);
}

bool unicode_normalize_piece(normal_characters *out, span text, size_t *at, normal_form form) {
    out->count = 0;
    do {
        if (!decompose(out, utf8_next(text, at), form == FORM_NFKC || form == FORM_NFKD)) return false;
    } while (*at < text.length && (unsigned char)text.data[*at] >= 0x80);
    if (!order_marks(out)) return false;
    if (form == FORM_NFC || form == FORM_NFKC) compose(out);
    return true;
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

character_class unicode_class(uint32_t code) {
    if (code < ' ' || code == 0x7F) return CLASS_CONTROL;
    return strchr("!\"#%&'()*,-./:;?@[\\]_{}", (int)code) ? CLASS_PUNCTUATION : CLASS_OTHER;
}

size_t unicode_cluster_end(span text, size_t start) {
    return start + 1 + (text.length - start > 1 && !memcmp(text.data + start, "\r\n", 2));
}

bool unicode_normalize_piece(normal_characters *out, span text, size_t *at, normal_form form) {
    (void)form;
    if (!memory_reserve(&out->at, &out->capacity, 1, sizeof *out->at)) return false;
    out->at[0] = (struct normal_character){(int32_t)utf8_next(text, at), 1};
    out->count = 1;
    return true;
}
#endif
