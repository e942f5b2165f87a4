/* The reverse of io/gguf_sentencepiece.c: a token's score is minus the rank of its first merge. */
#include "text/gguf_scores.h"
#include "base/integers.h"
#include "base/log.h"

bool is_byte_token(const token_model *model, int64_t id) {
    for (size_t byte = 0; model->byte_fallback && byte < COUNT_OF(model->byte_ids); byte++)
        if (model->byte_ids[byte] == id) return true;
    return false;
}

/* ---- The steps, which may only mark spaces ---- */

static bool replaces_spaces(const json *step) {
    return step_is(step, "Replace") && json_equals(json_get(json_get(step, "pattern"), "String"), " ") &&
           json_equals(json_get(step, "content"), SPACE_MARK);
}

static bool adds_space(loading *load, const json *root) {
    step_list normalizers = field_steps(load, root, "normalizer", "normalizers");
    step_list splits = field_steps(load, root, "pre_tokenizer", "pretokenizers");
    const json *first = normalizers.count ? normalizers.at[0] : splits.at[0];
    bool prepends = json_equals(json_get(first, "prepend"), SPACE_MARK);
    if (!splits.count && normalizers.count == 1u + prepends && replaces_spaces(normalizers.at[prepends]))
        return prepends;
    if (normalizers.count || splits.count != 1 || !json_equals(json_get(first, "replacement"), SPACE_MARK) ||
        field_flag(load, first, "split", true)) {
        loading_refuse(load, WK_ERROR_FORMAT, "with byte fallback, GGUF has no step but the marking of spaces");
        return false;
    }
    if (field_prepend_scheme(load, first) == PREPEND_NEVER) return false;
    log_warning("GGUF puts a space before every text and after every added token, where Metaspace leaves some out");
    return true;
}

/* ---- The scores ---- */

static bool is_normal(const tokenizer_parts *parts, int64_t id) {
    return id != NO_TOKEN && !added_token_by_id(&parts->added, id) && !is_byte_token(&parts->model, id);
}

typedef struct {
    int64_t first, last, count;
} rank_range;

/* A reader joins any two tokens whose union is one, so each such pair must be a merge. */
static rank_range ranks_of(loading *load, const tokenizer_parts *parts, span token) {
    const token_model *model = &parts->model;
    rank_range ranks = {INT64_MAX, -1, 0};
    if (token.length > LONGEST_PIECE)
        loading_refuse(load, WK_ERROR_LIMIT, "\"%.*s...\" has more than %d bytes", SHOWN(token), LONGEST_PIECE);
    for (size_t cut = 1; cut < token.length && !load->failure; cut++) {
        span left = span_part(token, 0, cut), right = span_part(token, cut, token.length);
        int32_t left_id = vocabulary_id(&model->tokens, left), right_id = vocabulary_id(&model->tokens, right);
        if (!is_normal(parts, left_id) || !is_normal(parts, right_id)) continue;
        int64_t rank = bpe_rank(&model->bpe, left_id, right_id);
        if (rank < 0)
            loading_refuse(load, WK_ERROR_FORMAT, "GGUF would join \"%.*s\" and \"%.*s\", which no merge does",
                           SHOWN(left), SHOWN(right));
        ranks = (rank_range){smaller(ranks.first, rank), larger(ranks.last, rank), ranks.count + 1};
    }
    return ranks;
}

static bool is_all_spaces(span token) {
    size_t at = 0;
    while (at < token.length)
        if (utf8_next(token, &at) != SPACE_MARK_CODE) return false;
    return true;
}

void gguf_put_scores(gguf_builder *out, loading *load, const tokenizer_parts *parts, const json *root, int64_t count) {
    gguf_put_text(out, GGUF_TOKENIZER("pre"), "default");
    gguf_put_bool(out, GGUF_TOKENIZER("add_space_prefix"), adds_space(load, root));
    load->part = "model";
    if (parts->model.bpe.ignore_merges) loading_refuse(load, WK_ERROR_FORMAT, "GGUF has no ignore_merges here");
    gguf_begin_array(out, GGUF_TOKENIZER("scores"), GGUF_F32, (size_t)count);
    bool warned = false;
    for (int64_t id = 0; id < count; id++) {
        span token = span_of("");
        if (is_normal(parts, id)) tokenizer_spelling(parts, id, &token);
        rank_range ranks = ranks_of(load, parts, token);
        gguf_add_f32(out, ranks.count ? -(float)ranks.first : 0);
        /* Runs of spaces share one score in SentencePiece, which is why their merges lie among each other. */
        if (!ranks.count || ranks.last - ranks.first < ranks.count || is_all_spaces(token) || warned || load->failure)
            continue;
        log_warning("GGUF has one score for all merges of \"%.*s\", so some texts may get other tokens", SHOWN(token));
        warned = true;
    }
}
