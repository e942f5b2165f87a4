/* Recurrent layers: Elman networks, LSTMs and GRUs. */
#include "base/options.h"
#include "nn/layer.h"
#include "nn/sequence.h"
#include <stdio.h>
#include <wick/nn_sequence.h>

/* Each value is the number of gates. */
typedef enum { ELMAN = 1, GRU = 3, LSTM = 4 } cell_kind;

/* One direction of one layer. The biases and the projection may be NULL. */
typedef struct {
    wk_tensor *input_weight, *hidden_weight, *input_bias, *hidden_bias, *projection;
} unit;

typedef struct {
    const wk_weights *weights;
    cell_kind kind;
    int64_t input_size, cell_size, hidden_size, directions;
    wk_recurrent_options options;
    unit units[];
} recurrent;

/* Each is (batch, size); only an LSTM has a cell. */
typedef struct {
    wk_tensor *hidden, *cell;
} state;

/* ---- Steps ---- */

/* from_input: the input's share of the gates, (batch, gates * cell_size) */
static state next_state(const recurrent *self, const unit *u, const wk_tensor *from_input, state s) {
    wk_tensor *from_hidden = wk_linear(s.hidden, u->hidden_weight, u->hidden_bias);
    if (self->kind == ELMAN) return (state){(self->options.relu ? wk_relu : wk_tanh)(wk_add(from_input, from_hidden))};
    if (self->kind == GRU) {
        wk_list *x = wk_split(from_input, 2 * self->cell_size, 1), *h = wk_split(from_hidden, 2 * self->cell_size, 1);
        wk_list *gates = wk_split(wk_sigmoid(wk_add(wk_list_get(x, 0), wk_list_get(h, 0))), self->cell_size, 1);
        wk_tensor *reset = wk_list_get(gates, 0), *update = wk_list_get(gates, 1);
        wk_tensor *fresh = wk_tanh(wk_add(wk_list_get(x, 1), wk_mul(reset, wk_list_get(h, 1))));
        return (state){wk_add(fresh, wk_mul(update, wk_sub(s.hidden, fresh)))};
    }
    wk_list *gates = wk_split(wk_add(from_input, from_hidden), self->cell_size, 1);
    wk_tensor *in = wk_sigmoid(wk_list_get(gates, 0)), *forget = wk_sigmoid(wk_list_get(gates, 1));
    wk_tensor *fresh = wk_tanh(wk_list_get(gates, 2)), *out = wk_sigmoid(wk_list_get(gates, 3));
    wk_tensor *cell = wk_add(wk_mul(forget, s.cell), wk_mul(in, fresh)), *hidden = wk_mul(out, wk_tanh(cell));
    return (state){u->projection ? wk_linear(hidden, u->projection, NULL) : hidden, cell};
}

/* Runs a unit over x (length, batch, features) from `*s`, which it leaves at the final state, and gives the hidden
 * state at each step. Where `active` (length, batch, 1), if there is one, is false, the state stands still. */
static wk_tensor *sweep(op_call *call, const recurrent *self, const unit *u, bool reverse, const wk_tensor *x,
                        const wk_tensor *active, state *s) {
    wk_list *steps = wk_unbind(wk_linear(x, u->input_weight, u->input_bias), 0), *outputs = wk_list_of(NULL, 0);
    size_t length = op_ok(call, steps) ? wk_list_count(steps) : 0;
    for (size_t i = 0; !call->failure && i < length; i++) {
        wk_scope scope = wk_scope_begin();
        size_t t = reverse ? length - 1 - i : i;
        state next = next_state(self, u, wk_list_get(steps, t), *s);
        if (active) {
            wk_tensor *moves = wk_select(active, 0, (int64_t)t);
            next.hidden = wk_where(moves, next.hidden, s->hidden);
            if (next.cell) next.cell = wk_where(moves, next.cell, s->cell);
        }
        op_append(call, outputs, next.hidden);
        wk_replace(&s->hidden, next.hidden);
        wk_replace(&s->cell, next.cell);
        call->failure = wk_scope_return(scope, call->failure);
    }
    return reverse ? wk_flip(wk_stack(outputs, 0), WK_DIMS(0)) : wk_stack(outputs, 0);
}

/* x: (length, batch, input_size); start: (layers * directions, batch, size) */
static wk_recurrent_result run_layers(op_call *call, const recurrent *self, const wk_tensor *x, const wk_tensor *active,
                                      state start) {
    wk_list *hiddens = wk_list_of(NULL, 0), *cells = wk_list_of(NULL, 0);
    wk_tensor *output =
        active ? wk_where(active, x, wk_int(0)) : wk_ref(x); /* a NaN in padding must reach no gradient */
    for (int64_t layer = 0; !call->failure && layer < self->options.num_layers; layer++) {
        if (layer) output = wk_dropout(output, self->options.dropout, wk_weights_is_training(self->weights));
        wk_tensor *sides[2] = {0};
        for (int64_t side = 0; side < self->directions; side++) {
            int64_t i = layer * self->directions + side;
            state s = {wk_keep(wk_select(start.hidden, 0, i)),
                       start.cell ? wk_keep(wk_select(start.cell, 0, i)) : NULL};
            sides[side] = sweep(call, self, &self->units[i], side, output, active, &s);
            op_append(call, hiddens, s.hidden);
            if (s.cell) op_append(call, cells, s.cell);
            wk_release(s.hidden);
            wk_release(s.cell);
        }
        output = sides[1] ? wk_cat(WK_LIST(sides[0], sides[1]), 2) : sides[0];
    }
    return (wk_recurrent_result){active ? wk_where(active, output, wk_int(0)) : output, wk_stack(hiddens, 0),
                                 start.cell ? wk_stack(cells, 0) : NULL};
}

/* ---- A call ---- */

/* A given state, or zeros, as (layers * directions, batch, size). */
static wk_tensor *first_state(op_call *call, const recurrent *self, const char *name, const wk_tensor *given,
                              wk_dims shape, bool batched) {
    if (!given) return wk_zeros(shape, wk_weights_dtype(self->weights), device_handle(call->device));
    wk_dims wanted = batched ? shape : WK_DIMS(shape.at[0], shape.at[2]), has = wk_shape_of(given);
    if (!dims_equal(&has, &wanted))
        op_fail(call, WK_ERROR_SHAPE, "%s must be (layers * directions, %ssize) = %s, not %s", name,
                batched ? "batch, " : "", dims_text(wanted).text, dims_text(has).text);
    wk_dtype dtype = wk_weights_dtype(self->weights);
    if (dtype_of(given) != dtype)
        op_fail(call, WK_ERROR_DTYPE, "%s is %s, but the layer computes in %s", name, dtype_name(dtype_of(given)),
                dtype_name(dtype));
    return wk_reshape(given, shape);
}

/* Whether each step lies within its sequence: (length, batch, 1). The lengths may be on any device. */
static wk_tensor *active_steps(op_call *call, const wk_tensor *lengths, int64_t length, int64_t batch) {
    if (!op_ok(call, handle_check(lengths, &tensor_class, call->name, "lengths"))) return NULL;
    if (!dtype_is_integer(dtype_of(lengths))) op_fail(call, WK_ERROR_DTYPE, "lengths must be integers");
    if (rank_of(lengths) != 1 || count_of(lengths) != batch)
        op_fail(call, WK_ERROR_SHAPE, "lengths must be (batch) = [%" PRId64 "], not %s", batch,
                dims_text(wk_shape_of(lengths)).text);
    const wk_device *where = device_handle(call->device);
    lengths = wk_to_device(wk_cast(lengths, WK_I64), where);
    parameter least, most;
    if (op_should_run(call, lengths) && op_parameter(call, wk_amin(lengths, WK_ALL_DIMS, false), &least) &&
        op_parameter(call, wk_amax(lengths, WK_ALL_DIMS, false), &most) && (least.integer < 1 || most.integer > length))
        op_fail(call, WK_ERROR_ARGUMENT, "a length is %" PRId64 ", but must be from 1 to %" PRId64,
                least.integer < 1 ? least.integer : most.integer, length);
    wk_tensor *steps = wk_arange(wk_int(0), wk_int(length), wk_int(1), WK_I64, where);
    return wk_unsqueeze(wk_lt(wk_unsqueeze(steps, 1), lengths), 2);
}

static wk_recurrent_result run(op_call *call, const recurrent *self, const wk_tensor *input, const wk_tensor *hidden,
                               const wk_tensor *cell, const wk_tensor *lengths) {
    sequence_layout layout = {rank_of(input) != 2, self->options.batch_first};
    if (cell && self->kind != LSTM) op_fail(call, WK_ERROR_ARGUMENT, "only an LSTM has a cell");
    if (!sequence_check(call, layout, "the input", input, self->input_size)) return (wk_recurrent_result){0};
    const wk_tensor *x = sequence_by_steps(layout, input);
    if (!op_ok(call, x)) return (wk_recurrent_result){0};
    int64_t length = size_of(x, 0), batch = size_of(x, 1), units = self->options.num_layers * self->directions;
    if (!length) op_fail(call, WK_ERROR_SHAPE, "the input has a length of 0");
    state start = {first_state(call, self, "hidden", hidden, WK_DIMS(units, batch, self->hidden_size), layout.batched)};
    if (self->kind == LSTM)
        start.cell = first_state(call, self, "cell", cell, WK_DIMS(units, batch, self->cell_size), layout.batched);
    wk_tensor *active = lengths ? active_steps(call, lengths, length, batch) : NULL;
    if (call->failure) return (wk_recurrent_result){0};

    wk_recurrent_result r = run_layers(call, self, x, active, start);
    r.output = sequence_laid_out(layout, r.output);
    if (!layout.batched) r.hidden = wk_squeeze(r.hidden, WK_DIMS(1));
    if (!layout.batched && r.cell) r.cell = wk_squeeze(r.cell, WK_DIMS(1));
    return r;
}

static const char forward_op[] = "forward_recurrent";

static wk_tensor *apply_recurrent(const void *self, const wk_tensor *input) {
    op_call call;
    bool sound = OP_BEGIN(&call, forward_op, {"input", input});
    return op_end(&call, sound ? run(&call, self, input, NULL, NULL, NULL).output : NULL);
}

wk_recurrent_result wk_forward_recurrent(const wk_layer *layer, const wk_tensor *input, const wk_tensor *hidden,
                                         const wk_tensor *cell, const wk_tensor *lengths) {
    wk_scope scope = wk_scope_begin();
    void *failure;
    const recurrent *self = layer_enter(layer, apply_recurrent, forward_op, "recurrent", &failure);
    wk_list *all = failure;
    if (self) {
        op_call call;
        wk_recurrent_result r = {0};
        if (OP_BEGIN(&call, forward_op, {"input", input}, {"hidden", hidden, OPTIONAL}, {"cell", cell, OPTIONAL}))
            r = run(&call, self, input, hidden, cell, lengths);
        all = op_end(
            &call, call.failure ? NULL : wk_list_of((const wk_tensor *[]){r.output, r.hidden, r.cell}, r.cell ? 3 : 2));
    }
    all = wk_scope_return(scope, all);
    wk_recurrent_result r = {wk_list_get(all, 0), wk_list_get(all, 1),
                             wk_list_count(all) == 2 ? NULL : wk_list_get(all, 2)};
    if (!is_failure(all) && (is_failure(r.output) || is_failure(r.hidden) || is_failure(r.cell))) {
        wk_release(r.output), wk_release(r.hidden), wk_release(r.cell);
        r = (wk_recurrent_result){fail_out_of_memory(), fail_out_of_memory(), fail_out_of_memory()};
    }
    wk_release(all);
    return r;
}

/* ---- Building ---- */

static wk_tensor *unit_parameter(const recurrent *self, wk_weights *weights, const char *stem, int64_t index,
                                 wk_dims shape, parts *held) {
    char name[64];
    (void)snprintf(name, sizeof name, "%s_l%" PRId64 "%s", stem, index / self->directions,
                   index % self->directions ? "_reverse" : "");
    return layer_parameter(held, weights, name, shape, layer_uniform((double)self->cell_size));
}

static unit unit_new(const recurrent *self, wk_weights *weights, int64_t i, parts *held) {
    int64_t rows = self->kind * self->cell_size;
    int64_t inputs = i < self->directions ? self->input_size : self->directions * self->hidden_size;
    unit u = {unit_parameter(self, weights, "weight_ih", i, WK_DIMS(rows, inputs), held)};
    u.hidden_weight = unit_parameter(self, weights, "weight_hh", i, WK_DIMS(rows, self->hidden_size), held);
    if (self->options.bias) {
        u.input_bias = unit_parameter(self, weights, "bias_ih", i, WK_DIMS(rows), held);
        u.hidden_bias = unit_parameter(self, weights, "bias_hh", i, WK_DIMS(rows), held);
    }
    if (self->options.proj_size)
        u.projection = unit_parameter(self, weights, "weight_hr", i, WK_DIMS(self->hidden_size, self->cell_size), held);
    return u;
}

static void *check_options(const char *op, cell_kind kind, int64_t hidden_size, const wk_recurrent_options *o) {
    void *failure = layer_check_count(op, "hidden_size", hidden_size);
    if (!failure) failure = layer_check_stack(op, o->num_layers);
    if (!failure) failure = layer_check_probability(op, "dropout", o->dropout);
    if (failure) return failure;
    if (o->relu && kind != ELMAN) return fail(WK_ERROR_ARGUMENT, op, "only wk_nn_rnn takes relu");
    if (o->proj_size && kind != LSTM) return fail(WK_ERROR_ARGUMENT, op, "only wk_nn_lstm takes proj_size");
    if (o->proj_size >= 0 && o->proj_size < hidden_size) return NULL;
    return fail(WK_ERROR_ARGUMENT, op, "proj_size (%" PRId64 ") must be at least 0 and under hidden_size (%" PRId64 ")",
                o->proj_size, hidden_size);
}

static wk_layer *recurrent_new(const char *op, cell_kind kind, wk_weights *weights, int64_t input_size,
                               int64_t hidden_size, const wk_recurrent_options *options) {
    wk_recurrent_options o = WK_RECURRENT_DEFAULTS;
    void *failure = layer_check(op, weights, WK_DIMS(input_size, hidden_size));
    if (!failure) failure = options_read(&o, sizeof o, options, op);
    if (!failure) failure = check_options(op, kind, hidden_size, &o);
    if (failure) return failure;
    int64_t directions = o.bidirectional ? 2 : 1, units = o.num_layers * directions;
    size_t size = sizeof(recurrent) + (size_t)units * sizeof(unit);
    recurrent *self = memory_allocate(size);
    if (!self) return fail_out_of_memory();
    parts held = {0};
    *self = (recurrent){parts_hold(&held, wk_ref(weights)),      kind,       input_size, hidden_size,
                        o.proj_size ? o.proj_size : hidden_size, directions, o};
    for (int64_t i = 0; !held.failure && i < units; i++) self->units[i] = unit_new(self, weights, i, &held);
    wk_layer *layer = layer_new(weights, apply_recurrent, self, size, &held);
    memory_free(self);
    return layer;
}

void wk_recurrent_options_init(wk_recurrent_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_recurrent_options, WK_RECURRENT_DEFAULTS);
}

wk_layer *wk_nn_rnn(wk_weights *weights, int64_t input_size, int64_t hidden_size, const wk_recurrent_options *options) {
    return recurrent_new("nn_rnn", ELMAN, weights, input_size, hidden_size, options);
}

wk_layer *wk_nn_lstm(wk_weights *weights, int64_t input_size, int64_t hidden_size,
                     const wk_recurrent_options *options) {
    return recurrent_new("nn_lstm", LSTM, weights, input_size, hidden_size, options);
}

wk_layer *wk_nn_gru(wk_weights *weights, int64_t input_size, int64_t hidden_size, const wk_recurrent_options *options) {
    return recurrent_new("nn_gru", GRU, weights, input_size, hidden_size, options);
}
