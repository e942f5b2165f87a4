/* SentencePiece's BPE has no list of merges: it joins the neighbours whose union is the token with the best score. So
 * every way to cut a token into two others is a merge, and the scores order them. */
#include "io/gguf_sentencepiece.h"
#include "base/memory.h"
#include "io/config.h"
#include "io/json.h"
#include <math.h>
#include <stdlib.h>

/* For a whole vocabulary: the sum of the squares of its tokens' lengths, and the text of its merges. */
enum { MOST_WORK = 1 << 28, MOST_MERGE_BYTES = 1 << 26, PUNCTUATION_BYTES = sizeof ",[\"\",\"\"]" - 1 };

typedef struct {
    span text;
    double score;
} piece;

typedef struct {
    const piece *whole;
    size_t cut;
} merge;

typedef struct {
    const gguf_translation *translation;
    piece *pieces;
    name_table by_text;
    merge *merges;
    size_t piece_count, merge_count, merge_capacity;
} deriving;

/* These give false, as do the functions below once they have called one. */
static bool lack_memory(const deriving *self) {
    self->translation->out->failed = true;
    return false;
}

static bool pass_limit(const deriving *self, const char *what, int most) {
    config_record(self->translation->settings,
                  fail(WK_ERROR_LIMIT, "config", "%s: " GGUF_TOKENIZER("tokens") " has %s more than %d bytes",
                       self->translation->file->path, what, most));
    return false;
}

/* Only normal tokens take part in merges. */
static bool gather_pieces(deriving *self, gguf_items tokens, gguf_items types, gguf_items scores) {
    if (!(self->pieces = memory_zeroed(tokens.count, sizeof *self->pieces))) return lack_memory(self);
    for (size_t id = 0, work = 0; id < tokens.count; id++) {
        piece each = {gguf_next_string(&tokens), gguf_next_real(&scores)};
        if (types.count && gguf_next_integer(&types) != TOKEN_NORMAL) continue;
        if (isnan(each.score)) {
            wk_config_refuse(self->translation->settings, GGUF_TOKENIZER("scores"), "one of them is not a number");
            return false;
        }
        if (each.text.length > LONGEST_PIECE) return pass_limit(self, "a token of", LONGEST_PIECE);
        if ((work += each.text.length * each.text.length) > MOST_WORK)
            return pass_limit(self, "such long tokens that finding the merges would compare", MOST_WORK);
        piece *kept = &self->pieces[self->piece_count++];
        *kept = each;
        if (!name_table_put(&self->by_text, each.text.data, each.text.length, kept)) return lack_memory(self);
    }
    return true;
}

static bool gather_merges(deriving *self) {
    size_t bytes = 0;
    for (const piece *each = self->pieces; each < self->pieces + self->piece_count; each++) {
        span text = each->text;
        for (size_t cut = 1; cut < text.length; cut++) {
            if (!name_table_get(&self->by_text, text.data, cut) ||
                !name_table_get(&self->by_text, text.data + cut, text.length - cut))
                continue;
            if ((bytes += text.length + PUNCTUATION_BYTES) > MOST_MERGE_BYTES)
                return pass_limit(self, "tokens whose merges would take", MOST_MERGE_BYTES);
            if (!memory_reserve(&self->merges, &self->merge_capacity, self->merge_count + 1, sizeof(merge)))
                return lack_memory(self);
            self->merges[self->merge_count++] = (merge){each, cut};
        }
    }
    return true;
}

/* Of equal scores, as runs of spaces have, SentencePiece takes the leftmost pair. That makes a token grow to the right,
 * and so does the longer left part first. */
static int compare_merges(const void *a, const void *b) {
    const merge *first = a, *second = b;
    if (first->whole->score != second->whole->score) return first->whole->score > second->whole->score ? -1 : 1;
    if (first->cut != second->cut) return first->cut > second->cut ? -1 : 1;
    return (first->whole > second->whole) - (first->whole < second->whole);
}

void translate_scores(const gguf_translation *translation, gguf_items tokens, gguf_items types) {
    buffer *out = translation->out;
    gguf_items scores;
    if (!gguf_items_of(gguf_find(translation->file->gguf, GGUF_TOKENIZER("scores")), &scores) ||
        (scores.type != GGUF_F32 && scores.type != GGUF_F64) || scores.count != tokens.count) {
        wk_config_refuse(translation->settings, GGUF_TOKENIZER("scores"), "it must hold one float for each token");
        return;
    }
    deriving self = {translation};
    if (!gather_pieces(&self, tokens, types, scores) || !gather_merges(&self)) self.merge_count = 0;
    if (self.merge_count) qsort(self.merges, self.merge_count, sizeof(merge), compare_merges);
    for (size_t i = 0; i < self.merge_count; i++) {
        span text = self.merges[i].whole->text;
        size_t cut = self.merges[i].cut;
        buffer_append_text(out, i ? ",[" : "[");
        json_write_string(out, text.data, cut);
        buffer_append_byte(out, ',');
        json_write_string(out, text.data + cut, text.length - cut);
        buffer_append_byte(out, ']');
    }
    memory_free(self.pieces);
    memory_free(self.merges);
    name_table_free(&self.by_text);
}
