/* The kernels for block dtypes. */
#pragma once
#include "backend/cpu/isa.h"
#include "tensor/dtype.h"

/* Between `count` blocks in GGUF's layout and their values. */
typedef void block_decoder(float *to, const uint8_t *from, int64_t count);
typedef void block_encoder(uint8_t *to, const float *from, int64_t count);

typedef struct {
    block_decoder *decode[DTYPE_ROWS];
    block_encoder *encode[DTYPE_ROWS]; /* NULL where wick only reads the dtype */
} block_codec_kernels;

ISA_DECLARE(block_codec_kernels, block_codecs);
