/* Generating text with a language model, one token for each call:
 *
 *     wk_generation *generation = wk_generate(model, tokenizer, prompt_ids, NULL);
 *     for (wk_token token; wk_generation_next(generation, &token);) fputs(token.text, stdout);
 *     wk_error *error = wk_generation_error(generation);
 *
 * A generation belongs to one thread at a time, except that any may cancel it. Many may share one model. */
#pragma once
#include <math.h>
#include <wick/chat.h>
#include <wick/model.h>
#include <wick/tokenizer.h>

WK_BEGIN_DECLARATIONS

/** The ids with which a chat model answers `count` messages: the template's prompt, opened for the assistant's turn,
 * and encoded with no further special tokens. Only the template writes special tokens: one that is spelled in a
 * message, a tool or a document is encoded as plain text. Choose the roles and any other variables yourself.
 * `variables` and the refusals are those of wk_chat_template_render. */
WK_API wk_tensor *wk_chat_prompt_ids(const wk_chat_template *chat_template, const wk_tokenizer *tokenizer,
                                     const wk_chat_message *messages, size_t count, const char *variables);

/** The options of wk_generate. The four sampling settings mean what they do in transformers, and apply in its order:
 * penalty, temperature, top-k, top-p. One that is left unset (NaN, WK_NONE) comes from the model's
 * generation_config.json, or else is off; the temperature is then 0 unless that file has do_sample. */
typedef struct {
    size_t size;
    int64_t max_tokens;        /* the most new tokens; WK_NONE for as many as the context holds */
    double temperature;        /* divides the logits; 0 always takes the likeliest token */
    int64_t top_k;             /* keeps the k likeliest tokens, and any that tie with the last; 0 is off */
    double top_p;              /* keeps the fewest likeliest tokens that add up to this probability; 1 is off */
    double repetition_penalty; /* above 1, lowers the logits of tokens in the prompt and the output; 1 is off */
    int64_t seed;              /* the same seed gives the same draws; a negative one uses wk_manual_seed's stream */
    const int64_t *stop_ids;   /* tokens that end the text, besides the model's own end-of-sequence tokens */
    size_t stop_count;
    /* NULL, or a cache that holds the start of this very prompt, so that only the rest is computed. Afterwards it holds
     * the prompt and the output, without the last token. */
    wk_cache *cache;
    int32_t prefill_chunk; /* the most prompt tokens in one step, which bounds memory and the wait for a cancellation */
    int32_t ignore_eos;    /* if not 0, the model's own end-of-sequence tokens do not end the text */
} wk_generation_options;
/* clang-format off */
#define WK_GENERATION_DEFAULTS \
    {sizeof(wk_generation_options), WK_NONE, NAN, WK_NONE, NAN, NAN, -1, NULL, 0, NULL, 512, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_GENERATION_DEFAULTS. */
WK_API void wk_generation_options_init(wk_generation_options *options, size_t size);

/** Prepares to continue `prompt_ids`, integers of one axis; the work is done in wk_generation_next. With a NULL
 * `tokenizer` the tokens have no text. Refuses an empty prompt, one longer than the model's context, an id
 * outside the vocabulary, and an option out of range. */
WK_API wk_generation *wk_generate(const wk_model *model, const wk_tokenizer *tokenizer, const wk_tensor *prompt_ids,
                                  const wk_generation_options *options);

/** One new token. */
typedef struct {
    int64_t id;
    /* The whole UTF-8 characters that this token completes, then a NUL; valid until the next wk_generation_next.
     * Special tokens and the token that stops the text add none of their own. */
    const char *text;
    size_t length; /* of the text, in bytes */
} wk_token;

/** Computes the next token into `*token` (unless that is NULL); the first call also runs the prompt. A token that stops
 * the text is given too. Returns false once there are no more, for whatever reason: then call wk_generation_error. */
WK_API bool wk_generation_next(wk_generation *generation, wk_token *token);

/** wk_generation_next for `count` generations at once, into `tokens` (NULL, or as many). Those of one model share its
 * step, so its weights are read once for them all. Each keeps its own prompt, options, cache and failure, and gets the
 * tokens that it would get alone; the list may differ from call to call. One that has ended, has failed, is NULL or
 * came earlier in the list gets a token with the id -1 and no text. Returns how many got a real one. */
WK_API size_t wk_generation_next_batch(wk_generation *const *generations, size_t count, wk_token *tokens);

/** The failure that ended the generation or kept it from starting, or NULL. One that is never asked for is logged. */
WK_API WK_MUST_USE wk_error *wk_generation_error(const wk_generation *generation);

/** Ends the generation before its next token or chunk of the prompt. Safe on any thread and in a signal handler, as
 * long as the handle is alive. */
WK_API void wk_generation_cancel(wk_generation *generation);

/** Why a generation ended. */
typedef enum {
    WK_FINISH_NONE = 0,       /* it has not */
    WK_FINISH_STOP = 1,       /* a stop token */
    WK_FINISH_MAX_TOKENS = 2, /* max_tokens was reached */
    WK_FINISH_CONTEXT = 3,    /* the model's context has no room for another step */
    WK_FINISH_CANCELLED = 4,
    WK_FINISH_ERROR = 5,
} wk_finish_reason;

/** Why the generation ended; it is known with the last token. A failed or NULL generation gives WK_FINISH_ERROR. */
WK_API wk_finish_reason wk_generation_finish_reason(const wk_generation *generation);

/** What a generation has done so far. The times count only what was spent on its tokens, and a shared step whole. */
typedef struct {
    int64_t prefill_tokens; /* prompt tokens that were computed; the first new token comes of these */
    double prefill_seconds;
    int64_t decode_tokens; /* new tokens after the first, each of which took one step of the model */
    double decode_seconds;
} wk_generation_timing;

/** The generation's timing. A failed or NULL generation gives zeros. */
WK_API wk_generation_timing wk_generation_timing_of(const wk_generation *generation);

WK_END_DECLARATIONS
