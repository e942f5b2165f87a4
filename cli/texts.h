/* The texts that `wick embed` and `wick classify` are given, and the options for running them. */
#pragma once
#include "arguments.h"

typedef struct {
    inputs given;
    const char *file;
    wk_encoder_options options;

    const char **items; /* those given, then the file's lines */
    size_t count;
    char *lines;
} text_request;

/* clang-format off */
#define TEXT_OPTIONS(request) \
    {"--file", "FILE", "also each line of this file that is not blank; - is standard input", .text = &(request)->file}, \
    {"--max-length", "N", "cut each text to this many tokens (default: the model's)", \
     .integer = &(request)->options.max_length, .least = 1, .most = 1 << 24}
/* clang-format on */

/* Fills `items` and `count`. False, after a complaint, if the file cannot be read or there is no text. */
bool gather_texts(text_request *self);

void free_texts(text_request *self);

/* A progress function that counts on standard error, if that is a terminal, and clears its line at the end. */
bool show_count(uint64_t done, uint64_t total, void *user);

/* The elements as f32, to be freed; or NULL, after a complaint, if the tensor failed or one of them is not finite. */
float *read_result(const wk_tensor *result);
