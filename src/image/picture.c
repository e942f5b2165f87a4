/* From an image file to a tensor: telling its format, and turning it upright. */
#include "image/picture.h"
#include "base/file.h"
#include "io/formats.h"
#include <string.h>

#define MOST_FILE_BYTES ((size_t)INT32_MAX)

enum { LONGEST_SIDE = 1 << 20 }; /* a decoder keeps whole rows of its own, of up to 8 bytes a pixel */

unsigned char *picture_allocate(picture *self, int64_t height, int64_t width, int channels) {
    if (height * width > MOST_PIXELS || height > LONGEST_SIDE || width > LONGEST_SIDE) {
        op_fail(self->call, WK_ERROR_LIMIT, "%s has %lld by %lld pixels, and the limit is %d in all and %d a side",
                self->name, (long long)width, (long long)height, MOST_PIXELS, LONGEST_SIDE);
        return NULL;
    }
    self->pixels = op_empty(self->call, WK_U8, &WK_DIMS(height, width, channels));
    return self->call->failure ? NULL : view_data(view_of(self->pixels));
}

static bool has_at(const picture *self, size_t at, const char *signature) {
    return self->length >= at + strlen(signature) && memcmp(self->bytes + at, signature, strlen(signature)) == 0;
}

static bool refuse_other_format(const picture *self) {
    static const struct {
        size_t at;
        const char *signature, *kind;
    } others[] = {{0, "GIF8", "a GIF"},         {8, "WEBP", "a WebP image"},
                  {0, "BM", "a BMP"},           {0, "II*", "a TIFF"},
                  {0, "MM", "a TIFF"},          {4, "ftypavif", "an AVIF image"},
                  {0, "%PDF", "a PDF file"},    {4, "ftyphei", "an HEIC image"},
                  {0, "<svg", "an SVG drawing"}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (has_at(self, others[i].at, others[i].signature))
            return op_fail(self->call, WK_ERROR_FORMAT, "%s is %s; convert it to JPEG or PNG", self->name,
                           others[i].kind);
    const char *kind = self->length ? format_recognize((const char *)self->bytes, self->length) : "empty";
    return op_fail(self->call, WK_ERROR_FORMAT, "%s is neither a JPEG nor a PNG%s%s", self->name,
                   kind ? ": it is " : "", kind ? kind : "");
}

/* image: (3, height, width). Orientations from 5 on store columns as rows. */
static wk_tensor *upright(wk_tensor *image, int orientation) {
    if (orientation >= 5) image = wk_transpose(image, 1, 2);
    if (orientation == 2 || orientation == 6) image = wk_flip(image, WK_DIMS(2));
    if (orientation == 3 || orientation == 7) image = wk_flip(image, WK_DIMS(1, 2));
    if (orientation == 4 || orientation == 8) image = wk_flip(image, WK_DIMS(1));
    return wk_contiguous(image);
}

static wk_tensor *decode(op_call *call, const char *name, const void *bytes, size_t length) {
    picture self = {.call = call, .name = name, .bytes = bytes, .length = length};
    bool decoded = has_at(&self, 0, "\xff\xd8\xff") ? jpeg_decode(&self)
                   : has_at(&self, 0, "\x89PNG")    ? png_decode(&self)
                                                    : refuse_other_format(&self);
    return decoded ? upright(wk_narrow(wk_permute(self.pixels, WK_DIMS(2, 0, 1)), 0, 0, 3), self.orientation) : NULL;
}

wk_tensor *wk_image_decode(const void *bytes, size_t length) {
    op_call call;
    if (!op_begin_on(&call, "image_decode", NULL)) return op_end(&call, NULL);
    if (!bytes && length) return op_refuse(&call, WK_ERROR_ARGUMENT, "the bytes are NULL");
    return op_end(&call, decode(&call, "the image", bytes, length));
}

wk_tensor *wk_image_read(const char *path) {
    op_call call;
    if (!op_begin_on(&call, "image_read", NULL)) return op_end(&call, NULL);
    if (!path) return op_refuse(&call, WK_ERROR_ARGUMENT, "the path is NULL");
    buffer file = {0};
    bool read = op_ok(&call, file_read_all(path, MOST_FILE_BYTES, &file, call.name));
    wk_tensor *image = read ? decode(&call, path, file.data, file.length) : NULL;
    buffer_free(&file);
    return op_end(&call, image);
}
