/* SHA-256 and SHA-1 (FIPS 180-4), to check downloads. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Each is the number of hexadecimal digits in its result. */
typedef enum { DIGEST_SHA1 = 40, DIGEST_SHA256 = 64 } digest_kind;

typedef struct {
    digest_kind kind;
    uint32_t state[8];
    uint64_t length;
    unsigned char block[64];
} digest;

digest digest_begin(digest_kind kind);
void digest_add(digest *self, const void *bytes, size_t length);

/* Writes the result in lower-case digits, and a NUL. */
void digest_finish(digest *self, char text[DIGEST_SHA256 + 1]);
