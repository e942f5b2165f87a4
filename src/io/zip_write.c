/* Writing a zip archive. Every size is in zip64 form, so that small files and huge ones take one path, and every date
 * is the format's first, so that equal tensors give equal files. */
#include "io/numbers.h"
#include "io/zip.h"
#include <string.h>

#ifdef WICK_HAVE_ZLIB
#include <zlib.h>

uint32_t zip_crc(uint32_t crc, const void *bytes, size_t length) { return (uint32_t)crc32_z(crc, bytes, length); }
#else
uint32_t zip_crc(uint32_t crc, const void *bytes, size_t length) {
    uint32_t table[256];
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320u : 0);
    }
    crc = ~crc;
    for (size_t i = 0; i < length; i++) crc = table[(crc ^ ((const unsigned char *)bytes)[i]) & 0xff] ^ crc >> 8;
    return ~crc;
}
#endif

enum {
    VERSION = 45,           /* 4.5, which brought zip64 */
    MADE_ON_UNIX = 3 << 8,  /* so that the mode counts */
    MODE = 0100644,         /* a plain file, rw-r--r-- */
    NAME_IS_UTF8 = 1 << 11, /* a flag */
    FIRST_DAY = 1 << 5 | 1, /* 1980-01-01 */
    LOCAL_CRC_AT = 14,
    ENTRY_CRC_AT = 16,
};

/* What a local header and a directory entry share. The zip64 field will hold `values` numbers. */
static void put_common(buffer *out, size_t name_length, int values) {
    append_number(out, VERSION, 2);
    append_number(out, NAME_IS_UTF8, 2);
    append_number(out, 0, 4); /* stored, at midnight */
    append_number(out, FIRST_DAY, 2);
    append_number(out, 0, 4);          /* the checksum, for now */
    append_number(out, UINT64_MAX, 8); /* both sizes */
    append_number(out, name_length, 2);
    append_number(out, 4 + 8 * (uint64_t)values, 2);
}

static void put_name_and_sizes(buffer *out, const char *name, const char *ending, uint64_t size, int values) {
    buffer_append_text(out, name);
    buffer_append_text(out, ending);
    append_number(out, ZIP64_FIELD, 2);
    append_number(out, 8 * (uint64_t)values, 2);
    append_number(out, size, 8);
    append_number(out, size, 8);
}

static void add_to_file(zip_writer *self, file_writer *file, const buffer *bytes) {
    self->failed |= bytes->failed;
    file_writer_add(file, bytes->data, bytes->length);
}

void zip_begin_member(zip_writer *self, file_writer *file, const char *name, const char *ending, uint64_t size) {
    size_t name_length = strlen(name) + strlen(ending);
    buffer local = {0}, *entry = &self->directory;
    append_number(&local, ZIP_LOCAL, 4);
    put_common(&local, name_length, 2);
    put_name_and_sizes(&local, name, ending, size, 2);
    add_to_file(self, file, &local);

    self->crc = 0;
    self->crc_in_file = self->position + LOCAL_CRC_AT;
    self->crc_in_directory = entry->length + ENTRY_CRC_AT;
    append_number(entry, ZIP_ENTRY, 4);
    append_number(entry, MADE_ON_UNIX | VERSION, 2);
    put_common(entry, name_length, 3);
    append_number(entry, 0, 6); /* no comment, the first disk, not text */
    append_number(entry, (uint64_t)MODE << 16, 4);
    append_number(entry, UINT32_MAX, 4); /* the position */
    put_name_and_sizes(entry, name, ending, size, 3);
    append_number(entry, self->position, 8);

    self->position += local.length + size;
    self->count++;
    buffer_free(&local);
}

void zip_saw(zip_writer *self, const void *bytes, size_t length) { self->crc = zip_crc(self->crc, bytes, length); }

void zip_end_member(zip_writer *self, file_writer *file) {
    file_writer_change(file, self->crc_in_file, &self->crc, sizeof self->crc);
    if (!self->directory.failed) memcpy(self->directory.data + self->crc_in_directory, &self->crc, sizeof self->crc);
}

void zip_end(zip_writer *self, file_writer *file) {
    buffer *out = &self->directory;
    uint64_t bytes = out->length;
    if (self->count) { /* NumPy knows an empty archive by its starting with the last record */
        append_number(out, ZIP64_END, 4);
        append_number(out, ZIP64_END_BYTES - 12, 8);
        append_number(out, MADE_ON_UNIX | VERSION, 2);
        append_number(out, VERSION, 2);
        append_number(out, 0, 8); /* disks */
        append_number(out, self->count, 8);
        append_number(out, self->count, 8);
        append_number(out, bytes, 8);
        append_number(out, self->position, 8);

        append_number(out, ZIP64_LOCATOR, 4);
        append_number(out, 0, 4);
        append_number(out, self->position + bytes, 8);
        append_number(out, 1, 4); /* disks in all */
    }
    uint64_t see_zip64 = self->count ? UINT64_MAX : 0;
    append_number(out, ZIP_END, 4);
    append_number(out, 0, 4);
    append_number(out, see_zip64, 4); /* both counts */
    append_number(out, see_zip64, 8); /* the directory's size and position */
    append_number(out, 0, 2);
    add_to_file(self, file, out);
}
