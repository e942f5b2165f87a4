/* Moving blocks into panels and out of them. */
#include "backend/cpu/block_panels.h"
#include "base/integers.h"
#include <string.h>

/* Where a block's words lie. Its other bytes are halves. */
typedef struct {
    int64_t bytes, words_from, words_to;
    bool starts_with_fifth_bits;
} fields;

static fields fields_of(wk_dtype dtype) {
    int bytes = dtype_size(dtype);
    if (dtype == WK_Q6_K) return (fields){bytes, 0, bytes - 2};
    return (fields){bytes, bytes % 4 ? 2 : 4, bytes, dtype == WK_Q5_0 || dtype == WK_Q5_1};
}

/* Moves bit 4 * step + i of a word to bit 8 * i + step. */
static void gather_fifth_bits(uint8_t *word) {
    uint32_t bits;
    memcpy(&bits, word, 4);
    for (int i = 0; i < 4; i++) {
        uint32_t own = bits >> i & 0x11111111;
        own = (own | own >> 3) & 0x03030303;
        own = (own | own >> 6) & 0x000f000f;
        word[i] = (uint8_t)(own | own >> 12);
    }
}

static void scatter_fifth_bits(uint8_t *word) {
    uint32_t bits = 0;
    for (int i = 0; i < 4; i++) {
        uint32_t own = (word[i] | (uint32_t)word[i] << 12) & 0x000f000f;
        own = (own | own << 6) & 0x03030303;
        bits |= ((own | own << 3) & 0x11111111) << i;
    }
    memcpy(word, &bits, 4);
}

void blocks_pack(uint8_t *panel, const uint8_t *rows, int64_t row_count, int64_t pitch, int64_t count, wk_dtype dtype) {
    const fields block = fields_of(dtype);
    if (row_count < PANEL_ROWS) memset(panel, 0, (size_t)(PANEL_ROWS * count * block.bytes));
    for (; count > 0; count--, rows += block.bytes, panel += PANEL_ROWS * block.bytes)
        for (int64_t row = 0; row < row_count; row++) {
            const uint8_t *from = rows + row * pitch;
            int64_t at = 0;
            for (; at < block.words_from; at += 2) memcpy(panel + PANEL_ROWS * at + 2 * row, from + at, 2);
            for (; at < block.words_to; at += 4) memcpy(panel + PANEL_ROWS * at + 4 * row, from + at, 4);
            if (at < block.bytes) memcpy(panel + PANEL_ROWS * at + 2 * row, from + at, 2);
            if (block.starts_with_fifth_bits) gather_fifth_bits(panel + PANEL_ROWS * block.words_from + 4 * row);
        }
}

static void unpack_row(uint8_t *to, const uint8_t *panel, int64_t row, int64_t count, fields block) {
    for (; count > 0; count--, to += block.bytes, panel += PANEL_ROWS * block.bytes) {
        int64_t at = 0;
        for (; at < block.words_from; at += 2) memcpy(to + at, panel + PANEL_ROWS * at + 2 * row, 2);
        for (; at < block.words_to; at += 4) memcpy(to + at, panel + PANEL_ROWS * at + 4 * row, 4);
        if (at < block.bytes) memcpy(to + at, panel + PANEL_ROWS * at + 2 * row, 2);
        if (block.starts_with_fifth_bits) scatter_fifth_bits(to + block.words_from);
    }
}

const uint8_t *blocks_at(const view *blocks, int64_t at, int64_t count, uint8_t *space) {
    const uint8_t *data = blocks->storage->data;
    if (!blocks->storage->panel_width) return data + dtype_bytes(blocks->dtype, at);
    const fields block = fields_of(blocks->dtype);
    int64_t length = dtype_block_length(blocks->dtype), per_row = blocks->storage->panel_width / length;
    int64_t row = at / length / per_row, first = at / length % per_row;
    for (int64_t done = 0; done < count; row++, first = 0) {
        int64_t part = smaller(count - done, per_row - first);
        const uint8_t *panel = data + (row / PANEL_ROWS * per_row + first) * PANEL_ROWS * block.bytes;
        unpack_row(space + done * block.bytes, panel, row % PANEL_ROWS, part, block);
        done += part;
    }
    return space;
}
