/* einsum: reads the equation, then contracts the operands from left to right, each pair by one batched product. */
#include "ops/op.h"
#include <inttypes.h>
#include <string.h>

/* A label is a letter (capitals first) or, after the letters, an axis of the ellipsis, the last of which is the last
 * label. */
enum { LETTERS = 52, LABELS = LETTERS + WK_MAX_RANK };

typedef struct {
    int count;
    int at[WK_MAX_RANK];
} labels;

typedef struct {
    const wk_tensor *tensor;
    labels axes;
} term;

typedef struct {
    op_call *call;
    wk_dtype dtype;
    term *terms;
    size_t term_count;
    labels output;
    int ellipsis_rank;
    int uses[LABELS];
    int64_t sizes[LABELS];
    size_t last_term[LABELS]; /* in which it has a size other than 1; term_count if it is in the output */
} equation;

static int label_of(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' : c >= 'a' && c <= 'z' ? c - 'a' + 26 : -1; }

static char letter_of(int label) {
    return (char)(label >= LETTERS ? '.' : label < 26 ? 'A' + label : 'a' + label - 26);
}

static int place_of(const labels *list, int label) {
    for (int i = 0; i < list->count; i++)
        if (list->at[i] == label) return i;
    return -1;
}

/* ---- Reading the equation ---- */

static bool push_label(equation *e, labels *list, int label) {
    if (!op_rank_fits(e->call, list->count + 1)) return false;
    list->at[list->count++] = label;
    return true;
}

/* Reads the letters in `text` up to `end`. `*ellipsis` becomes the place of the "...", or -1. */
static bool read_letters(equation *e, const char *text, const char *end, labels *list, int *ellipsis) {
    *ellipsis = -1;
    for (; text < end; text++) {
        if (*text == ' ') continue;
        if (*ellipsis < 0 && end - text >= 3 && memcmp(text, "...", 3) == 0) {
            *ellipsis = list->count;
            text += 2;
        } else if (label_of(*text) < 0) {
            return op_fail(e->call, WK_ERROR_ARGUMENT,
                           "the equation has '%c' where only letters and one \"...\" may stand",
                           *text >= ' ' && *text <= '~' ? *text : '?');
        } else if (!push_label(e, list, label_of(*text))) {
            return false;
        }
    }
    return true;
}

static bool insert_ellipsis(equation *e, labels *list, int place, int rank) {
    if (!op_rank_fits(e->call, list->count + rank)) return false;
    memmove(&list->at[place + rank], &list->at[place], (size_t)(list->count - place) * sizeof list->at[0]);
    for (int i = 0; i < rank; i++) list->at[place + i] = LABELS - rank + i;
    list->count += rank;
    return true;
}

static bool read_term(equation *e, size_t index, const char *text, const char *end) {
    term *t = &e->terms[index];
    int ellipsis;
    if (!read_letters(e, text, end, &t->axes, &ellipsis)) return false;
    int unnamed = rank_of(t->tensor) - t->axes.count;
    if (unnamed < 0 || (unnamed && ellipsis < 0))
        return op_fail(e->call, WK_ERROR_SHAPE, "the equation has %d letters for tensor %zu, which has %d axes",
                       t->axes.count, index, rank_of(t->tensor));
    if (unnamed && !insert_ellipsis(e, &t->axes, ellipsis, unnamed)) return false;
    e->ellipsis_rank = (int)larger(e->ellipsis_rank, unnamed);

    for (int i = 0; i < t->axes.count; i++) {
        int label = t->axes.at[i];
        int64_t size = size_of(t->tensor, i), known = e->uses[label]++ ? e->sizes[label] : 1;
        bool repeated = place_of(&t->axes, label) < i;
        if (repeated) known = size_of(t->tensor, place_of(&t->axes, label));
        if (size != known && (repeated || (size != 1 && known != 1)))
            return op_fail(e->call, WK_ERROR_SHAPE,
                           "'%c' has the size %" PRId64 " in tensor %zu, but %" PRId64 " before", letter_of(label),
                           size, index, known);
        if (!repeated) e->sizes[label] = size == 1 ? known : size;
        if (size != 1) e->last_term[label] = index;
    }
    return true;
}

static bool read_output(equation *e, const char *text) {
    int ellipsis = 0;
    if (text && !read_letters(e, text, text + strlen(text), &e->output, &ellipsis)) return false;
    for (int label = 0; !text && label < LETTERS; label++)
        if (e->uses[label] == 1 && !push_label(e, &e->output, label)) return false;
    if (ellipsis >= 0 && !insert_ellipsis(e, &e->output, ellipsis, e->ellipsis_rank)) return false;
    for (int i = 0; i < e->output.count; i++) {
        int label = e->output.at[i];
        if (!e->uses[label] || place_of(&e->output, label) < i)
            return op_fail(e->call, WK_ERROR_ARGUMENT, "the result's '%c' %s", letter_of(label),
                           e->uses[label] ? "stands twice" : "is in no operand");
        e->last_term[label] = e->term_count;
    }
    return true;
}

static bool read_equation(equation *e, const char *text) {
    const char *arrow = strstr(text, "->"), *end = arrow ? arrow : text + strlen(text);
    size_t count = 1;
    for (const char *at = text; at < end; at++) count += *at == ',';
    if (count != e->term_count)
        return op_fail(e->call, WK_ERROR_ARGUMENT, "the equation has %zu operands, but %zu are given", count,
                       e->term_count);
    for (size_t i = 0; i < count; i++) {
        const char *stop = i + 1 < count ? strchr(text, ',') : end;
        if (!read_term(e, i, text, stop)) return false;
        text = stop + 1;
    }
    return read_output(e, arrow ? arrow + 2 : NULL);
}

/* ---- Contracting ---- */

static void drop_label(labels *list, int place) {
    memmove(&list->at[place], &list->at[place + 1], (size_t)(--list->count - place) * sizeof list->at[0]);
}

/* Takes the diagonal of each repeated label, and drops the axes of size 1: they broadcast, so they say nothing. */
static void simplify(term *t) {
    for (int i = t->axes.count - 1; i >= 0; i--) {
        int first = place_of(&t->axes, t->axes.at[i]);
        if (first == i) continue;
        t->tensor = wk_movedim(wk_diagonal(t->tensor, 0, first, i), WK_DIMS(-1), WK_DIMS(first));
        drop_label(&t->axes, i);
    }
    for (int i = t->axes.count - 1; i >= 0; i--)
        if (wk_size(t->tensor, i) == 1) drop_label(&t->axes, i);
    t->tensor = wk_squeeze(t->tensor, WK_ALL_DIMS);
}

/* Sums over the labels that neither `partner` (or NULL) nor anything after term `index` has. */
static void sum_unshared(const equation *e, term *t, const term *partner, size_t index) {
    wk_dims axes = WK_NO_DIMS;
    for (int i = t->axes.count - 1; i >= 0; i--) {
        if (e->last_term[t->axes.at[i]] > index || (partner && place_of(&partner->axes, t->axes.at[i]) >= 0)) continue;
        axes.at[axes.count++] = i;
        drop_label(&t->axes, i);
    }
    if (axes.count)
        t->tensor = partner ? wk_sum_as(widened(t->tensor, e->dtype), axes, false,
                                        dtype_is_narrow_float(e->dtype) ? WK_F32 : e->dtype)
                            : wk_sum(t->tensor, axes, false);
}

/* The term with its axes in the order of these groups of labels, each group joined into one axis. */
static wk_tensor *grouped(const equation *e, const term *t, const labels *const *groups, int count) {
    wk_dims order = WK_NO_DIMS, shape = {count, {0}};
    for (int g = 0; g < count; g++) {
        shape.at[g] = 1;
        for (int i = 0; i < groups[g]->count; i++) {
            order.at[order.count++] = place_of(&t->axes, groups[g]->at[i]);
            shape.at[g] *= e->sizes[groups[g]->at[i]];
        }
    }
    return wk_reshape(wk_permute(t->tensor, order), shape);
}

/* Contracts `right`, which is term `index`, into `left`. */
static bool contract(equation *e, term *left, term *right, size_t index) {
    if (!op_ok(e->call, left->tensor) || !op_ok(e->call, right->tensor)) return false;
    sum_unshared(e, left, right, index);
    sum_unshared(e, right, left, index);
    labels batch = {0}, rows = {0}, inner = {0}, columns = {0}, all = {0};
    for (int i = 0; i < left->axes.count; i++) {
        int label = left->axes.at[i];
        push_label(e, place_of(&right->axes, label) < 0 ? &rows : e->last_term[label] > index ? &batch : &inner, label);
    }
    for (int i = 0; i < right->axes.count; i++)
        if (place_of(&left->axes, right->axes.at[i]) < 0) push_label(e, &columns, right->axes.at[i]);

    wk_dims shape = WK_NO_DIMS;
    const labels *kept[] = {&batch, &rows, &columns};
    for (size_t g = 0; g < COUNT_OF(kept); g++)
        for (int i = 0; i < kept[g]->count && push_label(e, &all, kept[g]->at[i]); i++)
            shape.at[shape.count++] = e->sizes[kept[g]->at[i]];
    wk_tensor *product = wk_bmm(grouped(e, left, (const labels *[]){&batch, &rows, &inner}, 3),
                                grouped(e, right, (const labels *[]){&batch, &inner, &columns}, 3));
    *left = (term){wk_reshape(product, shape), all};
    return op_ok(e->call, left->tensor);
}

static const wk_tensor *evaluate(equation *e) {
    term *sum = &e->terms[0];
    for (size_t i = 0; i < e->term_count; i++) simplify(&e->terms[i]);
    if (e->term_count > 2) sum->tensor = widened(sum->tensor, e->dtype); /* so that the result is rounded once */
    for (size_t i = 1; i < e->term_count; i++)
        if (!contract(e, sum, &e->terms[i], i)) return NULL;
    if (!op_ok(e->call, sum->tensor)) return NULL;
    sum_unshared(e, sum, NULL, e->term_count - 1);

    wk_dims order = WK_NO_DIMS, shape = {e->output.count, {0}};
    for (int i = 0; i < e->output.count; i++) {
        shape.at[i] = e->sizes[e->output.at[i]];
        if (shape.at[i] != 1) order.at[order.count++] = place_of(&sum->axes, e->output.at[i]);
    }
    wk_tensor *result = wk_reshape(wk_permute(sum->tensor, order), shape);
    if (e->term_count > 1) return wk_cast(result, e->dtype);

    /* A sum over axes of size 1 is still a sum: a new tensor, and i64 for integers. */
    bool summed = false;
    for (int label = 0; label < LABELS; label++)
        summed |= e->uses[label] && e->sizes[label] == 1 && place_of(&e->output, label) < 0;
    return summed ? wk_sum(wk_unsqueeze(result, 0), WK_DIMS(0), false) : result;
}

/* The dtype rule of a product, over any number of operands. */
static bool gather_terms(equation *e, const wk_list *operands) {
    bool any_f32 = false, all_covered = true;
    size_t odd = 0;
    for (size_t i = 0; i < e->term_count; i++) {
        const wk_tensor *t = e->terms[i].tensor = wk_list_get(operands, i);
        if (!op_ok(e->call, t)) return false;
        if (!i) e->dtype = dtype_of(t);
        if (dtype_of(t) != e->dtype) odd = i;
        any_f32 |= dtype_of(t) == WK_F32;
        all_covered &= dtype_of(t) == WK_F32 || dtype_is_narrow_float(dtype_of(t));
    }
    if (odd && !(any_f32 && all_covered))
        return op_fail(e->call, WK_ERROR_DTYPE, "tensor 0 is %s but tensor %zu is %s; cast one: wk_cast(x, %s)",
                       dtype_name(e->dtype), odd, dtype_name(dtype_of(e->terms[odd].tensor)),
                       dtype_table[e->dtype].constant);
    if (odd) e->dtype = WK_F32;
    return true;
}

wk_tensor *wk_einsum(const char *text, const wk_list *operands) {
    op_call call;
    if (!op_begin(&call, "einsum", NULL, 0) || !op_add_list(&call, operands)) return op_end(&call, NULL);
    if (!text || !call.list->count)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "it needs an equation and at least one operand");
    equation e = {&call, .terms = memory_zeroed(call.list->count, sizeof(term)), .term_count = call.list->count};
    if (!e.terms) op_status(&call, STATUS_NO_MEMORY);
    const wk_tensor *result = e.terms && gather_terms(&e, operands) && read_equation(&e, text) ? evaluate(&e) : NULL;
    memory_free(e.terms);
    return op_end(&call, result);
}
