/* What the host passes to each kernel. Both sides compile this file, and every field lies on its natural boundary.
 *
 * A launch has up to five operands and eight choices. A choice is a small number that steers the kernel, as the
 * operands' dtypes do. A general kernel reads them all at run time; a specialized one has them as constants. A float
 * travels as its bits in the compute type. */
#pragma once
#include <stdint.h>

enum { GROUP = 256 }; /* the workers that run together and share local memory */
enum { OPERANDS = 5, CHOICES = 8, LOOP_OPERANDS = 4, MOST_LOOPS = 16 };

typedef struct {
    int64_t offsets[OPERANDS]; /* in bytes */
    uint64_t dtypes, choices;  /* a byte each; an absent operand's dtype is 0 */
} launch_head;

/* One of a nest of loops, of which the first is the innermost. */
typedef struct {
    int64_t size, strides[LOOP_OPERANDS];
} loop;

/* The user's call, for an error that is read after it has returned: its number, and its name as text. */
enum { NAME_WORDS = 5 };
typedef struct {
    uint64_t call, name[NAME_WORDS];
} origin;

/* The bad data that kernels have met since the host last looked. */
typedef struct {
    uint32_t claimed, is_signed; /* these and the next three tell of the first bad index */
    int64_t index, limit;
    uint64_t name[NAME_WORDS];
    uint64_t spoiled_call;      /* the latest with a bad index, whose scatters then write nothing */
    uint64_t zero_divisor_call; /* the latest that divided an integer by 0 */
} fault_record;

/* ---- Elementwise: each group takes MAP_SPAN elements. ---- */

enum { MAP_SPAN = 4 * GROUP };
enum { MAP_RANK, MAP_FORMULA, MAP_DTYPE };
typedef struct {
    int64_t count;
    uint64_t parameters[3], constants[3]; /* a constant stands for an absent input */
    uint64_t call;
    loop loops[MOST_LOOPS];
} map_arguments;

enum { GATHER_RANK, GATHER_WRAPS };
typedef struct {
    int64_t count, limit, stride;
    origin from;
    loop loops[MOST_LOOPS];
} gather_arguments;

typedef struct {
    int64_t count, width, limit, stride;
    origin from;
} decode_arguments;

enum { RANDOM_KIND };
typedef struct {
    int64_t count;
    uint64_t seed, stream;
} random_arguments;

enum { ROTARY_RANK };
typedef struct {
    int64_t count, out_gap, in_gap; /* between the two elements of a pair */
    loop loops[MOST_LOOPS];
} rotary_arguments;

enum { UPDATE_KIND, UPDATE_NESTEROV };
typedef struct {
    int64_t count;
    uint64_t rate, decay, shrink, momentum, gain, keep, square_gain, scale, eps;
} update_arguments;

/* ---- Along axes: 2^TEAM_BITS workers share a line. With TEAM_ACROSS, neighbors take different lines. ---- */

enum { TEAM_BITS, TEAM_ACROSS, TEAM_CHOICES };

enum { REDUCE_COMBINE = TEAM_CHOICES, REDUCE_DTYPE, REDUCE_KEPT_RANK, REDUCE_COMBINED_RANK };
typedef struct {
    int64_t lines, length, parts, part_length;
    loop loops[MOST_LOOPS + 1]; /* the kept ones, then the combined ones */
} reduce_arguments;

enum { ROWS_RANK = TEAM_CHOICES, ROWS_VARIANT }; /* the variant is log_softmax, or the centered norm */
typedef struct {
    int64_t lines, length, strides[LOOP_OPERANDS];
    uint64_t eps;
    loop loops[MOST_LOOPS];
} rows_arguments;

enum { SCAN_RANK, SCAN_COMBINE, SCAN_DTYPE, SCAN_TOTALS_ONLY };
typedef struct {
    int64_t lines, length, parts, part_length, strides[LOOP_OPERANDS];
    loop loops[MOST_LOOPS];
} scan_arguments;

enum { SORT_RUN = 32 }; /* the length of the first sorted runs */
enum { SORT_STAGE, SORT_RANK, SORT_ORDER };
enum { STAGE_FIRST_RUNS, STAGE_MERGE, STAGE_RESULTS };
enum { ORDER_RISING, ORDER_FALLING, ORDER_INDICES, ORDER_WRAPPED_INDICES };
typedef struct {
    int64_t lines, length, run, kept, limit, strides[LOOP_OPERANDS];
    origin from;
    loop loops[MOST_LOOPS];
} sort_arguments;

enum { SCATTER_RANK, SCATTER_COMBINE };
typedef struct {
    int64_t count, length, limit, out_stride, in_stride;
    uint64_t call;
    loop loops[MOST_LOOPS];
} scatter_arguments;

/* ---- Products ---- */

enum { RUN = 8 }; /* neighboring elements that one worker loads at once */
enum { TILE = 64, FEW_ROWS = 8, FEW_ROWS_COLUMNS = 8 };
enum { PRODUCT_RANK, PRODUCT_ROWS, PRODUCT_A_ALONG_K, PRODUCT_B_ALONG_K, PRODUCT_IN_RUNS };
typedef struct {
    int64_t m, n, k, out_row, out_column, a_row, a_column, b_row, b_column, bias_row, bias_column;
    loop loops[MOST_LOOPS - 2]; /* over the batch */
} product_arguments;

enum { ATTENTION_MOST_ROWS = 8, ATTENTION_WIDEST = GROUP };
enum { ATTENTION_ROWS, ATTENTION_CAUSAL, ATTENTION_IN_RUNS, ATTENTION_COLUMN_BITS, ATTENTION_IN_PARTS };
enum { PART_HIGHEST, PART_TOTAL, PART_SUMS }; /* what a part of the keys leaves for each query */
typedef struct {
    int64_t heads, heads_per_key, queries, keys, width, out_width;
    int64_t earlier;            /* when causal, query i sees the keys up to i + earlier */
    int64_t parts, part_length; /* of the keys */
    int64_t strides[OPERANDS][4];
    uint64_t scale;
} attention_arguments;

typedef struct {
    int64_t count, parts, width;
    loop loops[4]; /* over the result, the start of its query's parts, and its column */
} join_arguments;
