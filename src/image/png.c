/* PNG, by libpng. As in Pillow, gamma and color profiles are not applied, and 16 bits keep their upper 8. */
#include "image/picture.h"
#ifdef WICK_HAVE_IMAGES
#include <png.h>
#include <string.h>

typedef struct {
    picture *image;
    size_t read;
    bool lacked_memory;
} source;

static png_voidp allocate(png_structp png, png_alloc_size_t bytes) {
    void *memory = memory_allocate(bytes);
    if (!memory) ((source *)png_get_mem_ptr(png))->lacked_memory = true;
    return memory;
}

static void release(png_structp png, png_voidp memory) {
    (void)png;
    memory_free(memory);
}

static void on_error(png_structp png, png_const_charp reason) {
    const source *from = png_get_error_ptr(png);
    if (!from->lacked_memory)
        op_fail(from->image->call, WK_ERROR_FORMAT, "%s is a PNG that cannot be decoded: %s", from->image->name,
                reason);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that do not change the pixels. */
static void on_warning(png_structp png, png_const_charp reason) { (void)png, (void)reason; }

static void read_bytes(png_structp png, png_bytep out, size_t length) {
    source *from = png_get_io_ptr(png);
    size_t left = from->image->length - from->read;
    /* For some chunks libpng takes as much memory as their header claims, before it reads them. */
    bool starts_chunk = png_get_io_state(png) & PNG_IO_CHUNK_HDR;
    if (length > left || (starts_chunk && png_get_uint_32(from->image->bytes + from->read) > left - length)) {
        op_fail(from->image->call, WK_ERROR_FORMAT, "%s is a PNG that is cut", from->image->name);
        png_longjmp(png, 1);
    }
    memcpy(out, from->image->bytes + from->read, length);
    from->read += length;
}

static void lay_on_white(unsigned char *pixels, size_t count) {
    for (unsigned char *pixel = pixels; pixel < pixels + 4 * count; pixel += 4)
        for (int c = 0; c < 3; c++) pixel[c] = (unsigned char)(255 - ((255 - pixel[c]) * pixel[3] + 127) / 255);
}

static void decode(png_structp png, png_infop info, picture *image) {
    if (setjmp(png_jmpbuf(png))) return;
    /* Text and profiles are skipped, since they may inflate to any size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, (png_const_bytep) "iCCP\0iTXt\0zTXt\0tEXt\0sPLT", 5);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    size_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    bool alpha = (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) || png_get_valid(png, info, PNG_INFO_tRNS);
    size_t channels = alpha ? 4 : 3;
    unsigned char *pixels = picture_allocate(image, (int64_t)height, (int64_t)width, (int)channels);
    if (!pixels) return;

    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != width * channels) png_error(png, "its rows have an unexpected length");
    for (; passes > 0; passes--)
        for (size_t y = 0; y < height; y++) png_read_row(png, pixels + y * width * channels, NULL);
    png_read_end(png, info);
    if (alpha) lay_on_white(pixels, height * width);

    png_uint_32 length = 0;
    png_bytep exif = NULL;
    if (png_get_eXIf_1(png, info, &length, &exif)) image->orientation = exif_orientation(exif, length);
}

bool png_decode(picture *image) {
    source from = {.image = image};
    png_structp png =
        png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &from, on_error, on_warning, &from, allocate, release);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    if (info) {
        png_set_read_fn(png, &from, read_bytes);
        decode(png, info, image);
    }
    png_destroy_read_struct(&png, &info, NULL);
    /* libpng drops a chunk that it has no memory for, and that may be the orientation. */
    if (from.lacked_memory) return op_ok(image->call, fail_out_of_memory());
    if (!image->pixels) op_fail(image->call, WK_ERROR_FORMAT, "libpng is not the version that wick was built with");
    return !image->call->failure;
}
#else
bool png_decode(picture *image) {
    return op_fail(image->call, WK_ERROR_FORMAT, "%s is a PNG, but this wick was built with WICK_IMAGES=OFF",
                   image->name);
}
#endif
