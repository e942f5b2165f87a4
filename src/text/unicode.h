/* What Unicode says about characters: white space, words, case and normal forms. The tables are utf8proc's, so without
 * WICK_HAVE_TEXT only white space is known beyond ASCII. */
#pragma once
#include "text/utf8.h"

#ifdef WICK_HAVE_TEXT
enum { UNICODE_HAS_TABLES = 1 };
#else
enum { UNICODE_HAS_TABLES = 0 };
#endif

/* The property White_Space. */
bool unicode_is_space(uint32_t code);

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

/* Appends the text in this normal form, in time n log n however many marks follow each other. */
void unicode_append_normalized(buffer *out, span text, normal_form form);
