/* Zip archives, as far as NumPy and PyTorch use them: members that are stored or deflated, with or without zip64.
 * A function that returns `void *` gives NULL or a failure of the file's `op`. */
#pragma once
#include "base/file.h"

#define ZIP_MAGIC "PK\x03\x04"

/* The records' signatures and fixed sizes, from PKWARE's APPNOTE.TXT. */
enum {
    ZIP_LOCAL = 0x04034b50,
    ZIP_LOCAL_BYTES = 30,
    ZIP_ENTRY = 0x02014b50,
    ZIP_ENTRY_BYTES = 46,
    ZIP_END = 0x06054b50,
    ZIP_END_BYTES = 22,
    ZIP64_END = 0x06064b50,
    ZIP64_END_BYTES = 56,
    ZIP64_LOCATOR = 0x07064b50,
    ZIP64_LOCATOR_BYTES = 20,
    ZIP64_FIELD = 1,
};

/* A whole file in memory. */
typedef struct {
    const char *path, *op, *data;
    uint64_t size;
} mapped_bytes;

/* A member of an archive, or any other run of a file's bytes. */
typedef struct {
    const char *name; /* in the mapping, with no NUL after it */
    int name_length;
    uint64_t offset, packed, size; /* where its data lies, how long it is there, and how long once inflated */
    uint32_t crc;
    bool deflated, has_crc;
} zip_member;

typedef struct {
    zip_member *members;
    size_t count;
} zip_directory;

/* Reads and checks the central directory. Free `members` with memory_free, also after a failure. */
void *zip_read_directory(zip_directory *self, const mapped_bytes *file);

/* Copies out `length` bytes of a member from `start` on, which lie within its size. With `verify` it goes through the
 * whole member, and checks its size and any checksum. */
void *zip_extract(const mapped_bytes *file, const zip_member *member, uint64_t start, void *out, uint64_t length,
                  bool verify);

/* Goes on with a CRC-32, which starts at 0. */
uint32_t zip_crc(uint32_t crc, const void *bytes, size_t length);

/* ---- Writing stored members, in turn, to a file that starts empty. Start from {0}. ---- */

typedef struct {
    buffer directory;
    uint64_t position, count;
    uint64_t crc_in_file; /* where the open member's checksum belongs, */
    size_t crc_in_directory;
    uint32_t crc;
    bool failed; /* for lack of memory; check it after zip_end */
} zip_writer;

enum { ZIP_LONGEST_NAME = 0xffff };

/* The caller adds the member's `size` bytes to the file, and shows each to zip_saw. */
void zip_begin_member(zip_writer *self, file_writer *file, const char *name, const char *ending, uint64_t size);
void zip_saw(zip_writer *self, const void *bytes, size_t length);
void zip_end_member(zip_writer *self, file_writer *file);

/* Adds the directory. Either way, free `directory` afterwards. */
void zip_end(zip_writer *self, file_writer *file);
