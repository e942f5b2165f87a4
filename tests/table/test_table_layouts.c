/* Every operation with each operand in each layout, and with shapes other than its row's. */
#include "table/table.h"

static const wk_dtype dtypes[] = {WK_F32, WK_BF16, WK_F64, WK_I32, WK_U8};

static arguments made_contiguous(arguments given) {
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (given.at[i]) given.at[i] = wk_contiguous(given.at[i]);
    return given;
}

/* Operand `which` in this layout, or all of them if it is negative. */
static void check_layout(const row *r, arguments given, int which, layout how) {
    wk_scope scope = wk_scope_begin();
    trying("operand %d %s", which, layout_names[how]);
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (given.at[i] && (which < 0 || i == which)) given.at[i] = laid_out(given.at[i], how);
    arguments dense = made_contiguous(given);
    outcome got = run(r, &given), expected = run(r, &dense);
    if (r->flags & UNSET) expect_same_form(&given, &got, &expected);
    else expect_close(&given, &got, &expected);

    trying("the gradients with operand %d %s", which, layout_names[how]);
    got = run_backward(r, given, run), expected = run_backward(r, dense, run);
    expect_close(&given, &got, &expected);
    wk_scope_end(scope);
}

static void check_layouts(const row *r) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        arguments given = make_arguments(r, dtypes[i], small_extents);
        for (int which = given.at[1] ? -1 : 0; which < MOST_OPERANDS; which++)
            for (layout how = 0; how < LAYOUTS && (which < 0 || given.at[which]); how++)
                check_layout(r, given, which, how);
    }
}

TEST(each_layout_gives_the_contiguous_result) { for_each_row(check_layouts); }

/* Whatever the shapes, the call is refused in its own name, or is right and has gradients. */
static void check_any_shapes(const row *r, arguments *given, bool must_answer) {
    outcome got = run(r, given);
    if (got.failure && must_answer) expect_answer(given, &got);
    else if (got.failure) expect_error(r, given, &got, WK_ERROR_NONE);
    else expect_exact_rounded(r, given, &got);

    /* Only the data show that an index is out of range. */
    if (wk_error_kind_of(got.failure) != WK_ERROR_INDEX && !(got.failure && r->flags & DATA_SHAPED))
        expect_same_on_meta(r, given, &got);
    if (got.failure) return;
    outcome grads = run_backward(r, *given, run);
    if (!expect_answer(given, &grads)) return;
    signature forms = signature_of(r, given->sizes);
    for (int i = 0; i < grads.count && !(r->flags & CONSTANT) && r->plain; i++)
        if (is_differentiable(&forms.at[i], given->at[i]) && !grads.at[i])
            complain(given, "operand %d got no gradient", i);
}

static void check_short_axes(const row *r) {
    for (int axis = 0; axis < 4; axis++) {
        for (int64_t length = 0; length < 2; length++) {
            extents sizes = small_extents;
            *(int64_t *[]){&sizes.rows, &sizes.columns, &sizes.width, &sizes.side}[axis] = length;
            if (!strchr(r->operands, "ABCH"[axis]) && axis > 1) continue;
            trying("%c = %d", "ABCH"[axis], (int)length);
            arguments given = make_arguments(r, usual_dtype(r), sizes);
            check_any_shapes(r, &given, r->flags & ELEMENTWISE);
        }
    }
}

TEST(empty_axes_and_axes_of_one_entry_give_an_answer_or_an_error) { for_each_row(check_short_axes); }

static wk_tensor *first_element(const wk_tensor *t) { return wk_select(wk_flatten(t, 0, -1), 0, 0); }

static void check_no_axes(const row *r) {
    arguments given = make_arguments(r, usual_dtype(r), small_extents);
    outcome whole = run(r, &given);
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (given.at[i]) given.at[i] = first_element(given.at[i]);
    check_any_shapes(r, &given, r->flags & ELEMENTWISE);
    if (!(r->flags & ELEMENTWISE) || !expect_answer(&given, &whole)) return;
    outcome got = run(r, &given), expected = {.count = 1, .at = {first_element(whole.at[0])}};
    expect_close(&given, &got, &expected);
}

TEST(zero_d_operands_give_an_answer_or_an_error) { for_each_row(check_no_axes); }

/* The shapes near `shape`: for each axis, it is empty, 1, longer or gone; then an axis more, all axes, and none. */
static bool nearby_shape(wk_dims *shape, int number) {
    int axis = number / 4, rank = shape->count;
    if (axis < rank) {
        shape->at[axis] = (int64_t[]){0, 1, shape->at[axis] + 1, 0}[number % 4];
        if (number % 4 == 3)
            memmove(&shape->at[axis], &shape->at[axis + 1], (size_t)(--shape->count - axis) * sizeof(int64_t));
        return true;
    }
    if (number - 4 * rank > 2) return false;
    shape->count = (int[]){rank + 1, WK_MAX_RANK, 0}[number % 4];
    for (int i = shape->count - 1, added = shape->count - rank; i >= 0; i--)
        shape->at[i] = i >= added ? shape->at[i - added] : 1;
    return true;
}

/* Each operand in turn, and then all of them together. */
static void check_nearby_shapes(const row *r) {
    signature forms = signature_of(r, small_extents);
    arguments usual = make_arguments(r, usual_dtype(r), small_extents);
    for (int which = forms.count > 1 ? -1 : 0; which < forms.count; which++) {
        bool any = true;
        for (int number = 0; any; number++) {
            wk_scope scope = wk_scope_begin();
            arguments given = usual;
            any = false;
            for (int i = 0; i < forms.count; i++) {
                operand_form form = forms.at[i];
                if ((which >= 0 && i != which) || !nearby_shape(&form.shape, number)) continue;
                given.at[i] = make_operand(&form, given.dtypes[i], i);
                any = true;
            }
            if (any) check_any_shapes(r, &given, false);
            wk_scope_end(scope);
        }
    }
}

TEST(other_shapes_give_an_answer_or_an_error) { for_each_row(check_nearby_shapes); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(each_layout_gives_the_contiguous_result),
        CASE(empty_axes_and_axes_of_one_entry_give_an_answer_or_an_error),
        CASE(zero_d_operands_give_an_answer_or_an_error),
        CASE(other_shapes_give_an_answer_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
