/* The rules by which rows state their result's dtype. They restate the documentation, and use none of the library's own
 * promotion. */
#pragma once
#include "table/table.h"

dtype_rule promoted;          /* PyTorch's promotion, with the unsigned and f8 dtypes filled in */
dtype_rule numeric;           /* promoted, but bool is refused */
dtype_rule no_bool_operand;   /* promoted, if none is bool */
dtype_rule bits;              /* promoted, but floats are refused */
dtype_rule integral;          /* promoted, but both are refused */
dtype_rule floating;          /* promoted, with f32 for integers and bools */
dtype_rule floats_only;       /* promoted, if all are floats */
dtype_rule compared;          /* bool, if they promote */
dtype_rule truth;             /* bool */
dtype_rule positions;         /* i64 */
dtype_rule drawn;             /* i64, from floats */
dtype_rule first;             /* the first one's; the others are converted */
dtype_rule last;              /* the last one's, which is a dtype argument */
dtype_rule last_float;        /* the same, if it is a float */
dtype_rule same;              /* the one that all have */
dtype_rule summed;            /* i64 for integers and bools */
dtype_rule product;           /* the one that all have, or f32 for f32 with narrower floats */
dtype_rule float_product;     /* product, with f32 for integers and bools */
dtype_rule first_or_f32;      /* the first one's, with f32 for integers and bools */
dtype_rule first_float;       /* the first one's, if all are floats */
dtype_rule product_of_floats; /* product, if all are floats */
dtype_rule attended;          /* float_product of all but the last, which is a float or bool mask */
dtype_rule squared;           /* i64 for bool */
dtype_rule any_or_all;        /* bool, but u8 for u8 */
dtype_rule true_quotient;     /* promoted, if one of the last two is a float */
dtype_rule pooled;            /* floating, but i64 for i64 */
dtype_rule pixels;            /* floating, but u8 for u8 */
dtype_rule soft_labels;       /* promoted, if the second is a float */
