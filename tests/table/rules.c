/* The rules by which rows state their result's dtype. */
#include "table/rules.h"

static bool is_unsigned(wk_dtype dtype) { return dtype >= WK_U8 && dtype <= WK_U64; }

static wk_dtype or_f32(wk_dtype dtype) { return dtype == WK_AUTO || wk_dtype_is_float(dtype) ? dtype : WK_F32; }

/* wk_dtype lists bool, the unsigned, the signed and the floats, each from narrow to wide. */
static wk_dtype join(wk_dtype x, wk_dtype y) {
    wk_dtype low = x < y ? x : y, high = x < y ? y : x;
    if (low == WK_AUTO) return WK_AUTO;
    if (low == WK_F8E4M3 && high == WK_F8E5M2) return WK_F16;
    if (low == WK_F16 && high == WK_BF16) return WK_F32;
    if (!is_unsigned(low) || is_unsigned(high) || wk_dtype_is_float(high)) return high;
    for (wk_dtype both = high; both <= WK_I64; both++)
        if (wk_dtype_size(both) > wk_dtype_size(low)) return both;
    return WK_AUTO;
}

wk_dtype promoted(const wk_dtype *dtypes, int count) {
    wk_dtype joint = dtypes[0];
    for (int i = 1; i < count; i++) joint = join(joint, dtypes[i]);
    return joint;
}

wk_dtype numeric(const wk_dtype *dtypes, int count) {
    return promoted(dtypes, count) == WK_BOOL ? WK_AUTO : promoted(dtypes, count);
}

wk_dtype no_bool_operand(const wk_dtype *dtypes, int count) {
    for (int i = 0; i < count; i++)
        if (dtypes[i] == WK_BOOL) return WK_AUTO;
    return promoted(dtypes, count);
}

wk_dtype bits(const wk_dtype *dtypes, int count) {
    return wk_dtype_is_float(promoted(dtypes, count)) ? WK_AUTO : promoted(dtypes, count);
}

wk_dtype integral(const wk_dtype *dtypes, int count) { return numeric(dtypes, count) ? bits(dtypes, count) : WK_AUTO; }

wk_dtype floating(const wk_dtype *dtypes, int count) { return or_f32(promoted(dtypes, count)); }

wk_dtype floats_only(const wk_dtype *dtypes, int count) {
    for (int i = 0; i < count; i++)
        if (!wk_dtype_is_float(dtypes[i])) return WK_AUTO;
    return promoted(dtypes, count);
}

wk_dtype compared(const wk_dtype *dtypes, int count) { return promoted(dtypes, count) ? WK_BOOL : WK_AUTO; }

wk_dtype truth(const wk_dtype *dtypes, int count) {
    (void)dtypes, (void)count;
    return WK_BOOL;
}

wk_dtype positions(const wk_dtype *dtypes, int count) {
    (void)dtypes, (void)count;
    return WK_I64;
}

wk_dtype drawn(const wk_dtype *dtypes, int count) { return floats_only(dtypes, count) ? WK_I64 : WK_AUTO; }

wk_dtype first(const wk_dtype *dtypes, int count) {
    (void)count;
    return dtypes[0];
}

wk_dtype last(const wk_dtype *dtypes, int count) { return dtypes[count - 1]; }

wk_dtype last_float(const wk_dtype *dtypes, int count) { return floats_only(dtypes + count - 1, 1); }

wk_dtype same(const wk_dtype *dtypes, int count) {
    for (int i = 1; i < count; i++)
        if (dtypes[i] != dtypes[0]) return WK_AUTO;
    return dtypes[0];
}

wk_dtype summed(const wk_dtype *dtypes, int count) { return floats_only(dtypes, count) ? dtypes[0] : WK_I64; }

wk_dtype product(const wk_dtype *dtypes, int count) {
    bool any_f32 = false;
    for (int i = 0; i < count; i++) any_f32 |= dtypes[i] == WK_F32;
    return any_f32 && floats_only(dtypes, count) == WK_F32 ? WK_F32 : same(dtypes, count);
}

wk_dtype float_product(const wk_dtype *dtypes, int count) { return or_f32(product(dtypes, count)); }

wk_dtype first_or_f32(const wk_dtype *dtypes, int count) { return or_f32(first(dtypes, count)); }

wk_dtype first_float(const wk_dtype *dtypes, int count) { return floats_only(dtypes, count) ? dtypes[0] : WK_AUTO; }

wk_dtype product_of_floats(const wk_dtype *dtypes, int count) {
    return floats_only(dtypes, count) ? product(dtypes, count) : WK_AUTO;
}

wk_dtype attended(const wk_dtype *dtypes, int count) {
    return integral(dtypes + count - 1, 1) ? WK_AUTO : float_product(dtypes, count - 1);
}

wk_dtype squared(const wk_dtype *dtypes, int count) { return numeric(dtypes, count) ? dtypes[0] : WK_I64; }

wk_dtype any_or_all(const wk_dtype *dtypes, int count) { return same(dtypes, count) == WK_U8 ? WK_U8 : WK_BOOL; }

wk_dtype true_quotient(const wk_dtype *dtypes, int count) {
    return wk_dtype_is_float(promoted(dtypes + count - 2, 2)) ? promoted(dtypes, count) : WK_AUTO;
}

wk_dtype pooled(const wk_dtype *dtypes, int count) { return dtypes[0] == WK_I64 ? WK_I64 : floating(dtypes, count); }

wk_dtype pixels(const wk_dtype *dtypes, int count) { return dtypes[0] == WK_U8 ? WK_U8 : floating(dtypes, count); }

wk_dtype soft_labels(const wk_dtype *dtypes, int count) {
    return wk_dtype_is_float(dtypes[1]) ? promoted(dtypes, count) : WK_AUTO;
}

wk_dtype promised_dtype(const row *r, const arguments *given) {
    signature forms = signature_of(r, given->sizes);
    wk_dtype data[MOST_OPERANDS] = {WK_AUTO};
    int count = 0;
    for (int i = 0; i < forms.count; i++) {
        wk_dtype own = given->dtypes[i];
        if (forms.at[i].kind == 'm' && own != WK_BOOL) return WK_AUTO;
        if (is_index(&forms.at[i]) && !integral(&own, 1)) return WK_AUTO;
        if (is_data(&forms.at[i])) data[count++] = own;
    }
    return r->rule(data, count);
}

wk_dtype usual_dtype(const row *r) {
    arguments given = make_arguments(r, WK_F32, small_extents);
    return promised_dtype(r, &given) ? WK_F32 : WK_I32;
}
