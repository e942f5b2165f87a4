/* Decoders: the steps that turn the spellings of tokens back into text. Each hands tokens to the next as they come. */
#pragma once
#include "text/tokenizer/fields.h"

typedef struct {
    enum {
        DECODE_SPACED, /* the file has no decoder: tokens as they are spelled, with spaces between */
        DECODE_WORD_PIECE,
        DECODE_METASPACE,
        DECODE_REPLACE,
        DECODE_STRIP,
        DECODE_STRIP_JOINED, /* after Fuse or ByteLevel, when all tokens are parts of one */
        DECODE_BYTE_LEVEL,
        DECODE_BYTE_FALLBACK,
    } kind;
    span text;       /* WordPiece's prefix, or what Replace puts in; owned */
    pattern *wanted; /* what it takes out */
    uint32_t mark;   /* Metaspace's space, or what Strip removes */
    int32_t start, stop;
    bool cleans_up, strips_first;
} decoder_stage;

typedef struct {
    decoder_stage stages[MAX_STEPS];
    size_t count;
} decoder_steps;

void decoder_load(decoder_steps *self, loading *load, const json *root);
void decoder_free(decoder_steps *self);

/* How far one text has come. Start from {0}, and free `bytes`. */
typedef struct {
    buffer bytes; /* what the one stage that reads bytes holds back, from `bytes_start` on */
    size_t bytes_start;
    struct decoder_progress {
        bool started;           /* a token has passed */
        bool keeping;           /* Strip is past the text's start */
        int32_t stripped, held; /* by Strip, at the start and at the end */
    } stages[MAX_STEPS];
} decoder_state;

/* One call's work on a state. */
typedef struct {
    const decoder_steps *steps;
    decoder_state *state, before;
    buffer text, rewritten[MAX_STEPS];
    pattern_search searches[MAX_STEPS];
    size_t limit; /* of what Replace may make of the present token */
    void *failure;
} decoder_run;

void decoder_run_begin(decoder_run *self, const decoder_steps *steps, decoder_state *state);
void decoder_run_add(decoder_run *self, span token);

/* The text that the tokens have completed. After the `last`, nothing is held back and the state starts afresh. After a
 * failure, the state is as it was. */
wk_text *decoder_run_end(decoder_run *self, bool last);
