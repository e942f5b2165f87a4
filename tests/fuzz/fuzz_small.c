/* The small readers. An input's first byte chooses IDX, text, EXIF or an image. The first two are also read gzipped. */
#include "base/file.h"
#include "base/utf8.h"
#include "fuzz/fuzz.h"
#include "image/picture.h"
#include "io/numbers.h"
#include "io/zip.h"

enum { IDX, TEXT, EXIF, IMAGE, READERS };
enum { TENSOR_BYTES = 1 << 18 }; /* a larger picture would only be slow */

/* One gzip member of one stored block. */
static void append_gzipped(buffer *out, const void *bytes, uint16_t length) {
    buffer_append(out, "\x1f\x8b\x08\0\0\0\0\0\0\3\1", 11);
    append_number(out, length, 2);
    append_number(out, length ^ UINT16_MAX, 2);
    buffer_append(out, bytes, length);
    append_number(out, zip_crc(0, bytes, length), 4);
    append_number(out, length, 4);
}

static void seed_for(char reader, const char *bytes, size_t length, bool gzipped) {
    buffer input = {0};
    buffer_append_byte(&input, reader);
    if (gzipped) append_gzipped(&input, bytes, (uint16_t)length);
    else buffer_append(&input, bytes, length);
    seed(input.data, input.length);
    buffer_free(&input);
}

#define SEED(reader, text, gzipped) seed_for(reader, text, sizeof(text) - 1, gzipped)

void write_seeds(void) {
    static const char *const images[] = {FIXTURES "/images/turned.jpg", FIXTURES "/images/grey.jpg",
                                         FIXTURES "/images/alpha.png"};
    for (int gzipped = 0; gzipped < 2; gzipped++) {
        SEED(IDX, "\0\0\x0b\2\0\0\0\2\0\0\0\1\1\2\3\4", gzipped);
        SEED(TEXT,
             "\xEF\xBB\xBF"
             "one\r\n\xC3\xA9\r\xF0\x9F\x98\x80",
             gzipped);
    }
    SEED(TEXT, "\xFF\xFEx\0\x3D\xD8\0\xDE\r\0\n\0", false);
    SEED(TEXT, "\0\0\xFE\xFF\0\1\xF6\0", false);
    SEED(EXIF, "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0", false);
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        buffer content = {0};
        require(!file_read_all(images[i], SIZE_MAX, &content, "fuzz"));
        seed_for(IMAGE, content.data, content.length, false);
        buffer_free(&content);
    }
}

/* The bytes in two members; or NULL if they are gzipped already. */
static const char *put_gzipped(const uint8_t *bytes, size_t length) {
    if (length > UINT16_MAX || (length >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b)) return NULL;
    buffer file = {0};
    append_gzipped(&file, bytes, (uint16_t)(length / 2));
    append_gzipped(&file, bytes + length / 2, (uint16_t)(length - length / 2));
    const char *path = fuzz_file("in.gz", file.data, file.length);
    buffer_free(&file);
    return path;
}

static void try_idx(const uint8_t *bytes, size_t length) {
    const char *gzipped = put_gzipped(bytes, length);
    wk_tensor *plain = wk_idx_read(fuzz_file("in", bytes, length)), *inflated = gzipped ? wk_idx_read(gzipped) : plain;
    require(succeeded(plain) == succeeded(inflated));
    if (wk_failed(plain) || !wk_numel(plain)) return;
    size_t size = (size_t)dtype_bytes(wk_dtype_of(plain), wk_numel(plain));
    require(wk_numel(inflated) == wk_numel(plain));
    require(memcmp(view_data(view_of(plain)), view_data(view_of(inflated)), size) == 0);
}

static void try_text(const uint8_t *bytes, size_t length) {
    const char *gzipped = put_gzipped(bytes, length);
    wk_text *text = wk_text_read(gzipped ? gzipped : fuzz_file("in", bytes, length));
    wk_text *plain = gzipped ? wk_text_decode(bytes, length, NULL) : text;
    require(succeeded(text) == succeeded(plain));
    span decoded = {wk_text_data(text), wk_text_length(text)};
    require(span_is(decoded, wk_text_data(plain)) && utf8_is_valid(decoded) && !strchr(decoded.data, '\r'));
}

void try_input(const uint8_t *bytes, size_t length) {
    if (!length--) return;
    wk_set_memory_limit(NULL, TENSOR_BYTES);
    int reader = *bytes++ % READERS;
    if (reader == IDX) try_idx(bytes, length);
    if (reader == TEXT) try_text(bytes, length);
    if (reader == EXIF) require((unsigned)exif_orientation(bytes, length) <= 8);
    wk_tensor *image = reader == IMAGE ? wk_image_decode(bytes, length) : NULL;
    if (image && succeeded(image)) require(wk_size(image, 0) == 3 && wk_numel(image) > 0);
}
