/* Text to token ids and back, as a Hugging Face tokenizer.json describes it. docs/text.md lists the supported steps.
 * Text is UTF-8. A tokenizer never changes, so threads may share one; a stream belongs to one thread at a time. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** The tokenizer in `path`: a tokenizer.json, a GGUF file, or a model's folder, which holds a tokenizer.json, a
 * vocab.txt, or a vocab.json with a merges.txt. Refuses, by name, a step or an option that changes the result and that
 * wick lacks. In a build without PCRE2 and utf8proc it refuses every file. */
WK_API wk_tokenizer *wk_tokenizer_open(const char *path);

/** wk_tokenizer_open for the `length` bytes of a tokenizer.json in memory, which need not outlive the call. */
WK_API wk_tokenizer *wk_tokenizer_parse(const char *text, size_t length);

/** One more than the largest id, added tokens included; 0 for a failed or NULL tokenizer. */
WK_API int64_t wk_tokenizer_vocab_size(const wk_tokenizer *tokenizer);

/** The id of the token that tokenizer.json spells this way, such as "<|im_end|>"; -1 if there is none, or if the
 * tokenizer failed or is NULL. */
WK_API int64_t wk_tokenizer_token_to_id(const wk_tokenizer *tokenizer, const char *token);

/** The token as tokenizer.json spells it, which is not the text that it decodes to. Refuses an id with no token. */
WK_API wk_text *wk_tokenizer_id_to_token(const wk_tokenizer *tokenizer, int64_t id);

/** The options of wk_tokenizer_encode. */
typedef struct {
    size_t size;
    /* If not 0, adds what the post-processor puts around a text, such as a first token. Set it to 0 for the output of
     * a chat template, which already has those. */
    int32_t add_special_tokens;
    /* If not 0, a special token written in the text is encoded as plain text: for input that you do not trust. */
    int32_t split_special_tokens;
} wk_encode_options;
/* clang-format off */
#define WK_ENCODE_DEFAULTS {sizeof(wk_encode_options), 1, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_ENCODE_DEFAULTS. */
WK_API void wk_encode_options_init(wk_encode_options *options, size_t size);

/** The ids of `length` bytes of text, as an i64 tensor of one axis on the CPU. As in transformers, a special token
 * written in the text becomes that token, also in a message that wk_chat_template_render has put there. Refuses text
 * that is not UTF-8, with the offset of the first bad byte. */
WK_API wk_tensor *wk_tokenizer_encode(const wk_tokenizer *tokenizer, const char *text, size_t length,
                                      const wk_encode_options *options);

/** Which text of a pair loses tokens when a row is too long. */
typedef enum {
    WK_TRUNCATION_LONGEST_FIRST = 0,
    WK_TRUNCATION_ONLY_FIRST = 1,
    WK_TRUNCATION_ONLY_SECOND = 2,
} wk_truncation;

/** What a token's offsets in its text count. */
typedef enum { WK_OFFSETS_NONE = 0, WK_OFFSETS_BYTES = 1, WK_OFFSETS_CHARACTERS = 2 } wk_offsets;

/** The options of wk_tokenizer_encode_batch. As in transformers, they alone decide: the "truncation" and the length of
 * "padding" that a tokenizer.json was saved with do not count. */
typedef struct {
    size_t size;
    int32_t add_special_tokens, split_special_tokens; /* as in wk_encode_options */
    int64_t max_length;                               /* of a row, special tokens included; 0 for no limit */
    wk_truncation truncation;
    int32_t truncate_left;      /* if not 0, a text loses its start and not its end */
    int64_t min_length;         /* rows are padded to the longest, or to this if it is more */
    int64_t pad_to_multiple_of; /* and then to a multiple of this, unless it is 0 */
    int64_t pad_id;             /* -1 for the tokenizer's own */
    int32_t pad_left;
    wk_offsets offsets;
} wk_encode_batch_options;
/* clang-format off */
#define WK_ENCODE_BATCH_DEFAULTS \
    {sizeof(wk_encode_batch_options), 1, 0, 0, WK_TRUNCATION_LONGEST_FIRST, 0, 0, 0, -1, 0, WK_OFFSETS_NONE}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_ENCODE_BATCH_DEFAULTS. */
WK_API void wk_encode_batch_options_init(wk_encode_batch_options *options, size_t size);

/** One row of a batch: a text, and the second of a pair or NULL. */
typedef struct {
    const char *text, *pair;
} wk_text_pair;

/** Encodes `count` rows, cuts them and pads them to one length. The list holds i64 tensors on the CPU: the ids, the
 * type ids and the mask (1 for a token, 0 for padding), each (count, length); then, if asked for, the offsets, (count,
 * length, 2): where each token starts and ends in its own text, and 0 and 0 for one that is not from a text. Refuses a
 * row that cannot be cut to `max_length`, and padding when there is no id to pad with. */
WK_API wk_list *wk_tokenizer_encode_batch(const wk_tokenizer *tokenizer, const wk_text_pair *rows, size_t count,
                                          const wk_encode_batch_options *options);

/** The text of `ids`, an integer tensor of one axis or none. Bytes that are not UTF-8 become U+FFFD. An id past the
 * vocabulary gives no text, since many models have more outputs than tokens; a negative one is refused. */
WK_API wk_text *wk_tokenizer_decode(const wk_tokenizer *tokenizer, const wk_tensor *ids, bool skip_special_tokens);

/** A stream that decodes ids that arrive one at a time. The pieces that it gives, joined, equal wk_tokenizer_decode of
 * all the ids. It keeps the tokenizer alive. */
WK_API wk_decode_stream *wk_decode_stream_new(const wk_tokenizer *tokenizer, bool skip_special_tokens);

/** The text that one more id completes: whole characters, and empty while a character, or a run of byte tokens such as
 * <0xE2>, is still unfinished. If the call fails, the stream is as it was. */
WK_API wk_text *wk_decode_stream_push(wk_decode_stream *stream, int64_t id);

/** The text still held back (U+FFFD for an unfinished character; usually nothing). The stream then starts afresh. */
WK_API wk_text *wk_decode_stream_finish(wk_decode_stream *stream);

WK_END_DECLARATIONS
