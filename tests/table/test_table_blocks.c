/* Every operation answers for an operand of a block dtype as it does for that operand's f32 values. */
#include "ops/op.h"
#include "table/table.h"

/* Each length that may be a last axis is one block. */
static const extents block_extents = {32, 32, 32, 32};

static outcome decoded(outcome got) {
    for (int i = 0; !got.failure && i < got.count; i++)
        if (dtype_is_block(wk_dtype_of(got.at[i]))) got.at[i] = wk_cast(got.at[i], WK_F32);
    return got;
}

static int compared;

static void check_row(const row *r) {
    if (r->flags & UNSET || usual_dtype(r) != WK_F32) return;
    signature forms = signature_of(r, block_extents);
    for (int i = 0; i < forms.count; i++) {
        const wk_dims *shape = &forms.at[i].shape;
        if (!is_data(&forms.at[i]) || forms.at[i].is_state || !shape->count || shape->at[shape->count - 1] % 32)
            continue;
        trying("operand %d as q8_0", i);
        arguments quantized = make_arguments(r, WK_F32, block_extents),
                  plain = make_arguments(r, WK_F32, block_extents);
        quantized.at[i] = wk_cast(quantized.at[i], WK_Q8_0);
        plain.at[i] = wk_cast(quantized.at[i], WK_F32);
        outcome expected = run(r, &plain), got = decoded(run(r, &quantized));
        if (expected.failure) expect_error(r, &quantized, &got, wk_error_kind_of(expected.failure));
        else expect_close(&quantized, &got, &expected);
        if (i == 0 && r->in_place) {
            got = run_in_place(r, &quantized);
            expect_error(r, &quantized, &got, WK_ERROR_NONE);
        }
        compared++;
    }
}

TEST(a_block_operand_is_its_values) {
    op_fusion_enabled = false; /* linear's kernel rounds its input */
    for_each_row(check_row);
    op_fusion_enabled = true;
    assert_in_range(compared, 200, INT32_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(a_block_operand_is_its_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
