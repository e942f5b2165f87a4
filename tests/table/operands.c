/* The tensors that a row asks for. */
#include "table/table.h"
#include <ctype.h>
#include <stdlib.h>

const extents small_extents = {2, 3, 4, 4}, large_extents = {67, 1031, 66, 34};

const char *const layout_names[LAYOUTS] = {"transposed", "offset", "stepped", "broadcast"};

static int64_t length_of(char axis, extents sizes) {
    switch (axis) {
    case 'A': return sizes.rows;
    case 'B': return sizes.columns;
    case 'C': return sizes.width;
    case 'H': return sizes.side;
    default: return axis - '0';
    }
}

signature signature_of(const row *r, extents sizes) {
    signature all = {0};
    for (const char *at = r->operands; *at; at += *at == ' ') {
        operand_form *form = &all.at[all.count++];
        form->is_state = isupper(*at);
        form->kind = (char)tolower(*at++);
        if (is_index(form)) form->bound = length_of(*at++, sizes);
        form->optional = *at == '?';
        at += form->optional;
        if (*at != ':') form->shape = WK_DIMS(sizes.rows, sizes.columns);
        else
            for (at++; *at && *at != ' '; at++) form->shape.at[form->shape.count++] = length_of(*at, sizes);
    }
    return all;
}

const wk_device *device_under_test(void) {
    const char *name = getenv("WICK_TEST_DEVICE");
    wk_device *opened = wk_device_open(name && *name ? name : "cpu");
    assert_ok(opened);
    return opened;
}

/* Whole numbers are small, so that every dtype that they promote to holds them. */
static wk_tensor *whole_values(const operand_form *form, wk_dtype dtype, uint64_t seed) {
    double low = strchr("pg", form->kind) ? 1 : form->kind == 'v' && dtype >= WK_I8 ? -4 : 0, high = 5;
    if (strchr("umk", form->kind) || dtype == WK_BOOL) high = 2;
    else if (form->kind == 'w') high = 4;
    else if (is_index(form)) high = fmin((double)form->bound, dtype_table[dtype].highest);
    return wk_floor(sample(form->shape, WK_F64, low, high, seed));
}

static wk_tensor *distinct_indices(const operand_form *form) {
    wk_tensor *count = wk_int(wk_numel(wk_empty(form->shape, WK_U8, NULL)));
    wk_tensor *in_order = wk_arange(NULL, count, NULL, WK_I64, NULL), *bound = wk_int(form->bound ? form->bound : 1);
    return wk_reshape(wk_remainder(wk_bitwise_not(in_order), bound), form->shape);
}

static wk_tensor *values_for(const operand_form *form, wk_dtype dtype, uint64_t seed) {
    if (form->kind == 'd') return distinct_indices(form);
    if (!wk_dtype_is_float(dtype)) return whole_values(form, dtype, seed);
    switch (form->kind) {
    case 'b':
    case 'v': return sample(form->shape, WK_F64, -2.5, 2.5, seed);
    case 'p': return sample(form->shape, WK_F64, 0.5, 3, seed);
    case 'u': return sample(form->shape, WK_F64, 0.1, 0.9, seed);
    case 'g': return sample(form->shape, WK_F64, 1.2, 3, seed);
    default: return whole_values(form, dtype, seed);
    }
}

wk_tensor *make_operand(const operand_form *form, wk_dtype dtype, int position) {
    if (form->kind == 't') return NULL;
    wk_scope scope = wk_scope_begin();
    wk_tensor *t = wk_to_device(wk_cast(values_for(form, dtype, 7 + (uint64_t)position), dtype), device_under_test());
    assert_ok(t);
    return wk_scope_return(scope, t);
}

arguments make_arguments(const row *r, wk_dtype dtype, extents sizes) {
    signature forms = signature_of(r, sizes);
    arguments given = {.sizes = sizes, .device = device_under_test()};
    for (int i = 0; i < forms.count; i++) {
        given.dtypes[i] = is_data(&forms.at[i]) ? dtype : is_index(&forms.at[i]) ? WK_I64 : WK_BOOL;
        given.at[i] = make_operand(&forms.at[i], given.dtypes[i], i);
    }
    return given;
}

arguments moved_to(arguments given, const wk_device *where) {
    given.device = where;
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (given.at[i] && !is_number(given.at[i])) given.at[i] = wk_to_device(given.at[i], where);
    return given;
}

arguments converted_to(const row *r, arguments given, wk_dtype dtype) {
    signature forms = signature_of(r, given.sizes);
    for (int i = 0; i < forms.count; i++) {
        if (!is_data(&forms.at[i]) || (forms.at[i].kind == 'b' && given.dtypes[i] == WK_BOOL)) continue;
        given.dtypes[i] = dtype;
        if (given.at[i]) given.at[i] = wk_cast(given.at[i], dtype);
    }
    return given;
}

/* Whether to try operand `odd` in dtype `own`, among data of dtype `usual`. */
static bool is_new_mix(const signature *forms, int odd, wk_dtype own, wk_dtype usual) {
    const operand_form *form = &forms->at[odd];
    if (!is_data(form))
        return usual == WK_F32 && form->kind != 'k' && (form->kind == 'm' || form->kind == 'i' || own != WK_BOOL);
    int before = 0, others = 0;
    for (int i = 0; i < forms->count; i++) {
        before += i < odd && is_data(&forms->at[i]);
        others += i != odd && is_data(&forms->at[i]);
    }
    return own != usual && (before || others > 1); /* of two, either one as the odd one gives all pairs */
}

void for_each_mix(const row *r, void (*check)(const row *r, arguments *given)) {
    signature forms = signature_of(r, small_extents);
    wk_tensor *made[MOST_OPERANDS][DTYPE_COUNT];
    for (int i = 0; i < forms.count; i++)
        for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) made[i][dtype] = make_operand(&forms.at[i], dtype, i);

    for (wk_dtype usual = WK_BOOL; usual <= WK_F64; usual++) {
        arguments uniform = make_arguments(r, usual, small_extents);
        check(r, &uniform);
        for (int odd = 0; odd < forms.count; odd++) {
            for (wk_dtype own = WK_BOOL; own <= WK_F64; own++) {
                if (!is_new_mix(&forms, odd, own, usual)) continue;
                wk_scope scope = wk_scope_begin();
                arguments mixed = uniform;
                mixed.dtypes[odd] = own;
                mixed.at[odd] = made[odd][own];
                check(r, &mixed);
                wk_scope_end(scope);
            }
        }
    }
}

wk_tensor *laid_out(const wk_tensor *t, layout how) {
    wk_dims shape = wk_shape_of(t), room = shape;
    if (how == BROADCAST) return shape.count ? wk_expand(wk_clone(wk_slice(t, -1, 0, 1, 1)), shape) : wk_clone(t);

    wk_dims reversed = {.count = shape.count};
    for (int i = 0; i < shape.count; i++) {
        reversed.at[i] = shape.count - 1 - i;
        room.at[i] = how == TRANSPOSED ? shape.at[reversed.at[i]] : how == STEPPED ? 2 * shape.at[i] + 1 : shape.at[i];
    }
    wk_tensor *filler = wk_dtype_is_float(wk_dtype_of(t)) ? wk_float(NAN) : wk_int(99);
    wk_tensor *memory =
        wk_full(WK_DIMS(wk_numel(wk_empty(room, WK_U8, NULL)) + 2), filler, wk_dtype_of(t), wk_device_of(t));
    wk_tensor *target = wk_view(wk_slice(memory, 0, 1, -1, 1), room);
    if (how == TRANSPOSED) target = wk_permute(target, reversed);
    for (int i = 0; how == STEPPED && i < shape.count; i++) target = wk_slice(target, i, 1, INT64_MAX, 2);
    assert_ok(wk_copy_(target, t));
    return target;
}
