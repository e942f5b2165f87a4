/* Long inputs for the tests of limits. */
#pragma once
#include <wick/base.h>

/* start, then middle `count` times, then end; it lasts as long as the current scope. */
const char *repeated(const char *start, const char *middle, size_t count, const char *end);
