/* A file of texts or conversations as a language model's examples. docs/finetuning.md describes the formats. */
#pragma once
#include <wick/chat.h>
#include <wick/data.h>
#include <wick/model.h>
#include <wick/tokenizer.h>

WK_BEGIN_DECLARATIONS

/** How a file holds its examples. */
typedef enum {
    WK_CORPUS_AUTO = 0, /* JSON if the file's name or its first characters say so, and otherwise text */
    WK_CORPUS_TEXT = 1, /* one long text, which is split into examples */
    WK_CORPUS_JSON = 2, /* JSON Lines or a JSON array of records: "text", "messages", or "prompt" and "completion" */
} wk_corpus_format;

/** The options of wk_corpus_open. */
typedef struct {
    size_t size;
    wk_corpus_format format;
    int64_t max_length; /* the most tokens in an example; the model's context, if that is less */
} wk_corpus_options;
/* clang-format off */
#define WK_CORPUS_DEFAULTS {sizeof(wk_corpus_options), WK_CORPUS_AUTO, 512}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_CORPUS_DEFAULTS. */
WK_API void wk_corpus_options_init(wk_corpus_options *options, size_t size);

/** Reads and encodes a whole file for `model`. A batch is the two arguments of wk_model_loss, ids and labels, padded on
 * the right. Of a conversation only the assistant's turns have labels; `chat_template` may be NULL, or failed, for a
 * file that holds none. A record longer than max_length is cut. Refuses a bad record, with its line, and a file that
 * has nothing to predict. */
WK_API wk_dataset *wk_corpus_open(const char *path, const wk_model *model, const wk_tokenizer *tokenizer,
                                  const wk_chat_template *chat_template, const wk_corpus_options *options);

/** What wk_corpus_open found: {"records": 0 for plain text, "examples", "tokens", "labels": the tokens that are
 * predicted, "max_length", "cut": the examples that were longer, "cut_tokens": what they lost, "skipped": those left
 * with nothing to predict}. Refuses any other dataset. */
WK_API wk_config *wk_corpus_summary(const wk_dataset *corpus);

WK_END_DECLARATIONS
