/* The table of operations, which drives the tests in this folder. Its rows are in rows/; rows.c says how to write one.
 *
 * WICK_TEST_DEVICE names the device under test ("cpu" if unset), and WICK_TEST_OPERATION keeps one operation's rows.
 * WICK_TEST_SHARE keeps a part of them (judge.c). */
#pragma once
#include "support/support.h"
#include "tensor/tensor.h"

enum { MOST_OPERANDS = 5, MOST_RESULTS = 8 };

/* The lengths of the axes that rows call A, B, C and H. */
typedef struct {
    int64_t rows, columns, width, side;
} extents;

extern const extents small_extents, large_extents;

/* One call's arguments. */
typedef struct {
    wk_tensor *at[MOST_OPERANDS];
    wk_dtype dtypes[MOST_OPERANDS];
    extents sizes;
    const wk_device *device;

    /* The plain arguments whose bits are set in `replaced` take these values instead of the row's. */
    uint64_t replaced;
    int64_t integer;
    double real;
    int plain_count; /* how many the last call had */
} arguments;

/* What a call gave: a failure, or tensors. */
typedef struct {
    const void *failure;
    int count;
    wk_tensor *at[MOST_RESULTS];
    bool ranked; /* the second tensor holds positions */
} outcome;

/* The result's dtype for these dtypes of the operands that are neither indices nor masks; WK_AUTO for an error. */
typedef wk_dtype dtype_rule(const wk_dtype *dtypes, int count);

enum {
    ELEMENTWISE = 1 << 0,
    RANDOM = 1 << 1,              /* the values are drawn, and depend on the dtype */
    UNSET = 1 << 2,               /* the values mean nothing */
    DATA_SHAPED = 1 << 3,         /* the result's shape depends on the data, so "meta" refuses */
    CONSTANT = 1 << 4,            /* the result does not depend on the operands' values, and has no history */
    BROADCASTS = 1 << 5,          /* the row's own call broadcasts implicitly */
    FILLS = 1 << 6,               /* in place, it takes a target whose elements share memory */
    ROUNDS = 1 << 7,              /* an integer result is the nearest that the dtype holds, not a wrapped one */
    INVERTS = 1 << 8,             /* a bool result is the lowest bit of the integer one */
    WRAPS = 1 << 9,               /* as in PyTorch, a step on the way may overflow an integer dtype */
    NOT_THE_DERIVATIVE = 1 << 10, /* PyTorch's gradient, which wick follows, is not the derivative here */
};

typedef struct {
    const char *name, *file;
    int line;
    unsigned flags;
    const char *operands;
    dtype_rule *rule;
    outcome (*plain)(arguments *given), (*in_place)(arguments *given); /* either may be NULL */
} row;

extern const row rows[];
extern const size_t row_count;

/* ---- Operands (operands.c) ---- */

typedef struct {
    char kind; /* a letter; see rows.c */
    bool optional;
    bool is_state; /* the call may write it, and it has no gradient */
    int64_t bound; /* of an index */
    wk_dims shape;
} operand_form;

typedef struct {
    int count;
    operand_form at[MOST_OPERANDS];
} signature;

signature signature_of(const row *r, extents sizes);

static inline bool is_index(const operand_form *form) {
    return form->kind == 'i' || form->kind == 's' || form->kind == 'd';
}

/* Whether the operand's dtype counts in the row's rule. */
static inline bool is_data(const operand_form *form) {
    return !is_index(form) && form->kind != 'm' && form->kind != 'k';
}

const wk_device *device_under_test(void);

/* Repeatable values for operand number `position`, on the device under test. */
wk_tensor *make_operand(const operand_form *form, wk_dtype dtype, int position);

/* Arguments with data of one dtype, i64 indices and bool masks. */
arguments make_arguments(const row *r, wk_dtype dtype, extents sizes);

/* The same values on another device, or with the data in another dtype. */
arguments moved_to(arguments given, const wk_device *where);
arguments converted_to(const row *r, arguments given, wk_dtype dtype);

/* Calls `check` with each dtype for all the data, each pair of dtypes in which one operand is the odd one out, and each
 * dtype of each index and mask. */
void for_each_mix(const row *r, void (*check)(const row *r, arguments *given));

typedef enum { TRANSPOSED, OFFSET, STEPPED, BROADCAST, LAYOUTS } layout;

extern const char *const layout_names[LAYOUTS];

/* The tensor's values in this layout, with other values in the gaps. BROADCAST repeats the first entry of the last
 * axis, and so changes them. */
wk_tensor *laid_out(const wk_tensor *t, layout how);

/* ---- Dtypes (rules.c) ---- */

/* The dtype that the row promises for these arguments, or WK_AUTO for an error. */
wk_dtype promised_dtype(const row *r, const arguments *given);

/* f32, or i32 for a row that refuses floats. */
wk_dtype usual_dtype(const row *r);

/* ---- Running (run.c) ---- */

/* The plain form; for a row that has none, the form in place on a copy of the first operand. */
outcome run(const row *r, arguments *given);

/* The form in place, on the first operand itself. */
outcome run_in_place(const row *r, arguments *given);

/* The form in place, on a copy of the first operand. */
outcome run_on_copy(const row *r, arguments *given);

typedef outcome runner(const row *r, arguments *given);

/* Calls `check` with run and, for a row that has both forms, with run_on_copy. */
void for_each_form(const row *r, void (*check)(const row *r, runner *form));

/* Runs the call with each float operand as a leaf, then backward from fixed gradients. Gives each operand's gradient,
 * with NULL where there is none; or no entries, if no float went in or none came out. */
outcome run_backward(const row *r, arguments given, runner *forward);

/* Whether this operand should get a gradient from a float result. */
bool is_differentiable(const operand_form *form, const wk_tensor *t);

/* ---- Judging (judge.c). A complaint is printed at once, and fails the test when all rows have run. ---- */

/* Calls `check` for each row in a scope, and fails if it complained. */
void for_each_row(void (*check)(const row *r));

/* Says what is being tried, for the complaints that follow. */
void trying(const char *format, ...) PRINTF_LIKE(1, 2);

/* Returns false. */
bool complain(const arguments *given, const char *format, ...) PRINTF_LIKE(2, 3);

bool expect_answer(const arguments *given, const outcome *got);

/* An error of this kind (or with WK_ERROR_NONE, any) in the name of the row's operation. */
bool expect_error(const row *r, const arguments *given, const outcome *got, wk_error_kind kind);

/* The same error text, or the same shapes and dtypes. */
bool expect_same_form(const arguments *given, const outcome *got, const outcome *expected);

/* The same form and the same bits. */
bool expect_identical(const arguments *given, const outcome *got, const outcome *expected);

/* The same form, and floats that differ by no more than another order of sums and one last rounding can explain. */
bool expect_close(const arguments *given, const outcome *got, const outcome *expected);

/* The values that the call gives in f64 (in i64, if it takes no floats) on the CPU, rounded once. */
bool expect_exact_rounded(const row *r, const arguments *given, const outcome *got);

/* The same form from the same call on "meta". */
bool expect_same_on_meta(const row *r, const arguments *given, const outcome *got);

/* Elements within absolute + relative * |expected|, for tensor number `position` of an outcome. */
bool expect_within(const arguments *given, int position, const wk_tensor *got, const wk_tensor *expected,
                   double absolute, double relative);

/* The largest finite magnitude, or 1 if that is more. */
double largest_of(const wk_tensor *t);

/* The elements as f64 in row-major order, valid until the scope ends. */
const double *elements_of(const wk_tensor *t);
