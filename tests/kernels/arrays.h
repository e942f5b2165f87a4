/* Operands for calling the CPU's kernels directly, and a check of a result under every instruction set. */
#pragma once
#include "backend/cpu/cpu.h"
#include "support/support.h"

/* How the last two axes lie in memory. */
typedef enum {
    LAYOUT_ROWS,
    LAYOUT_COLUMNS,
    LAYOUT_PADDED_ROWS, /* a view into a wider array, as of a cache */
    LAYOUT_SPREAD,      /* no stride is 1 */
    LAYOUT_COUNT,
} layout;

/* An array whose last element ends at an unreadable page, and whose gaps hold NaN or -1. Like every pointer that the
 * functions here return, it lasts until release_arrays. */
view new_array(wk_dims shape, wk_dtype dtype, layout how);

/* The same, with repeatable values from [low, high); and with whole numbers from -3 to 3, whose sums are exact. */
view random_array(wk_dims shape, wk_dtype dtype, layout how, double low, double high);
view whole_array(wk_dims shape, wk_dtype dtype, layout how);

void release_arrays(void);

/* Elements are counted in row-major order. */
void *element_at(const view *v, int64_t position);
void set_element(const view *v, int64_t position, double value);
double *values_of(const view *v);
double *new_doubles(int64_t count);

view broadcast(view v, wk_dims shape);

/* How far rounding to the dtype can move a value. */
double rounding_error(double value, wk_dtype dtype);

typedef struct {
    status (*run)(const void *job);
    const void *job;
    const view *out;
    const double *expected, *allowed; /* per element; NULL allows no error. NaN expects NaN. */
    char label[160];
} kernel_case;

/* Under each supported instruction set, the result is as expected, and the same bits on one thread and on three. */
void check_kernel(const kernel_case *c);

/* Whichever allocation fails, the kernel reports STATUS_NO_MEMORY, and at least one does. */
void check_allocation_failures(status (*run)(const void *job), const void *job);
