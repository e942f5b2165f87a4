/* Reading UTF-8. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character that starts these bytes, with its code in `*code`; 0 if they are not UTF-8. */
size_t utf8_read(const char *bytes, size_t length, uint32_t *code);

/* Whether a terminal may act on the character: C0, DEL and C1. */
static inline bool is_control(uint32_t code) { return code < 0x20 || (code >= 0x7F && code < 0xA0); }

static inline bool is_surrogate(uint32_t code) { return code >= 0xD800 && code < 0xE000; }
