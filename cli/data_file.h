/* What `finetune` and `eval` share: the options that name their data, reading it, and failing as one of many ranks. */
#pragma once
#include "arguments.h"

typedef struct {
    const char *path, *format;
    wk_corpus_options options;
} data_request;

#define DATA_HELP                                                                                                      \
    "FILE is plain text, or JSON Lines or a JSON array of records with \"text\", with \"messages\" (the loss is on\n"  \
    "the assistant's turns), or with \"prompt\" and \"completion\"."

/* clang-format off */
#define DATA_OPTIONS(data) \
    {"--data", "FILE", "the texts or conversations (required)", .text = &(data)->path}, \
    {"--format", "KIND", "text or json (default: as the file's name and start suggest)", .text = &(data)->format}, \
    {"--max-length", "N", "the most tokens in an example (default: 512)", .integer = &(data)->options.max_length, \
     .least = 2, .most = INT32_MAX}
/* clang-format on */

/* Completes a request after parsing. False, after a complaint, for wrong usage. */
bool check_data_request(data_request *self);

/* Reads `path`, and unless `quiet` says on standard error what it holds and what was cut. */
wk_dataset *read_data(const data_request *self, const char *path, const wk_model *model, bool quiet);

/* The counts of wk_corpus_summary, as a member of the JSON object that is being written. */
void json_data_summary(const char *key, const wk_dataset *data);

/* report_failure for one that every rank has, so that its cause is told once. A `setting` that the library names is
 * shown as the verb's option. */
int report_shared_failure(const wk_cluster *cluster, const void *failed);
