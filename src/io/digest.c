/* SHA-256 and SHA-1, which share their blocks and padding. The letters are the standard's. */
#include "io/digest.h"
#include <string.h>

/* The first 32 bits of the fractions of the cube roots of the first 64 primes. */
static const uint32_t cube_roots[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotate_right(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

static void load_words(uint32_t *w, const unsigned char *block) {
    for (int t = 0; t < 16; t++, block += 4)
        w[t] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
}

static void sha256_block(uint32_t *state, const unsigned char *block) {
    uint32_t w[64];
    load_words(w, block);
    for (int t = 16; t < 64; t++) {
        uint32_t x = w[t - 15], y = w[t - 2];
        w[t] = w[t - 16] + (rotate_right(x, 7) ^ rotate_right(x, 18) ^ x >> 3) + w[t - 7] +
               (rotate_right(y, 17) ^ rotate_right(y, 19) ^ y >> 10);
    }
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int t = 0; t < 64; t++) {
        uint32_t t1 = h + (rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25)) + ((e & f) ^ (~e & g)) +
                      cube_roots[t] + w[t];
        uint32_t t2 = (rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + t1;
        d = c, c = b, b = a, a = t1 + t2;
    }
    const uint32_t sums[] = {a, b, c, d, e, f, g, h};
    for (int i = 0; i < 8; i++) state[i] += sums[i];
}

static void sha1_block(uint32_t *state, const unsigned char *block) {
    /* 2^30 times the square roots of 2, 3, 5 and 10. */
    static const uint32_t constants[] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
    uint32_t w[80];
    load_words(w, block);
    for (int t = 16; t < 80; t++) w[t] = rotate_right(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 31);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (int t = 0; t < 80; t++) {
        uint32_t mixed = t < 20 ? (b & c) ^ (~b & d) : t / 20 == 2 ? (b & c) | (d & (b | c)) : b ^ c ^ d;
        uint32_t next = rotate_right(a, 27) + mixed + e + constants[t / 20] + w[t];
        e = d, d = c, c = rotate_right(b, 2), b = a, a = next;
    }
    const uint32_t sums[] = {a, b, c, d, e};
    for (int i = 0; i < 5; i++) state[i] += sums[i];
}

digest digest_begin(digest_kind kind) {
    if (kind == DIGEST_SHA1) return (digest){kind, {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0}};
    /* The fractions of the square roots of the first 8 primes. */
    return (digest){kind,
                    {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

void digest_add(digest *self, const void *bytes, size_t length) {
    for (const unsigned char *next = bytes; length > 0;) {
        size_t held = self->length % 64, taken = length < 64 - held ? length : 64 - held;
        const unsigned char *block = taken == 64 ? next : self->block;
        if (taken < 64) memcpy(self->block + held, next, taken);
        if (held + taken == 64) (self->kind == DIGEST_SHA1 ? sha1_block : sha256_block)(self->state, block);
        self->length += taken;
        next += taken;
        length -= taken;
    }
}

void digest_finish(digest *self, char text[DIGEST_SHA256 + 1]) {
    uint64_t bits = self->length * 8;
    digest_add(self, "\x80", 1);
    while (self->length % 64 != 56) digest_add(self, "", 1);
    for (int shift = 56; shift >= 0; shift -= 8) digest_add(self, &(unsigned char){(unsigned char)(bits >> shift)}, 1);
    for (int i = 0; i < (int)self->kind; i++) text[i] = "0123456789abcdef"[self->state[i / 8] >> (28 - i % 8 * 4) & 15];
    text[self->kind] = '\0';
}
