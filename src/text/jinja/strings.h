/* Python's operations on strings, which the lexer, the filters and the methods share. */
#pragma once
#include "text/jinja/draft.h"
#include "text/unicode.h"

#define NOT_FOUND SIZE_MAX

/* str.isspace */
bool string_is_space(uint32_t code);

/* str.strip and its kin, for white space. */
static inline span string_strip(span text, string_side side) { return unicode_strip(text, side, string_is_space); }

/* The same for these characters. */
span string_strip_characters(engine *e, span text, span characters, string_side side);

/* The byte offset of the first occurrence from `start` on, or of the last that ends by `end`; or NOT_FOUND. */
size_t string_find(engine *e, span text, span wanted, size_t start);
size_t string_find_last(engine *e, span text, span wanted, size_t end);

/* Cuts the first line off `*rest`, as str.splitlines does, and returns it without its ending. */
span string_next_line(span *rest);

/* str.replace; a negative count means all. */
span string_replace(engine *e, span text, span old, span with, int64_t count);

typedef enum {
    CASE_LOWER,
    CASE_UPPER,
    CASE_CAPITALIZE,
    CASE_TITLE,       /* str.title: a word starts after anything that has no case */
    CASE_JINJA_TITLE, /* the filter: a word starts after a space, a hyphen or an opening bracket */
} letter_case;

span string_change_case(engine *e, span text, letter_case wanted);

/* False after a failure, if the text is not ASCII and this build has no Unicode tables for `purpose`. */
bool string_needs_tables(engine *e, span text, const char *purpose);
