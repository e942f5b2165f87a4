/* JPEG, by libjpeg. It reports a fault by a call that must not return, hence the longjmp. */
#include "image/picture.h"
#ifdef WICK_HAVE_IMAGES
#include "base/integers.h"
#include "io/numbers.h"
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h>

enum { MOST_SCANS = 500 }; /* each is a pass over the whole picture, and cameras write about ten */

typedef struct {
    struct jpeg_decompress_struct jpeg; /* first, for the callbacks */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    picture *image;
    bool orientation_is_final; /* only the first EXIF data in the header counts */
    jmp_buf escape;
} decoder;

static _Noreturn void on_error(j_common_ptr jpeg) {
    decoder *self = (decoder *)jpeg;
    char reason[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, reason);
    int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF)
        op_fail(self->image->call, WK_ERROR_FORMAT, "%s is a JPEG that is cut", self->image->name);
    op_fail(self->image->call, code == JERR_OUT_OF_MEMORY ? WK_ERROR_MEMORY : WK_ERROR_FORMAT,
            "%s is a JPEG that cannot be decoded: %s", self->image->name, reason);
    longjmp(self->escape, 1);
}

/* After these warnings libjpeg would make up the missing pixels. The others, such as stray bytes, do no harm. */
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 &&
        (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    decoder *self = (decoder *)jpeg;
    if (self->jpeg.input_scan_number <= MOST_SCANS) return;
    op_fail(self->image->call, WK_ERROR_LIMIT, "%s is a JPEG of more than %d scans", self->image->name, MOST_SCANS);
    longjmp(self->escape, 1);
}

/* In place of jpeg_save_markers, which takes the square of their number. The source is the whole file. */
static boolean on_application_marker(j_decompress_ptr jpeg) {
    static const char label[6] = "Exif\0";
    decoder *self = (decoder *)jpeg;
    struct jpeg_source_mgr *source = jpeg->src;
    const unsigned char *at = source->next_input_byte;
    size_t length = source->bytes_in_buffer < 2 ? 2 : (size_t)larger((int64_t)number_in_order(at, 2, true), 2);
    if (length > source->bytes_in_buffer) {
        jpeg->err->msg_code = JWRN_JPEG_EOF;
        on_error((j_common_ptr)jpeg);
    }
    size_t start = 2 + sizeof label;
    if (!self->orientation_is_final && length > start && memcmp(at + 2, label, sizeof label) == 0) {
        self->image->orientation = exif_orientation(at + start, length - start);
        self->orientation_is_final = true;
    }
    source->next_input_byte += length;
    source->bytes_in_buffer -= length;
    return TRUE;
}

/* The inks are stored inverted, as Adobe's programs write them: 255 is none. */
static void inks_to_light(unsigned char *row, size_t width) {
    for (unsigned char *pixel = row; pixel < row + 4 * width; pixel += 4)
        for (int c = 0; c < 3; c++) pixel[c] = (unsigned char)((pixel[c] * pixel[3] + 127) / 255);
}

static void decode(decoder *self) {
    if (setjmp(self->escape)) return;
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &self->progress;
    jpeg_mem_src(jpeg, self->image->bytes, self->image->length);
    jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, on_application_marker);
    jpeg_read_header(jpeg, TRUE);
    self->orientation_is_final = true;

    bool inks = jpeg->num_components == 4;
    int channels = inks ? 4 : 3;
    jpeg->out_color_space = inks ? JCS_CMYK : JCS_RGB;
    unsigned char *row = picture_allocate(self->image, jpeg->image_height, jpeg->image_width, channels);
    if (!row) return;
    jpeg_start_decompress(jpeg);
    for (; jpeg->output_scanline < jpeg->output_height; row += (size_t)jpeg->output_width * (size_t)channels) {
        jpeg_read_scanlines(jpeg, (JSAMPROW[]){row}, 1);
        if (inks) inks_to_light(row, jpeg->output_width);
    }
}

bool jpeg_decode(picture *image) {
    decoder self = {.image = image, .progress.progress_monitor = on_progress};
    self.jpeg.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    self.errors.emit_message = on_message;
    decode(&self);
    jpeg_destroy_decompress(&self.jpeg);
    return !image->call->failure;
}
#else
bool jpeg_decode(picture *image) {
    return op_fail(image->call, WK_ERROR_FORMAT, "%s is a JPEG, but this wick was built with WICK_IMAGES=OFF",
                   image->name);
}
#endif
