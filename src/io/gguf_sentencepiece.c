/* SentencePiece's BPE has no list of merges: it joins the neighbours whose union is the token with the best score. So
 * every way to cut a token into two others is a merge, and the scores order them. */
#include "io/gguf_sentencepiece.h"
#include "base/memory.h"
#include "io/json.h"
#include <math.h>
#include <stdlib.h>

typedef struct {
    gguf_string text;
    double score;
} piece;

typedef struct {
    const piece *whole;
    size_t cut;
} merge;

typedef struct {
    piece *pieces;
    name_table by_text;
    merge *merges;
    size_t piece_count, merge_count, merge_capacity;
} deriving;

/* Only normal tokens take part in merges. False without memory. */
static bool gather_pieces(deriving *self, const wk_config *settings, gguf_items tokens, gguf_items types,
                          gguf_items scores) {
    if (!(self->pieces = memory_zeroed(tokens.count, sizeof *self->pieces))) return false;
    for (size_t id = 0; id < tokens.count; id++) {
        piece each = {gguf_next_string(&tokens), gguf_next_real(&scores)};
        if (types.count && gguf_next_integer(&types) != TOKEN_NORMAL) continue;
        if (isnan(each.score)) {
            wk_config_refuse(settings, GGUF_TOKENIZER("scores"), "one of them is not a number");
        } else if (each.text.length > LONGEST_PIECE) {
            wk_config_refuse(settings, GGUF_TOKENIZER("model"), "one of its tokens has more than 2048 bytes");
        } else {
            piece *kept = &self->pieces[self->piece_count++];
            *kept = each;
            if (!name_table_put(&self->by_text, each.text.data, each.text.length, kept)) return false;
        }
    }
    return true;
}

static bool gather_merges(deriving *self) {
    for (const piece *each = self->pieces; each < self->pieces + self->piece_count; each++) {
        gguf_string text = each->text;
        for (size_t cut = 1; cut < text.length; cut++) {
            if (!name_table_get(&self->by_text, text.data, cut) ||
                !name_table_get(&self->by_text, text.data + cut, text.length - cut))
                continue;
            if (!memory_reserve(&self->merges, &self->merge_capacity, self->merge_count + 1, sizeof(merge)))
                return false;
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
    deriving self = {0};
    if (!gather_pieces(&self, translation->settings, tokens, types, scores) || !gather_merges(&self))
        out->failed = true;
    if (self.merge_count) qsort(self.merges, self.merge_count, sizeof(merge), compare_merges);
    for (size_t i = 0; i < self.merge_count; i++) {
        gguf_string text = self.merges[i].whole->text;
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
