/* Combining values: two at a time, and over a team of workers. */
#pragma once
#include "values.h"

FORMULA_FUNCTION bool is_extreme(int how) { return how == COMBINE_MAX || how == COMBINE_MIN; }

FORMULA_FUNCTION value identity_of(int how) {
#ifdef REAL_BITS
    const value highest = (value)INFINITY, lowest = -highest;
#else
    const value highest = (value)(~(uint64_t)0 >> INTEGER_SIGNED), lowest = ~highest;
#endif
    return how == COMBINE_MAX ? lowest : how == COMBINE_MIN ? highest : (value)(how == COMBINE_PRODUCT);
}

/* Whether `kept` stays the extreme when `other` comes after it. */
FORMULA_FUNCTION bool holds(int how, value kept, value other) {
    return (how == COMBINE_MAX ? kept >= other : kept <= other) || is_nan(kept);
}

FORMULA_FUNCTION value combined(int how, value x, value y) {
    if (how == COMBINE_SUM) return sum_of(x, y);
    if (how == COMBINE_PRODUCT) return product_of(x, y);
    return holds(how, x, y) ? x : y;
}

/* A group is cut into teams of `size` workers, a power of two. */
typedef struct {
    int size, number, member;
} team;

FORMULA_FUNCTION team team_of(int worker, int bits, bool across) {
    int size = 1 << bits, teams = GROUP >> bits;
    team made = {size, across ? worker & (teams - 1) : worker >> bits, across ? worker / teams : worker & (size - 1)};
    return made;
}

#define CHOSEN_TEAM team_of(WORKER, CHOICE(TEAM_BITS), CHOICE(TEAM_ACROSS))
#define TEAM_LINE(own) (GROUP_NUMBER * (GROUP >> CHOICE(TEAM_BITS)) + (own).number)

/* A team's values are combined in two rounds, by this many of its members and then by each. */
enum { FOLDERS = 16, TEAM_SCRATCH = 2 * GROUP };

/* The whole group must call this together. Every member gets its team's total. */
FORMULA_FUNCTION value team_total(team own, int how, value x, LOCAL value *scratch) {
    LOCAL value *all = scratch + own.number * own.size;
    LOCAL value *folded = all + GROUP;
    all[own.member] = x;
    wait_for_group();
    if (own.member < FOLDERS) {
        for (int i = own.member + FOLDERS; i < own.size; i += FOLDERS) x = combined(how, x, all[i]);
        folded[own.member] = x;
    }
    wait_for_group();
    x = folded[0];
    for (int i = 1; i < FOLDERS && i < own.size; i++) x = combined(how, x, folded[i]);
    return x;
}
