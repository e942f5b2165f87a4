/* Panels: the one layout in which the CPU multiplies by blocks, whatever their dtype and the instruction set.
 *
 * A panel is 32 rows, interleaved so that a vector has one row in each lane. A block is seen as fields: its f16 scales,
 * and 4-byte words for all the rest. The field at byte `p` of a block lies at byte 32 * p of the panel's block, once
 * for each row. So a panel is as large as its rows, and no bit is changed, but that Q5_0's and Q5_1's fifth bits are
 * reordered: that of element 4 * step + i becomes bit `step` of byte i.
 *
 * A storage whose panel_width is not 0 holds rows of that length in panels, of which the last is filled with zeros. Its
 * views still count elements as if the rows lay one after another. */
#pragma once
#include "tensor/view.h"

enum { PANEL_ROWS = 32 };

/* Interleaves 1 to PANEL_ROWS rows of `count` blocks in GGUF's order, `pitch` bytes apart. */
void blocks_pack(uint8_t *panel, const uint8_t *rows, int64_t row_count, int64_t pitch, int64_t count, wk_dtype dtype);

/* The `count` blocks from element `at` of the view's storage on, in GGUF's order: where they lie, or else in `space`.
 */
const uint8_t *blocks_at(const view *blocks, int64_t at, int64_t count, uint8_t *space);
