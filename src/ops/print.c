/* Tensors as text for people. */
#include "ops/op.h"
#include <inttypes.h>
#include <stdio.h>

enum { SHOWN_WHOLE = 1000, EDGE = 3, LINE_WIDTH = 100 };

typedef struct {
    buffer *text;
    const view *shown; /* contiguous, in f64, i64 or u64 */
    unsigned cut;      /* the axes whose middle is left out */
    bool truth, whole, scientific;
    int width;
    size_t line_start;
} printer;

static void append_value(const printer *self, buffer *text, int64_t index, int width) {
    const void *data = view_data(self->shown);
    if (self->truth) {
        buffer_format(text, "%*s", width, ((const int64_t *)data)[index] ? "true" : "false");
    } else if (self->shown->dtype == WK_I64) {
        buffer_format(text, "%*" PRId64, width, ((const int64_t *)data)[index]);
    } else if (self->shown->dtype == WK_U64) {
        buffer_format(text, "%*" PRIu64, width, ((const uint64_t *)data)[index]);
    } else {
        double value = ((const double *)data)[index];
        if (!isfinite(value)) buffer_format(text, "%*s", width, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        else if (self->scientific) buffer_format(text, "%*.4e", width, value);
        else buffer_format(text, "%#*.*f", width, self->whole ? 0 : 4, value);
    }
}

/* One notation and one width for all the values, so that columns line up. */
static void choose_format(printer *self) {
    int64_t count = view_count(self->shown);
    double least = INFINITY, most = 0;
    self->whole = true;
    for (int64_t i = 0; self->shown->dtype == WK_F64 && i < count; i++) {
        double size = fabs(((const double *)view_data(self->shown))[i]);
        if (!isfinite(size) || size == 0) continue;
        self->whole &= size == floor(size);
        least = fmin(least, size);
        most = fmax(most, size);
    }
    self->scientific = most > 1e8 || least < 1e-4;

    buffer trial = {0};
    for (int64_t i = 0; i < count; i++) {
        buffer_truncate(&trial, 0);
        append_value(self, &trial, i, 0);
        self->width = (int)larger(self->width, (int64_t)trial.length);
    }
    self->text->failed |= trial.failed;
    buffer_free(&trial);
}

static void separate(printer *self, int axis) {
    int breaks = self->shown->rank - 1 - axis;
    if (!breaks && self->text->length - self->line_start + (size_t)self->width + 4 > LINE_WIDTH) breaks = 1;
    buffer_append_text(self->text, breaks > 1 ? ",\n\n" : breaks ? ",\n" : ", ");
    if (!breaks) return;
    self->line_start = self->text->length;
    buffer_format(self->text, "%*s", axis + 1, "");
}

static void append_axis(printer *self, int axis, int64_t first) {
    if (axis == self->shown->rank) {
        append_value(self, self->text, first, self->width);
        return;
    }
    buffer_append_byte(self->text, '[');
    for (int64_t i = 0; i < self->shown->shape[axis]; i++) {
        if (i) separate(self, axis);
        if (i == EDGE && (self->cut >> axis & 1)) {
            buffer_append_text(self->text, "...");
            separate(self, axis);
        }
        append_axis(self, axis + 1, first + i * self->shown->strides[axis]);
    }
    buffer_append_byte(self->text, ']');
}

static void append_values(op_call *call, const wk_tensor *t, buffer *text) {
    printer self = {text, .truth = dtype_of(t) == WK_BOOL};
    wk_dtype wide = dtype_is_float(dtype_decoded(dtype_of(t))) ? WK_F64 : dtype_compute(dtype_of(t));
    bool large = count_of(t) > SHOWN_WHOLE;
    for (int axis = 0; large && axis < wk_dim(t); axis++) {
        if (size_of(t, axis) <= 2 * EDGE) continue;
        self.cut |= 1u << axis;
        t = wk_cat(WK_LIST(wk_narrow(t, axis, 0, EDGE), wk_narrow(t, axis, -EDGE, EDGE)), axis);
    }
    t = wk_contiguous(wk_cast(wk_to_device(t, NULL), wide));
    if (!op_ok(call, t)) return;
    self.shown = view_of(t);
    choose_format(&self);
    append_axis(&self, 0, 0);
}

wk_text *wk_to_text(const wk_tensor *t) {
    op_call call;
    if (!OP_BEGIN(&call, "to_text", {"tensor", t, .blocks = true})) return op_end(&call, NULL);
    op_pause_recording(&call);
    buffer text = {0};
    if (!device_has_data(call.device)) buffer_append_text(&text, "...");
    else if (count_of(t) == 0) buffer_append_text(&text, "[]");
    else append_values(&call, t, &text);

    buffer_format(&text, " %s%s", dtype_name(dtype_of(t)), dims_text(wk_shape_of(t)).text);
    if (call.device != &cpu_device) buffer_format(&text, " on %s", call.device->name);
    if (wk_requires_grad(t)) buffer_append_text(&text, ", requires grad");
    return op_end(&call, buffer_to_text(&text));
}

void wk_print(const wk_tensor *t) {
    wk_text *text = wk_to_text(t);
    printf("%s\n", wk_failed(text) ? wk_error_message(text) : wk_text_data(text));
    wk_release(text);
}
