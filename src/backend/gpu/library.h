/* Loading a vendor's library at run time. */
#pragma once
#include <stddef.h>

typedef struct {
    const char *name;
    void *slot; /* the address of a pointer to the function */
} library_function;

/* Fills the slots from a library that dlopen gave. Returns the name of a function that it lacks, or NULL. */
const char *library_bind(void *library, const library_function *functions, size_t count);

/* The first of these files that loads, or NULL. The list ends with NULL. */
void *library_open(const char *const *files);

/* For the lists in an API's api.h. A list of functions becomes the fields of a struct, and their slots in `api`. */
#define DECLARE_TYPE(name, type) typedef type name;
#define DECLARE_CONSTANT(name, value) name = (value),
#define DECLARE_FUNCTION(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
#define LIST_FUNCTION(result, name, parameters) {#name, &api.name},
