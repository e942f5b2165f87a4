/* A conversation with a chat model. It remembers the turns, computes only what is new in each, and drops the oldest
 * when the context is full:
 *
 *     wk_conversation *conversation = wk_conversation_new(model, tokenizer, chat_template, NULL);
 *     wk_generation *answer = wk_conversation_ask(conversation, "What is gravity?", NULL);
 *     for (wk_token token; wk_generation_next(answer, &token);) fputs(token.text, stdout);
 *
 * A conversation and its answers belong to one thread at a time. Many conversations may share one model. */
#pragma once
#include <wick/generation.h>

WK_BEGIN_DECLARATIONS

/** The options of wk_conversation_new. The strings are copied. */
typedef struct {
    size_t size;
    const char *system;    /* NULL, or the system message, which is never dropped */
    const char *variables; /* NULL, or a JSON object for the template, such as {"enable_thinking": false} */
    int64_t context;       /* the most tokens to hold, which bounds time and memory; WK_NONE for the model's context */
} wk_conversation_options;
/* clang-format off */
#define WK_CONVERSATION_DEFAULTS {sizeof(wk_conversation_options), NULL, NULL, WK_NONE}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_CONVERSATION_DEFAULTS. */
WK_API void wk_conversation_options_init(wk_conversation_options *options, size_t size);

/** A conversation with no turns yet, which keeps its three arguments alive. Refuses a NULL `chat_template`, a context
 * longer than the model's, and a system message or variables that the template refuses or that fill the context. */
WK_API wk_conversation *wk_conversation_new(const wk_model *model, const wk_tokenizer *tokenizer,
                                            const wk_chat_template *chat_template,
                                            const wk_conversation_options *options);

/** Adds the user's `message`, and gives the generation of the answer, as wk_generate does. The conversation keeps what
 * that has produced by the next call, which cancels it if it has not ended; a message that got no token is forgotten.
 * As in wk_chat_prompt_ids, a special token that is spelled in any message is plain text.
 *
 * The answer gets room for max_tokens or a quarter of the context, whichever is less. If that is lacking, the oldest
 * turns are dropped until the prompt takes half of the context at most, so that the next turns can use the cache again.
 * The latest one stays if it leaves that room.
 *
 * Refuses a message that fills the context by itself, one that the template refuses, and options with a cache. After a
 * failure the conversation has the turns that it had, and can go on. */
WK_API wk_generation *wk_conversation_ask(wk_conversation *conversation, const char *message,
                                          const wk_generation_options *options);

/** How many turns, each a message with its answer, the latest wk_conversation_ask dropped. A failed conversation gives
 * 0. */
WK_API int64_t wk_conversation_dropped(const wk_conversation *conversation);

/** The ids of the prompt of the latest answer: all that the model knew of the conversation. Refuses a conversation that
 * has had no answer. */
WK_API wk_tensor *wk_conversation_prompt_ids(const wk_conversation *conversation);

WK_END_DECLARATIONS
