/* The records of a JSON data file, one at a time and each with its line: JSON Lines, records that are spread over
 * several lines, or an array of them. */
#pragma once
#include "io/json.h"

/* Start from records_begin. The text is what wk_text_read gives, and must outlive the reader. */
typedef struct {
    const char *at, *line_start, *path, *op;
    size_t line;
    bool in_array;
    size_t number, record_line; /* of the latest record, from 1 */
} record_reader;

/* Whether the text starts as records do, and prose does not. */
bool records_recognize(const char *text);

record_reader records_begin(const char *text, const char *path, const char *op);

/* Parses the next record; after the last, `record` has no root. Returns NULL or a failure that names the line. */
void *records_next(record_reader *self, json_document *record);

/* The failure `cause`, told with the place of the latest record. */
void *records_blame(const record_reader *self, const void *cause);
