/* Elementwise arithmetic and functions.
 *
 * Operands broadcast, and their dtypes promote as in PyTorch; any operand may be a plain number (wk_float, wk_int).
 * Integers wrap on overflow. A float function gives f32 for integers and bools.
 *
 * A name that ends in _ writes the result over `input`. It refuses a result of another shape or of a higher kind (a
 * float into integers), and an input that is read-only, has elements that share memory, or is a leaf that requires a
 * gradient. The other operands may overlap the input. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/* ---- Arithmetic ---- */

/** input + other. For bools, their or. */
WK_API wk_tensor *wk_add(const wk_tensor *input, const wk_tensor *other);

/** input + alpha * other. `alpha` is a number, or NULL for 1. Refuses a float alpha for integers.
 * Defaults: alpha=None */
WK_API wk_tensor *wk_add_scaled(const wk_tensor *input, const wk_tensor *other, const wk_tensor *alpha);

/** input - other. Refuses bools. */
WK_API wk_tensor *wk_sub(const wk_tensor *input, const wk_tensor *other);

/** input - alpha * other; see wk_add_scaled. Refuses bools.
 * Defaults: alpha=None */
WK_API wk_tensor *wk_sub_scaled(const wk_tensor *input, const wk_tensor *other, const wk_tensor *alpha);

/** input * other. For bools, their and. */
WK_API wk_tensor *wk_mul(const wk_tensor *input, const wk_tensor *other);

/** input / other, a float function. */
WK_API wk_tensor *wk_div(const wk_tensor *input, const wk_tensor *other);

/** What wk_div_rounded does with a quotient. */
typedef enum {
    WK_ROUNDING_NONE = 0,  /* keeps it, as wk_div */
    WK_ROUNDING_TRUNC = 1, /* rounds toward zero, as C divides integers */
    WK_ROUNDING_FLOOR = 2, /* rounds down, as wk_floor_divide */
} wk_rounding;

/** input / other, rounded. A rounded quotient of integers is an integer. Refuses to round one of bools, or an
 * integer divided by zero. */
WK_API wk_tensor *wk_div_rounded(const wk_tensor *input, const wk_tensor *other, wk_rounding rounding_mode);

/** input / other, rounded down. Refuses bools, and an integer divided by zero. */
WK_API wk_tensor *wk_floor_divide(const wk_tensor *input, const wk_tensor *other);

/** What wk_floor_divide leaves, with the sign of `other`. Refuses bools, and an integer divided by zero. */
WK_API wk_tensor *wk_remainder(const wk_tensor *input, const wk_tensor *other);

/** What a division toward zero leaves, with the sign of `input`. Refuses bools, and an integer divided by zero. */
WK_API wk_tensor *wk_fmod(const wk_tensor *input, const wk_tensor *other);

/** `input` to the power `exponent`. Refuses integers to the power of a negative plain integer; with a tensor of
 * exponents, such a power is cut toward zero. */
WK_API wk_tensor *wk_pow(const wk_tensor *input, const wk_tensor *exponent);

/** input + value * tensor1 * tensor2. `value` is a number, or NULL for 1. Refuses bools.
 * Defaults: value=None */
WK_API wk_tensor *wk_addcmul(const wk_tensor *input, const wk_tensor *tensor1, const wk_tensor *tensor2,
                             const wk_tensor *value);

/** input + value * tensor1 / tensor2. `value` is a number, or NULL for 1. Refuses to divide an integer by an
 * integer.
 * Defaults: value=None */
WK_API wk_tensor *wk_addcdiv(const wk_tensor *input, const wk_tensor *tensor1, const wk_tensor *tensor2,
                             const wk_tensor *value);

/** input + weight * (end - input), a float function. Weights of 0 and 1 give the ends exactly. */
WK_API wk_tensor *wk_lerp(const wk_tensor *input, const wk_tensor *end, const wk_tensor *weight);

/** -input. Refuses bools. */
WK_API wk_tensor *wk_neg(const wk_tensor *input);

/** The absolute value. Refuses bools. */
WK_API wk_tensor *wk_abs(const wk_tensor *input);

/** -1, 0 or 1, by the sign. NaN gives 0. */
WK_API wk_tensor *wk_sign(const wk_tensor *input);

/** input * input. Bools give i64. */
WK_API wk_tensor *wk_square(const wk_tensor *input);

/** 1 / input, a float function. */
WK_API wk_tensor *wk_reciprocal(const wk_tensor *input);

/* ---- Rounding. Integers stay as they are, and bools are refused. ---- */

/** The nearest whole number that is not smaller. */
WK_API wk_tensor *wk_ceil(const wk_tensor *input);

/** The nearest whole number that is not larger. */
WK_API wk_tensor *wk_floor(const wk_tensor *input);

/** The nearest whole number toward zero. */
WK_API wk_tensor *wk_trunc(const wk_tensor *input);

/** The nearest whole number; a half goes to the even one. */
WK_API wk_tensor *wk_round(const wk_tensor *input);

/** wk_round to this many decimal places; -3 rounds to thousands. Refuses integers unless `decimals` is 0. */
WK_API wk_tensor *wk_round_decimals(const wk_tensor *input, int decimals);

/* ---- Choosing ---- */

/** The larger of each pair, or NaN if either is. Equal operands share the gradient. */
WK_API wk_tensor *wk_maximum(const wk_tensor *input, const wk_tensor *other);

/** The smaller of each pair, or NaN if either is. Equal operands share the gradient. */
WK_API wk_tensor *wk_minimum(const wk_tensor *input, const wk_tensor *other);

/** The input, raised to `min` and then lowered to `max`. One of the bounds may be NULL. NaN anywhere gives NaN.
 * Defaults: min=None, max=None */
WK_API wk_tensor *wk_clamp(const wk_tensor *input, const wk_tensor *min, const wk_tensor *max);

/** wk_clamp with no upper bound. */
WK_API wk_tensor *wk_clamp_min(const wk_tensor *input, const wk_tensor *min);

/** wk_clamp with no lower bound. */
WK_API wk_tensor *wk_clamp_max(const wk_tensor *input, const wk_tensor *max);

/** The input with NaN and the infinities replaced. A `posinf` or `neginf` of NaN stands for the dtype's highest or
 * lowest finite value.
 * Defaults: nan=0.0, posinf=None, neginf=None */
WK_API wk_tensor *wk_nan_to_num(const wk_tensor *input, double nan, double posinf, double neginf);

/** `input` where `condition` is true, and `other` elsewhere. Refuses a condition that is not bool. */
WK_API wk_tensor *wk_where(const wk_tensor *condition, const wk_tensor *input, const wk_tensor *other);

/** `value`, a number or a 0-d tensor, where `mask` is true, and `input` elsewhere, in the input's dtype. Refuses a
 * mask that is not bool, and a number that the dtype cannot hold. */
WK_API wk_tensor *wk_masked_fill(const wk_tensor *input, const wk_tensor *mask, const wk_tensor *value);

/* ---- Float functions. An argument outside the domain gives NaN. ---- */

/** The square root. */
WK_API wk_tensor *wk_sqrt(const wk_tensor *input);

/** 1 / sqrt(input). */
WK_API wk_tensor *wk_rsqrt(const wk_tensor *input);

/** sqrt(input^2 + other^2), with no overflow on the way. */
WK_API wk_tensor *wk_hypot(const wk_tensor *input, const wk_tensor *other);

/** e to the power `input`. */
WK_API wk_tensor *wk_exp(const wk_tensor *input);

/** 2 to the power `input`. */
WK_API wk_tensor *wk_exp2(const wk_tensor *input);

/** exp(input) - 1, accurate near 0. */
WK_API wk_tensor *wk_expm1(const wk_tensor *input);

/** The natural logarithm. */
WK_API wk_tensor *wk_log(const wk_tensor *input);

/** The logarithm to base 2. */
WK_API wk_tensor *wk_log2(const wk_tensor *input);

/** The logarithm to base 10. */
WK_API wk_tensor *wk_log10(const wk_tensor *input);

/** log(1 + input), accurate near 0. */
WK_API wk_tensor *wk_log1p(const wk_tensor *input);

/** log(exp(input) + exp(other)), with no overflow on the way. */
WK_API wk_tensor *wk_logaddexp(const wk_tensor *input, const wk_tensor *other);

/** The error function. */
WK_API wk_tensor *wk_erf(const wk_tensor *input);

/** 1 - erf(input), accurate for large inputs. */
WK_API wk_tensor *wk_erfc(const wk_tensor *input);

/** The sine of an angle in radians. */
WK_API wk_tensor *wk_sin(const wk_tensor *input);

/** The cosine of an angle in radians. */
WK_API wk_tensor *wk_cos(const wk_tensor *input);

/** The tangent of an angle in radians. */
WK_API wk_tensor *wk_tan(const wk_tensor *input);

/** The inverse sine, in radians. */
WK_API wk_tensor *wk_asin(const wk_tensor *input);

/** The inverse cosine, in radians. */
WK_API wk_tensor *wk_acos(const wk_tensor *input);

/** The inverse tangent, in radians. */
WK_API wk_tensor *wk_atan(const wk_tensor *input);

/** The angle of the point (x, y) = (other, input), from -pi to pi. */
WK_API wk_tensor *wk_atan2(const wk_tensor *input, const wk_tensor *other);

/** The hyperbolic sine. */
WK_API wk_tensor *wk_sinh(const wk_tensor *input);

/** The hyperbolic cosine. */
WK_API wk_tensor *wk_cosh(const wk_tensor *input);

/** The hyperbolic tangent. */
WK_API wk_tensor *wk_tanh(const wk_tensor *input);

/** The inverse hyperbolic sine. */
WK_API wk_tensor *wk_asinh(const wk_tensor *input);

/** The inverse hyperbolic cosine. */
WK_API wk_tensor *wk_acosh(const wk_tensor *input);

/** The inverse hyperbolic tangent. */
WK_API wk_tensor *wk_atanh(const wk_tensor *input);

/** Degrees as radians. */
WK_API wk_tensor *wk_deg2rad(const wk_tensor *input);

/** Radians as degrees. */
WK_API wk_tensor *wk_rad2deg(const wk_tensor *input);

/* ---- In place ---- */

/** wk_add in place. */
WK_API WK_MUST_USE wk_error *wk_add_(wk_tensor *input, const wk_tensor *other);

/** wk_add_scaled in place.
 * Defaults: alpha=None */
WK_API WK_MUST_USE wk_error *wk_add_scaled_(wk_tensor *input, const wk_tensor *other, const wk_tensor *alpha);

/** wk_sub in place. */
WK_API WK_MUST_USE wk_error *wk_sub_(wk_tensor *input, const wk_tensor *other);

/** wk_sub_scaled in place.
 * Defaults: alpha=None */
WK_API WK_MUST_USE wk_error *wk_sub_scaled_(wk_tensor *input, const wk_tensor *other, const wk_tensor *alpha);

/** wk_mul in place. */
WK_API WK_MUST_USE wk_error *wk_mul_(wk_tensor *input, const wk_tensor *other);

/** wk_div in place. */
WK_API WK_MUST_USE wk_error *wk_div_(wk_tensor *input, const wk_tensor *other);

/** wk_div_rounded in place. After a division by zero the input is unchanged. */
WK_API WK_MUST_USE wk_error *wk_div_rounded_(wk_tensor *input, const wk_tensor *other, wk_rounding rounding_mode);

/** wk_floor_divide in place. After a division by zero the input is unchanged. */
WK_API WK_MUST_USE wk_error *wk_floor_divide_(wk_tensor *input, const wk_tensor *other);

/** wk_remainder in place. After a division by zero the input is unchanged. */
WK_API WK_MUST_USE wk_error *wk_remainder_(wk_tensor *input, const wk_tensor *other);

/** wk_fmod in place. After a division by zero the input is unchanged. */
WK_API WK_MUST_USE wk_error *wk_fmod_(wk_tensor *input, const wk_tensor *other);

/** wk_pow in place. */
WK_API WK_MUST_USE wk_error *wk_pow_(wk_tensor *input, const wk_tensor *exponent);

/** wk_addcmul in place.
 * Defaults: value=None */
WK_API WK_MUST_USE wk_error *wk_addcmul_(wk_tensor *input, const wk_tensor *tensor1, const wk_tensor *tensor2,
                                         const wk_tensor *value);

/** wk_addcdiv in place.
 * Defaults: value=None */
WK_API WK_MUST_USE wk_error *wk_addcdiv_(wk_tensor *input, const wk_tensor *tensor1, const wk_tensor *tensor2,
                                         const wk_tensor *value);

/** wk_lerp in place. */
WK_API WK_MUST_USE wk_error *wk_lerp_(wk_tensor *input, const wk_tensor *end, const wk_tensor *weight);

/** wk_neg in place. */
WK_API WK_MUST_USE wk_error *wk_neg_(wk_tensor *input);

/** wk_abs in place. */
WK_API WK_MUST_USE wk_error *wk_abs_(wk_tensor *input);

/** wk_reciprocal in place. */
WK_API WK_MUST_USE wk_error *wk_reciprocal_(wk_tensor *input);

/** wk_ceil in place. */
WK_API WK_MUST_USE wk_error *wk_ceil_(wk_tensor *input);

/** wk_floor in place. */
WK_API WK_MUST_USE wk_error *wk_floor_(wk_tensor *input);

/** wk_trunc in place. */
WK_API WK_MUST_USE wk_error *wk_trunc_(wk_tensor *input);

/** wk_round in place. */
WK_API WK_MUST_USE wk_error *wk_round_(wk_tensor *input);

/** wk_round_decimals in place. */
WK_API WK_MUST_USE wk_error *wk_round_decimals_(wk_tensor *input, int decimals);

/** wk_clamp in place.
 * Defaults: min=None, max=None */
WK_API WK_MUST_USE wk_error *wk_clamp_(wk_tensor *input, const wk_tensor *min, const wk_tensor *max);

/** wk_clamp_min in place. */
WK_API WK_MUST_USE wk_error *wk_clamp_min_(wk_tensor *input, const wk_tensor *min);

/** wk_clamp_max in place. */
WK_API WK_MUST_USE wk_error *wk_clamp_max_(wk_tensor *input, const wk_tensor *max);

/** wk_masked_fill in place. */
WK_API WK_MUST_USE wk_error *wk_masked_fill_(wk_tensor *input, const wk_tensor *mask, const wk_tensor *value);

/** wk_sqrt in place. */
WK_API WK_MUST_USE wk_error *wk_sqrt_(wk_tensor *input);

/** wk_rsqrt in place. */
WK_API WK_MUST_USE wk_error *wk_rsqrt_(wk_tensor *input);

/** wk_exp in place. */
WK_API WK_MUST_USE wk_error *wk_exp_(wk_tensor *input);

/** wk_log in place. */
WK_API WK_MUST_USE wk_error *wk_log_(wk_tensor *input);

/** wk_tanh in place. */
WK_API WK_MUST_USE wk_error *wk_tanh_(wk_tensor *input);

WK_END_DECLARATIONS
