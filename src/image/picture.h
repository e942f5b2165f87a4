/* What the decoders of the formats share. Each fills a picture, or fails the call. */
#pragma once
#include "ops/op.h"

enum { MOST_PIXELS = 1 << 28 };

typedef struct {
    op_call *call;
    const char *name; /* for messages */
    const unsigned char *bytes;
    size_t length;

    wk_tensor *pixels; /* u8 (height, width, channels), contiguous */
    int orientation;   /* as in EXIF; 0 if the file does not say */
} picture;

/* Makes `pixels` and gives their data; or fails the call and gives NULL. */
unsigned char *picture_allocate(picture *self, int64_t height, int64_t width, int channels);

/* The orientation, from 1 to 8, in EXIF data that starts with its TIFF header; or 0. */
int exif_orientation(const unsigned char *bytes, size_t length);

/* Both leave red, green and blue in the first three channels. */
bool jpeg_decode(picture *self);
bool png_decode(picture *self);
