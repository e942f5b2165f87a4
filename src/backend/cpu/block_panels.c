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

/* Exchanges the bits under the mask with those `distance` places above them. */
static inline uint32_t exchange(uint32_t bits, uint32_t mask, int distance) {
    uint32_t differing = (bits ^ bits >> distance) & mask;
    return bits ^ differing ^ differing << distance;
}

/* Moves bit 4 * step + i of each row's word to bit 8 * i + step, which turns the five digits of its position by two
 * places. Each exchange swaps two of those digits. */
static void gather_fifth_bits(uint8_t *field) {
    uint32_t words[PANEL_ROWS];
    memcpy(words, field, sizeof words);
    for (int row = 0; row < PANEL_ROWS; row++)
        words[row] = exchange(exchange(exchange(exchange(words[row], 0x22222222, 1), 0x0a0a0a0a, 3), 0x00cc00cc, 6),
                              0x0000f0f0, 12);
    memcpy(field, words, sizeof words);
}

static void scatter_fifth_bits(uint8_t *word) {
    uint32_t bits;
    memcpy(&bits, word, 4);
    bits = exchange(exchange(exchange(exchange(bits, 0x0000f0f0, 12), 0x00cc00cc, 6), 0x0a0a0a0a, 3), 0x22222222, 1);
    memcpy(word, &bits, 4);
}

static int64_t size_of_field(fields block, int64_t at) { return at >= block.words_from && at < block.words_to ? 4 : 2; }

static inline void copy_fields(uint8_t *to, int64_t to_step, const uint8_t *from, int64_t from_step, int64_t count,
                               int64_t size) {
    if (size == 2) {
        for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, 2);
    } else {
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, 4);
    }
}

void blocks_pack(uint8_t *panel, const uint8_t *rows, int64_t row_count, int64_t pitch, int64_t count, wk_dtype dtype) {
    const fields block = fields_of(dtype);
    if (row_count < PANEL_ROWS) memset(panel, 0, (size_t)(PANEL_ROWS * count * block.bytes));
    for (; count > 0; count--, rows += block.bytes, panel += PANEL_ROWS * block.bytes) {
        for (int64_t at = 0, size; at < block.bytes; at += size) {
            size = size_of_field(block, at);
            copy_fields(panel + PANEL_ROWS * at, size, rows + at, pitch, row_count, size);
        }
        if (block.starts_with_fifth_bits) gather_fifth_bits(panel + PANEL_ROWS * block.words_from);
    }
}

static void unpack_row(uint8_t *to, const uint8_t *panel, int64_t row, int64_t count, fields block) {
    for (int64_t at = 0, size; at < block.bytes; at += size) {
        size = size_of_field(block, at);
        copy_fields(to + at, block.bytes, panel + PANEL_ROWS * at + size * row, PANEL_ROWS * block.bytes, count, size);
    }
    for (int64_t i = 0; block.starts_with_fifth_bits && i < count; i++)
        scatter_fifth_bits(to + i * block.bytes + block.words_from);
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
