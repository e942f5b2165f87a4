/* Options structs start with their size and only ever grow at the end, so a program built against older headers passes
 * a shorter one. */
#pragma once
#include <stddef.h>

/* Copies the caller's options (NULL for none) over `options`, which holds the defaults and is `size` bytes long.
 * Returns NULL, or a failure of `op` if the caller's size was never set or comes from a newer library. */
void *options_read(void *options, size_t size, const void *given, const char *op);

/* The body of a public _options_init function: fills the caller's struct of `size` bytes from `defaults`. */
void options_init(void *options, size_t size, const void *defaults);

/* The same from a DEFAULTS macro. The copy is static, so that no bytes of the stack reach the caller in its padding. */
#define OPTIONS_INIT(options, size, type, ...)                                                                         \
    do {                                                                                                               \
        static const type defaults_ = __VA_ARGS__;                                                                     \
        options_init(options, size, &defaults_);                                                                       \
    } while (0)
