/* Putting a kernel's program together: the settings, an API's prelude, and the kernel with all that it includes. */
#include "backend/gpu/sources.h"
#include "backend/formula.h"
#include "base/memory.h"
#include "tensor/backend.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_SOURCES = 128 };

const char *kernel_text(kernel_name kernel) {
#define KERNEL_TEXT(name, computes) #name,
    static const char *const names[] = {KERNELS(KERNEL_TEXT)};
    return names[kernel];
}

#define CONSTANT(name)                                                                                                 \
    { #name, name }
static const struct {
    const char *name;
    int value;
} constants[] = {
    CONSTANT(COMBINE_SUM),     CONSTANT(COMBINE_PRODUCT), CONSTANT(COMBINE_MAX),
    CONSTANT(COMBINE_MIN),     CONSTANT(COMBINE_REPLACE), CONSTANT(RANDOM_NORMAL),
    CONSTANT(UPDATE_MOMENTUM), CONSTANT(UPDATE_ADAM),     CONSTANT(UPDATE_RMS),
#define REAL(name, ...) CONSTANT(FORMULA_##name),
#define INTEGER REAL
#define ANY REAL
#define BOTH REAL
#define DIVISION REAL
#define PREDICATE REAL
#include "backend/formulas/all.def"
};

void program_settings(buffer *text, const kernel_key *key, bool has_f64) {
    buffer_format(text, "/* %s */\n#define COMPUTE %d\n#define HAS_F64 %d\n#define SPECIALIZED %d\n",
                  kernel_text(key->kernel), key->compute, has_f64, key->specialized);
    if (key->specialized)
        buffer_format(text, "#define DTYPES ((uint64_t)0x%" PRIx64 ")\n#define CHOSEN ((uint64_t)0x%" PRIx64 ")\n",
                      key->dtypes, key->choices);
    else buffer_append_text(text, "#define DTYPES head.dtypes\n#define CHOSEN head.choices\n");
}

static void append_constants(buffer *text) {
    uint64_t size_bits = 0;
    for (int dtype = WK_BOOL; dtype < (int)COUNT_OF(dtype_table); dtype++) {
        buffer_format(text, "#define %s %d\n", dtype_table[dtype].constant, dtype);
        if (dtype_valid(dtype)) size_bits |= (uint64_t)__builtin_ctz((unsigned)dtype_size(dtype)) << 2 * dtype;
    }
    buffer_format(text, "#define DTYPE_SIZE_BITS 0x%" PRIx64 "u\n", size_bits);
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        buffer_format(text, "#define %s %d\n", constants[i].name, constants[i].value);
}

/* A name with a slash starts from src/, and any other lies beside `includer`. -1 if the file is not embedded. */
static int find_source(const char *name, size_t length, const char *includer) {
    size_t folder = memchr(name, '/', length) ? 0 : (size_t)(strrchr(includer, '/') + 1 - includer);
    for (int i = 0; i < MOST_SOURCES && embedded_sources[i].path; i++) {
        const char *path = embedded_sources[i].path;
        if (strlen(path) == folder + length && memcmp(path, includer, folder) == 0 &&
            memcmp(path + folder, name, length) == 0)
            return i;
    }
    return -1;
}

static bool starts_with(const char *line, const char *start) { return strncmp(line, start, strlen(start)) == 0; }

/* A header that is not embedded is the host's, for which the prelude stands. */
static void append_source(buffer *text, int source, bool *seen) {
    if (source < 0 || seen[source]) return;
    const char *path = embedded_sources[source].path, *line = (const char *)embedded_sources[source].text;
    buffer_format(text, "#line 1 \"%s\"\n", path);
    for (int number = 1; *line; number++) {
        size_t length = strcspn(line, "\n");
        if (starts_with(line, "#include \"")) {
            const char *name = strchr(line, '"') + 1;
            append_source(text, find_source(name, strcspn(name, "\""), path), seen);
            buffer_format(text, "#line %d \"%s\"", number + 1, path);
        } else if (starts_with(line, "#pragma once")) {
            seen[source] = true;
        } else if (!starts_with(line, "#include <")) {
            buffer_append(text, line, length);
        }
        buffer_append_byte(text, '\n');
        line += length + (line[length] != '\0');
    }
}

void program_source(buffer *text, const kernel_key *key, bool has_f64, const char *prelude) {
    bool seen[MOST_SOURCES] = {false};
    char path[96];
    snprintf(path, sizeof path, "backend/gpu/kernels/%s.h", kernel_text(key->kernel));
    program_settings(text, key, has_f64);
    append_constants(text);
    append_source(text, find_source(prelude, strlen(prelude), prelude), seen);
    append_source(text, find_source(path, strlen(path), path), seen);
}
