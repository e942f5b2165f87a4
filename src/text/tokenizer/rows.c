/* Tokens to tensors: truncation, the post-processor's templates and padding. One text is a batch of one row. */
#include "base/integers.h"
#include "base/options.h"
#include "text/tokenizer/encode.h"
#include <inttypes.h>
#include <wick/creation.h>

/* Where a row's texts lie among the encoder's tokens. */
typedef struct {
    const token_template *frame;
    size_t starts[2];
    int64_t counts[2];
} token_row;

/* What a row is written to. All but the ids may be NULL. */
enum { IDS, TYPE_IDS, MASK, OFFSETS, COLUMNS };
typedef struct {
    int64_t *at[COLUMNS];
} row_writer;

static void write_token(row_writer *self, found_token token, int32_t type_id, bool attended) {
    *self->at[IDS]++ = token.id;
    if (self->at[TYPE_IDS]) *self->at[TYPE_IDS]++ = type_id;
    if (self->at[MASK]) *self->at[MASK]++ = attended;
    if (!self->at[OFFSETS]) return;
    *self->at[OFFSETS]++ = token.source.start;
    *self->at[OFFSETS]++ = token.source.end;
}

static int64_t row_length(const token_row *row, bool add_special_tokens) {
    int64_t length = 0;
    for (size_t i = 0; i < row->frame->count; i++) {
        int32_t id = row->frame->at[i].id;
        length += id >= 0 ? add_special_tokens : row->counts[id == SECOND_TEXT];
    }
    return length;
}

static void write_row(row_writer *out, const token_row *row, const token_list *tokens, bool add_special_tokens) {
    for (size_t i = 0; i < row->frame->count; i++) {
        template_piece piece = row->frame->at[i];
        int side = piece.id == SECOND_TEXT;
        if (piece.id >= 0 && add_special_tokens) write_token(out, (found_token){piece.id}, piece.type_id, true);
        for (int64_t j = 0; piece.id < 0 && j < row->counts[side]; j++)
            write_token(out, tokens->at[row->starts[side] + (size_t)j], piece.type_id, true);
    }
}

/* A new tensor, or its failure. */
static wk_tensor *new_column(wk_dims shape, int64_t **data) {
    wk_tensor *result = wk_empty(shape, WK_I64, NULL);
    void *memory = NULL;
    wk_error *error = wk_data(result, &memory);
    *data = memory;
    return wk_failed(error) ? (void *)error : result;
}

/* ---- One text ---- */

void wk_encode_options_init(wk_encode_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_encode_options, WK_ENCODE_DEFAULTS);
}

static wk_tensor *ids_of(const encoder *self, bool add_special_tokens) {
    token_row row = {&self->parts->post_processor.single, .counts = {(int64_t)self->tokens.count}};
    row_writer out = {0};
    wk_scope scope = wk_scope_begin();
    wk_tensor *ids = new_column(WK_DIMS(row_length(&row, add_special_tokens)), &out.at[IDS]);
    if (!is_failure(ids)) write_row(&out, &row, &self->tokens, add_special_tokens);
    return wk_scope_return(scope, ids);
}

static wk_tensor *encode_text(const wk_tokenizer *tokenizer, span text, wk_encode_options options,
                              const bool *literal) {
    encoder self;
    encoder_init(&self, handle_object(tokenizer), options.split_special_tokens, WK_OFFSETS_NONE);
    self.literal = literal;
    void *failure = encoder_add(&self, text);
    wk_tensor *result = failure ? failure : ids_of(&self, options.add_special_tokens);
    encoder_free(&self);
    return result;
}

wk_tensor *wk_tokenizer_encode(const wk_tokenizer *tokenizer, const char *text, size_t length,
                               const wk_encode_options *options) {
    const char *op = "tokenizer_encode";
    wk_encode_options chosen = WK_ENCODE_DEFAULTS;
    span whole = {text ? text : "", length};
    void *failure = handle_check(tokenizer, &tokenizer_class, op, "tokenizer");
    if (!failure) failure = options_read(&chosen, sizeof chosen, options, op);
    if (!failure && !text && length) failure = fail(WK_ERROR_ARGUMENT, op, "text is NULL");
    if (!failure) failure = utf8_check(whole, WK_ERROR_ARGUMENT, op, "the text");
    return failure ? failure : encode_text(tokenizer, whole, chosen, NULL);
}

wk_tensor *encode_marked(const wk_tokenizer *tokenizer, span text, const char *marks) {
    void *failure = handle_check(tokenizer, &tokenizer_class, "tokenizer_encode", "tokenizer");
    if (failure) return failure;
    bool *literal = memory_zeroed(text.length, sizeof *literal), *next = literal;
    if (!literal) return fail_out_of_memory();
    for (size_t at = 0; at < text.length; at++)
        if (!utf8_continues(text.data[at])) *next++ = marks[at];
    wk_tensor *result = encode_text(tokenizer, text, (wk_encode_options){0}, literal);
    memory_free(literal);
    return result;
}

/* ---- A batch ---- */

static const char batch_op[] = "tokenizer_encode_batch";

void wk_encode_batch_options_init(wk_encode_batch_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_encode_batch_options, WK_ENCODE_BATCH_DEFAULTS);
}

static void *check_options(const wk_encode_batch_options *options) {
    const struct {
        const char *name;
        int64_t value, lowest, highest;
    } ranges[] = {
        {"max_length", options->max_length, 0, INT64_MAX},
        {"truncation", options->truncation, 0, WK_TRUNCATION_ONLY_SECOND},
        {"min_length", options->min_length, 0, INT32_MAX},
        {"pad_to_multiple_of", options->pad_to_multiple_of, 0, INT32_MAX},
        {"pad_id", options->pad_id, -1, INT32_MAX},
        {"offsets", options->offsets, 0, WK_OFFSETS_CHARACTERS},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (ranges[i].value < ranges[i].lowest || ranges[i].value > ranges[i].highest)
            return fail(WK_ERROR_ARGUMENT, batch_op, "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64,
                        ranges[i].name, ranges[i].value, ranges[i].lowest, ranges[i].highest);
    return NULL;
}

static void *truncate_row(token_row *row, const wk_encode_batch_options *options) {
    int64_t special = row_length(&(token_row){row->frame}, options->add_special_tokens);
    int64_t room = options->max_length - special, kept[] = {row->counts[0], row->counts[1]};
    if (!options->max_length || kept[0] + kept[1] <= room) return NULL;
    if (room < 0)
        return fail(WK_ERROR_ARGUMENT, batch_op, "max_length is %" PRId64 ", but the special tokens alone are %" PRId64,
                    options->max_length, special);
    if (options->truncation == WK_TRUNCATION_LONGEST_FIRST) {
        int shorter = kept[0] > kept[1];
        kept[shorter] = smaller(kept[shorter], room / 2);
        kept[!shorter] = room - kept[shorter];
    } else {
        int cut = options->truncation == WK_TRUNCATION_ONLY_SECOND;
        kept[cut] = room - kept[!cut];
        if (kept[cut] <= 0)
            return fail(WK_ERROR_ARGUMENT, batch_op,
                        "only the %s text may be cut, but the other has %" PRId64
                        " tokens and max_length leaves %" PRId64 " for both",
                        cut ? "second" : "first", kept[!cut], room);
    }
    for (int side = 0; side < 2; side++) {
        if (options->truncate_left) row->starts[side] += (size_t)(row->counts[side] - kept[side]);
        row->counts[side] = kept[side];
    }
    return NULL;
}

static void *encode_row(encoder *self, token_row *row, wk_text_pair given, const wk_encode_batch_options *options) {
    if (!given.text) return fail(WK_ERROR_ARGUMENT, batch_op, "the text is NULL");
    row->frame = given.pair ? &self->parts->post_processor.pair : &self->parts->post_processor.single;
    for (int side = 0; side < (given.pair ? 2 : 1); side++) {
        span text = span_of(side ? given.pair : given.text);
        void *failure = utf8_check(text, WK_ERROR_ARGUMENT, batch_op, side ? "the second text" : "the text");
        if (failure || (failure = encoder_add(self, text))) return failure;
        row->starts[side] = self->first;
        row->counts[side] = (int64_t)(self->tokens.count - self->first);
    }
    return truncate_row(row, options);
}

static wk_list *tensors_of(const encoder *self, const token_row *rows, size_t count,
                           const wk_encode_batch_options *options) {
    int64_t length = options->min_length;
    for (size_t i = 0; i < count; i++) length = larger(length, row_length(&rows[i], options->add_special_tokens));
    if (options->pad_to_multiple_of) length = round_up(length, options->pad_to_multiple_of);

    const wk_tensor *columns[COLUMNS];
    size_t column_count = options->offsets ? COLUMNS : OFFSETS;
    row_writer out = {0};
    for (size_t i = 0; i < column_count; i++) {
        wk_tensor *column =
            new_column(i == OFFSETS ? WK_DIMS((int64_t)count, length, 2) : WK_DIMS((int64_t)count, length), &out.at[i]);
        if (is_failure(column)) return (void *)column;
        columns[i] = column;
    }
    found_token pad = {options->pad_id < 0 ? self->parts->pad_id : (int32_t)options->pad_id};
    for (size_t i = 0; i < count; i++) {
        int64_t missing = length - row_length(&rows[i], options->add_special_tokens);
        if (missing && pad.id == NO_TOKEN)
            return fail(WK_ERROR_ARGUMENT, batch_op,
                        "row %zu needs padding, but the tokenizer has no token for it; set pad_id", i);
        if (!options->pad_left) write_row(&out, &rows[i], &self->tokens, options->add_special_tokens);
        while (missing--) write_token(&out, pad, self->parts->pad_type_id, false);
        if (options->pad_left) write_row(&out, &rows[i], &self->tokens, options->add_special_tokens);
    }
    return wk_list_of(columns, column_count);
}

wk_list *wk_tokenizer_encode_batch(const wk_tokenizer *tokenizer, const wk_text_pair *rows, size_t count,
                                   const wk_encode_batch_options *options) {
    wk_encode_batch_options chosen = WK_ENCODE_BATCH_DEFAULTS;
    void *failure = handle_check(tokenizer, &tokenizer_class, batch_op, "tokenizer");
    if (!failure) failure = options_read(&chosen, sizeof chosen, options, batch_op);
    if (!failure) failure = check_options(&chosen);
    if (!failure && !rows && count) failure = fail(WK_ERROR_ARGUMENT, batch_op, "rows is NULL");
    if (failure) return failure;
    token_row *encoded = memory_zeroed(count, sizeof *encoded);
    if (!encoded) return fail_out_of_memory();

    wk_scope scope = wk_scope_begin();
    encoder self;
    encoder_init(&self, handle_object(tokenizer), chosen.split_special_tokens, chosen.offsets);
    for (size_t i = 0; i < count && !failure; i++)
        if ((failure = encode_row(&self, &encoded[i], rows[i], &chosen)))
            failure = fail_within(failure, batch_op, "row %zu", i);
    wk_list *result = failure ? failure : tensors_of(&self, encoded, count, &chosen);
    encoder_free(&self);
    memory_free(encoded);
    return wk_scope_return(scope, result);
}
