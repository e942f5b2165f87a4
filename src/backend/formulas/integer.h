/* The functions that formulas call in an integer compute type. None has undefined behaviour: overflow wraps, so that a
 * narrower dtype gets the right bits from the 64-bit result.
 *
 * The back end first defines the 64-bit types `integer` and uint64_t, INTEGER_SIGNED as 1 or 0, and FORMULA_FUNCTION.
 */
#pragma once

FORMULA_FUNCTION bool is_negative(integer x) { return INTEGER_SIGNED && (uint64_t)x >> 63; }

FORMULA_FUNCTION bool is_nan(integer x) {
    (void)x;
    return false;
}

FORMULA_FUNCTION bool is_infinite(integer x) { return is_nan(x); }

FORMULA_FUNCTION integer maximum(integer x, integer y) { return x < y ? y : x; }
FORMULA_FUNCTION integer minimum(integer x, integer y) { return y < x ? y : x; }

FORMULA_FUNCTION integer wrapping_add(integer x, integer y) { return (integer)((uint64_t)x + (uint64_t)y); }
FORMULA_FUNCTION integer wrapping_subtract(integer x, integer y) { return (integer)((uint64_t)x - (uint64_t)y); }
FORMULA_FUNCTION integer wrapping_multiply(integer x, integer y) { return (integer)((uint64_t)x * (uint64_t)y); }

FORMULA_FUNCTION bool is_minus_one(integer x) { return INTEGER_SIGNED && x == (integer)-1; }

/* A negative exponent gives the reciprocal, cut toward zero. */
FORMULA_FUNCTION integer wrapping_power(integer base, integer exponent) {
    if (is_negative(exponent) && base != 1 && !is_minus_one(base)) return 0;
    integer power = 1;
    for (uint64_t bits = (uint64_t)exponent; bits != 0; bits >>= 1) {
        if (bits & 1) power = wrapping_multiply(power, base);
        base = wrapping_multiply(base, base);
    }
    return power;
}

/* The divisor is never 0. The lowest integer over -1 would trap. */
FORMULA_FUNCTION integer truncated_quotient(integer x, integer y) {
    return is_minus_one(y) ? wrapping_subtract(0, x) : x / y;
}

FORMULA_FUNCTION integer truncated_remainder(integer x, integer y) { return is_minus_one(y) ? 0 : x % y; }

FORMULA_FUNCTION bool truncation_rounds_up(integer x, integer y) {
    return truncated_remainder(x, y) != 0 && is_negative(x) != is_negative(y);
}

FORMULA_FUNCTION integer floored_quotient(integer x, integer y) {
    return truncated_quotient(x, y) - (truncation_rounds_up(x, y) ? 1 : 0);
}

FORMULA_FUNCTION integer floored_remainder(integer x, integer y) {
    return truncated_remainder(x, y) + (truncation_rounds_up(x, y) ? y : 0);
}

/* A count that is negative or too large shifts every bit out. */
FORMULA_FUNCTION integer shifted_left(integer x, integer count) {
    return (uint64_t)count < 64 ? (integer)((uint64_t)x << count) : 0;
}

FORMULA_FUNCTION integer shifted_right(integer x, integer count) {
    return (uint64_t)count < 64 ? x >> count : is_negative(x) ? (integer)-1 : 0;
}
