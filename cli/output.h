/* What the command prints for people, and its exit status. */
#pragma once
#include <stdio.h>
#include <wick/wick.h>

enum { STATUS_OK = 0, STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_INTERRUPTED = 130 };

/* Writes text that came from a model or a file, with control characters and bytes that are not UTF-8 as \x1b. With
 * `keep_layout`, newlines and tabs stay. Returns the number of characters written. */
int write_escaped(FILE *stream, const char *text, size_t length, bool keep_layout);

/* A name on standard output: escaped, then padded to `width` characters. */
void print_name(const char *name, int width);

/* One line on standard error, "wick: ...", escaped. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints the message of a failed handle, and returns the status that it calls for. */
int report_failure(const void *failed);

/* Sends standard output on its way. False once nobody can read it, so that the verb can stop. */
bool flush_output(void);

/* The exit status, given the verb's: a failure to write changes it, but a reader that has gone away does not. */
int finish_output(int status);

typedef struct {
    char text[WK_MAX_RANK * 22 + 4];
} label;

label bytes_label(uint64_t bytes); /* "269.0 MB" */
label shape_label(wk_dims shape);  /* "[576, 1536]"; "?" for WK_ALL_DIMS */
