/* What the fuzz targets share. A target defines the two functions at the top. */
#pragma once
#include <wick/wick.h>

/* Makes the inputs that a run starts from, each with seed or seed_file. It runs in a scope. */
void write_seeds(void);

/* Gives one input to the library. It runs in a scope, and must leave no handle and no tensor's memory behind. */
void try_input(const uint8_t *bytes, size_t length);

/* Adds a seed. */
void seed(const void *bytes, size_t length);

/* Adds a file's content as a seed. */
void seed_file(const char *path);

/* A path in this process's own folder, valid until the fourth call after this one. */
const char *fuzz_path(const char *name);

/* Writes the bytes to fuzz_path(name), and returns that. */
const char *fuzz_file(const char *name, const void *bytes, size_t length);

/* Reports a finding unless the condition holds. */
#define require(condition) ((condition) ? (void)0 : finding(#condition, __FILE__, __LINE__))
_Noreturn void finding(const char *what, const char *file, int line);

/* Whether the handle did not fail. If it did, its message must say something. */
bool succeeded(const void *handle);
