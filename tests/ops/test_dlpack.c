/* DLPack from C: what is lent, what is refused, and when each deleter runs. */
#include "ops/dlpack_abi.h"
#include "support/support.h"

static int returns;
static void count_versioned(struct DLManagedTensorVersioned *managed __attribute__((unused))) { returns++; }
static void count_legacy(struct DLManagedTensor *managed __attribute__((unused))) { returns++; }

static float numbers[7] = {9, 0, 1, 2, 3, 4, 5};
static int64_t two_by_three[] = {2, 3};

/* Another library's f32[2, 3], which starts one element into its memory. */
static struct DLManagedTensorVersioned foreign(void) {
    returns = 0;
    dlpack_tensor described = {numbers, DLPACK_CPU, 0, 2, {DLPACK_FLOAT, 32, 1}, two_by_three, NULL, sizeof(float)};
    return (struct DLManagedTensorVersioned){1, 0, NULL, count_versioned, 0, described};
}

TEST(a_loan_describes_the_view_and_outlives_it) {
    size_t before = wk_memory_in_use(NULL);
    struct DLManagedTensorVersioned *lent;
    wk_scope scope = wk_scope_begin();
    wk_tensor *whole = TENSOR(WK_I16, WK_DIMS(2, 3), 0, 1, 2, 3, 4, 5);
    assert_ok(wk_to_dlpack(wk_t(wk_narrow(whole, 1, 1, 2)), &lent));
    wk_scope_end(scope);
    const dlpack_tensor *t = &lent->tensor;
    assert_true(lent->major == 1 && lent->flags == 0 && t->device_type == 1 && t->rank == 2);
    assert_true(t->dtype.code == 0 && t->dtype.bits == 16 && t->dtype.lanes == 1);
    assert_true(t->shape[0] == 2 && t->shape[1] == 2 && t->strides[0] == 1 && t->strides[1] == 3);
    assert_int_equal(((int16_t *)t->data)[4], 5);
    lent->deleter(lent);
    assert_int_equal(wk_memory_in_use(NULL), before);
}

TEST(every_dtype_comes_back_over_the_same_memory) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        wk_tensor *original = wk_zeros(WK_DIMS(2), dtype, NULL);
        struct DLManagedTensorVersioned *versioned;
        struct DLManagedTensor *legacy;
        assert_ok(wk_to_dlpack(original, &versioned));
        assert_ok(wk_to_dlpack_legacy(wk_from_dlpack(versioned), &legacy));
        wk_tensor *back = wk_from_dlpack_legacy(legacy);
        assert_tensor(back, dtype, WK_DIMS(2));
        assert_ok(wk_fill_(back, wk_int(1)));
        assert_values(original, 1, 1);
    }
}

TEST(the_deleter_runs_once_after_the_last_view) {
    struct DLManagedTensorVersioned managed = foreign();
    struct DLManagedTensor legacy = {managed.tensor, NULL, count_legacy};
    wk_tensor *borrowed[] = {wk_from_dlpack(&managed), wk_from_dlpack_legacy(&legacy)};
    for (int i = 0; i < 2; i++) {
        wk_tensor *row = wk_select(borrowed[i], 0, 1);
        wk_release(borrowed[i]);
        assert_values(row, 3, 4, 5);
        assert_int_equal(returns, i);
        wk_release(row);
        assert_int_equal(returns, i + 1);
    }
    managed.deleter = NULL;
    wk_release(wk_from_dlpack(&managed));
}

TEST(read_only_memory_stays_so) {
    struct DLManagedTensorVersioned managed = foreign(), *lent;
    struct DLManagedTensor *legacy;
    managed.flags = DLPACK_READ_ONLY;
    wk_tensor *borrowed = wk_from_dlpack(&managed);
    assert_true(wk_is_read_only(borrowed));
    assert_refused(wk_to_dlpack_legacy(borrowed, &legacy), WK_ERROR_ARGUMENT, "read-only", "clone");
    assert_null(legacy);
    assert_ok(wk_to_dlpack(borrowed, &lent));
    assert_int_equal(lent->flags, 1);
    lent->deleter(lent);
    wk_release(borrowed);
}

TEST(a_refused_tensor_is_still_the_callers) {
    struct DLManagedTensorVersioned bad[8];
    for (size_t i = 0; i < COUNT_OF(bad); i++) bad[i] = foreign();
    bad[0].major = 2;
    bad[1].tensor.device_type = 2;
    bad[2].tensor.dtype.lanes = 4;
    bad[3].tensor.rank = 17;
    bad[4].tensor.strides = (int64_t[]){3, -1};
    bad[5].tensor.byte_offset = 1;
    bad[6].tensor.shape = NULL;
    bad[7].tensor.shape = (int64_t[]){2, -3};
    assert_refused(wk_from_dlpack(&bad[0]), WK_ERROR_ARGUMENT, "from_dlpack", "2.0");
    assert_refused(wk_from_dlpack(&bad[1]), WK_ERROR_DEVICE, "device type 2");
    assert_refused(wk_from_dlpack(&bad[2]), WK_ERROR_DTYPE, "4 lanes");
    assert_refused(wk_from_dlpack(&bad[3]), WK_ERROR_LIMIT, "17 axes");
    assert_refused(wk_from_dlpack(&bad[4]), WK_ERROR_ARGUMENT, "axis 1", "negative stride");
    assert_refused(wk_from_dlpack(&bad[5]), WK_ERROR_ARGUMENT, "align");
    assert_refused(wk_from_dlpack(&bad[6]), WK_ERROR_ARGUMENT, "shape is NULL");
    assert_true(wk_failed(wk_from_dlpack(&bad[7])));
    assert_refused(wk_from_dlpack(NULL), WK_ERROR_ARGUMENT, "NULL");
    assert_refused(wk_from_dlpack_legacy(NULL), WK_ERROR_ARGUMENT, "NULL");
    assert_int_equal(returns, 0);
}

TEST(what_cannot_be_lent) {
    struct DLManagedTensorVersioned *lent;
    wk_tensor *tracked = wk_ones(WK_DIMS(2), WK_F32, NULL);
    assert_refused(wk_to_dlpack(tracked, NULL), WK_ERROR_ARGUMENT, "out is NULL");
    assert_ok(wk_requires_grad_(tracked, true));
    assert_refused(wk_to_dlpack(tracked, &lent), WK_ERROR_AUTOGRAD, "detach");
    assert_refused(wk_to_dlpack(wk_ones(WK_DIMS(2), WK_F32, wk_device_open("meta")), &lent), WK_ERROR_DEVICE, "meta");
    assert_null(lent);
}

static const void *lend_and_borrow(void *context) {
    struct DLManagedTensorVersioned *lent;
    wk_error *error = wk_to_dlpack(context, &lent);
    if (error) return error;
    wk_tensor *borrowed = wk_from_dlpack(lent);
    if (wk_failed(borrowed)) lent->deleter(lent);
    return borrowed;
}

TEST(lack_of_memory_loses_nothing) {
    assert_true(sweep_faults(FAULT_ALLOCATE, lend_and_borrow, wk_ones(WK_DIMS(2), WK_F32, NULL)) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_loan_describes_the_view_and_outlives_it),
        CASE(every_dtype_comes_back_over_the_same_memory),
        CASE(the_deleter_runs_once_after_the_last_view),
        CASE(read_only_memory_stays_so),
        CASE(a_refused_tensor_is_still_the_callers),
        CASE(what_cannot_be_lent),
        CASE(lack_of_memory_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
