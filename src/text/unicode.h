/* What Unicode says about characters: white space, words, case and normal forms. The tables are utf8proc's, so without
 * WICK_HAVE_TEXT only white space is known beyond ASCII. */
#pragma once
#include "base/utf8.h"

#ifdef WICK_HAVE_TEXT
enum { UNICODE_HAS_TABLES = 1 };
#else
enum { UNICODE_HAS_TABLES = 0 };
#endif

/* The property White_Space. */
bool unicode_is_space(uint32_t code);

typedef enum { SIDE_LEFT = 1, SIDE_RIGHT = 2, SIDE_BOTH = 3 } string_side;

/* The text without the characters at these ends for which `strips` holds. */
span unicode_strip(span text, string_side side, bool (*strips)(uint32_t code));

/* What \w means in UTS #18: alphabetic characters, marks, digits, connectors and joiners. */
bool unicode_is_word(uint32_t code);

/* Python's str.isprintable: neither a control, format, private or unassigned character, nor a separator but U+0020. */
bool unicode_is_printable(uint32_t code);

/* Appends the text in lower case, one character at a time: no rule looks at a neighbour. */
void unicode_append_lowercase(buffer *out, span text);

/* Appends a character in upper case, or with `title` as the first of a word; ß becomes SS or Ss. */
void unicode_append_uppercase(buffer *out, uint32_t code, bool title);

/* Whether a character has a case, and whether it is one (an accent, an apostrophe) that rules of case look past. */
bool unicode_is_cased(uint32_t code);
bool unicode_is_case_ignorable(uint32_t code);

typedef enum { FORM_NFC, FORM_NFD, FORM_NFKC, FORM_NFKD } normal_form;

/* The general categories that tokenizers ask about. */
typedef enum {
    CLASS_OTHER,
    CLASS_PUNCTUATION,
    CLASS_NONSPACING_MARK,
    CLASS_OTHER_MARK,
    CLASS_CONTROL, /* Cc, Cf and Co */
} character_class;

character_class unicode_class(uint32_t code);

/* Where the grapheme cluster that begins at `start` ends. */
size_t unicode_cluster_end(span text, size_t start);

/* Start from {0}, and free `at`. */
typedef struct {
    struct normal_character {
        int32_t code;
        uint32_t replaces; /* how many of the text's characters, in order; 0 for the later parts of one */
    } * at;
    size_t count, capacity;
} normal_characters;

/* Normalizes the text from `*at` to the next place across which nothing composes, and moves there. It takes time
 * n log n however many marks follow each other. False without memory. */
bool unicode_normalize_piece(normal_characters *out, span text, size_t *at, normal_form form);
