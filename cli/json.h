/* Writing one JSON object, on one line, to standard output. `key` is NULL for the object itself and in an array. */
#pragma once
#include <wick/wick.h>

void json_begin_object(const char *key);
void json_end_object(void);
void json_begin_array(const char *key);
void json_end_array(void);

/* Any bytes give valid JSON: those that are not UTF-8 become U+FFFD. */
void json_bytes(const char *key, const char *bytes, size_t length);
void json_string(const char *key, const char *text);
void json_bool(const char *key, bool value);
void json_integer(const char *key, int64_t value);
void json_integers(const char *key, const int64_t *values, size_t count);
void json_number(const char *key, double value);                      /* null unless it is finite */
void json_floats(const char *key, const float *values, size_t count); /* with all their digits */
void json_shape(const char *key, wk_dims shape);                      /* null for WK_ALL_DIMS */

/* A whole document from wk_config_to_text, made as strict and as safe as the rest: NaN and Infinity become null. */
void json_document(const wk_text *text);
