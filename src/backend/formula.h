/* The names of the scalar formulas that a back end's map runs. formulas/all.def says how they are written. */
#pragma once

enum {
    FORMULA_copy,
    FORMULA_fill,
#define REAL(name, ...) FORMULA_##name,
#define INTEGER REAL
#define ANY REAL
#define BOTH REAL
#define DIVISION REAL
#define PREDICATE REAL
#include "backend/formulas/all.def"
    FORMULA_COUNT
};
