/* Reading a zip archive. Sizes come from the central directory, since PyTorch leaves them out of the local headers. */
#include "base/integers.h"
#include "base/memory.h"
#include "io/gzip.h"
#include "io/numbers.h"
#include "io/zip.h"
#include <inttypes.h>
#include <string.h>

enum { LONGEST_COMMENT = 0xffff, STORED = 0, DEFLATED = 8, ENCRYPTED = 1, PIECE_BYTES = 1 << 18 };
enum { MOST_MEMBERS = 1 << 21 };

static void *damaged(const mapped_bytes *file, const char *problem) {
    return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: %s", file->path, problem);
}

static void *damaged_member(const mapped_bytes *file, const zip_member *member, const char *problem) {
    return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: its member %.*s %s", file->path, member->name_length,
                member->name, problem);
}

/* ---- The directory ---- */

/* Whether a record with this signature and length lies at `offset`, and ends by `end`. */
static bool has_record(const mapped_bytes *file, uint64_t offset, uint64_t end, uint32_t signature, uint64_t bytes) {
    return offset <= end && bytes <= end - offset && number_at(file->data + offset, 4) == signature;
}

typedef struct {
    uint64_t count, bytes, offset;
} directory_place;

static void *find_directory(const mapped_bytes *file, directory_place *place) {
    int64_t last = (int64_t)file->size - ZIP_END_BYTES, at = last, earliest = larger(0, last - LONGEST_COMMENT);
    while (at >= earliest &&
           !(number_at(file->data + at, 4) == ZIP_END && (int64_t)number_at(file->data + at + 20, 2) <= last - at))
        at--;
    if (at < earliest)
        return fail(WK_ERROR_FORMAT, file->op, "%s is cut short: its %" PRIu64 " bytes do not end with a zip directory",
                    file->path, file->size);
    const char *end = file->data + at;
    uint64_t limit = (uint64_t)at, disk = number_at(end + 4, 2);
    *place = (directory_place){number_at(end + 10, 2), number_at(end + 12, 4), number_at(end + 16, 4)};
    if (at >= ZIP64_LOCATOR_BYTES && number_at(end - ZIP64_LOCATOR_BYTES, 4) == ZIP64_LOCATOR) {
        limit = number_at(end - ZIP64_LOCATOR_BYTES + 8, 8);
        if (!has_record(file, limit, (uint64_t)at - ZIP64_LOCATOR_BYTES, ZIP64_END, ZIP64_END_BYTES))
            return damaged(file, "its zip directory is not where it should be");
        end = file->data + limit;
        disk = number_at(end + 16, 4);
        *place = (directory_place){number_at(end + 32, 8), number_at(end + 40, 8), number_at(end + 48, 8)};
    }
    if (disk) return fail(WK_ERROR_FORMAT, file->op, "%s is one part of a split zip archive; join them", file->path);
    if (place->offset > limit || place->bytes != limit - place->offset || place->count > place->bytes / ZIP_ENTRY_BYTES)
        return damaged(file, "its zip directory is not where it should be");
    if (place->count > MOST_MEMBERS)
        return fail(WK_ERROR_LIMIT, file->op, "%s has %" PRIu64 " members; wick allows %d", file->path, place->count,
                    MOST_MEMBERS);
    return NULL;
}

/* Each of the values that is all ones stands for the next in the zip64 field. */
static bool read_long_values(const char *extra, uint64_t length, uint64_t *const values[3]) {
    const char *field = NULL;
    uint64_t left = 0;
    for (uint64_t at = 0; !field && at + 4 <= length; at += 4 + left) {
        left = number_at(extra + at + 2, 2);
        if (number_at(extra + at, 2) == ZIP64_FIELD && left <= length - at - 4) field = extra + at + 4;
    }
    for (int i = 0; i < 3; i++) {
        if (*values[i] != UINT32_MAX) continue;
        if (!field || left < 8) return false;
        *values[i] = number_at(field, 8);
        field += 8;
        left -= 8;
    }
    return true;
}

/* Moves the member's offset from its local header to its data, which must end by `end`. */
static void *find_data(const mapped_bytes *file, zip_member *member, uint64_t end) {
    uint64_t length = (uint64_t)member->name_length;
    if (!has_record(file, member->offset, end, ZIP_LOCAL, ZIP_LOCAL_BYTES + length))
        return damaged_member(file, member, "is not where the directory says");
    const char *local = file->data + member->offset;
    if (number_at(local + 26, 2) != length || memcmp(local + ZIP_LOCAL_BYTES, member->name, length) != 0)
        return damaged_member(file, member, "is not where the directory says");
    member->offset += ZIP_LOCAL_BYTES + length + number_at(local + 28, 2);
    if (member->offset > end || member->packed > end - member->offset)
        return damaged_member(file, member, "runs past the end of the data");
    if (member->deflated ? member->size / DEFLATE_RATIO > member->packed : member->size != member->packed)
        return damaged_member(file, member, "claims a size that its data cannot have");
    return NULL;
}

/* Reads the entry at `*at`, and moves past it. */
static void *read_entry(const mapped_bytes *file, const directory_place *place, uint64_t *at, zip_member *member) {
    uint64_t end = place->offset + place->bytes;
    if (!has_record(file, *at, end, ZIP_ENTRY, ZIP_ENTRY_BYTES)) return damaged(file, "its zip directory is broken");
    const char *entry = file->data + *at, *name = entry + ZIP_ENTRY_BYTES;
    uint64_t name_length = number_at(entry + 28, 2), extra_length = number_at(entry + 30, 2);
    uint64_t method = number_at(entry + 10, 2);
    *at += ZIP_ENTRY_BYTES + name_length + extra_length + number_at(entry + 32, 2);
    if (*at > end || memchr(name, 0, name_length)) return damaged(file, "its zip directory is broken");
    *member = (zip_member){.name = name,
                           .name_length = (int)name_length,
                           .offset = number_at(entry + 42, 4),
                           .packed = number_at(entry + 20, 4),
                           .size = number_at(entry + 24, 4),
                           .crc = (uint32_t)number_at(entry + 16, 4),
                           .deflated = method == DEFLATED,
                           .has_crc = true};
    if (!read_long_values(name + name_length, extra_length,
                          (uint64_t *const[]){&member->size, &member->packed, &member->offset}))
        return damaged_member(file, member, "lacks its 64-bit sizes");
    if (number_at(entry + 8, 2) & ENCRYPTED)
        return fail(WK_ERROR_FORMAT, file->op, "%s has the encrypted member %.*s", file->path, member->name_length,
                    name);
    if (method != STORED && method != DEFLATED)
        return fail(WK_ERROR_FORMAT, file->op,
                    "%s has the member %.*s packed by zip's method %d, and wick reads only stored and deflated ones",
                    file->path, member->name_length, name, (int)method);
    return find_data(file, member, place->offset);
}

void *zip_read_directory(zip_directory *self, const mapped_bytes *file) {
    *self = (zip_directory){0};
    directory_place place = {0};
    void *failure = find_directory(file, &place);
    if (failure) return failure;
    if (!(self->members = memory_zeroed(place.count, sizeof *self->members))) return fail_out_of_memory();
    uint64_t at = place.offset, taken = 0;
    while (!failure && self->count < place.count) {
        zip_member *member = &self->members[self->count++];
        failure = read_entry(file, &place, &at, member);
        /* Members that share their bytes would inflate to any multiple of the file. */
        if (!failure && (taken += ZIP_LOCAL_BYTES + member->packed) > place.offset)
            failure = damaged(file, "its members overlap");
    }
    if (!failure && at != place.offset + place.bytes) return damaged(file, "its zip directory is broken");
    return failure;
}

/* ---- A member's bytes ---- */

typedef struct {
    const mapped_bytes *file;
    const zip_member *member;
    byte_source source;
    bool summed;
    uint32_t crc;
} extraction;

/* Takes the next bytes, into `out` unless that is NULL. */
static void *take(extraction *self, char *out, uint64_t length) {
    char passed[4096];
    for (size_t wanted, got; length; length -= got) {
        char *piece = out ? out : passed;
        wanted = (size_t)smaller((int64_t)length, out ? PIECE_BYTES : (int64_t)sizeof passed);
        void *failure = byte_source_read(&self->source, piece, wanted, &got);
        if (failure) return failure;
        if (got < wanted) return damaged_member(self->file, self->member, "is shorter than the directory says");
        if (self->summed) self->crc = zip_crc(self->crc, piece, got);
        if (out) out += got;
    }
    return NULL;
}

static void *check_rest(extraction *self, uint64_t left) {
    size_t more = 0;
    void *failure = take(self, NULL, left);
    if (failure || (failure = byte_source_read(&self->source, &(char){0}, 1, &more))) return failure;
    if (more) return damaged_member(self->file, self->member, "is longer than the directory says");
    if (self->summed && self->crc != self->member->crc)
        return damaged_member(self->file, self->member, "does not have its checksum");
    return NULL;
}

void *zip_extract(const mapped_bytes *file, const zip_member *member, uint64_t start, void *out, uint64_t length,
                  bool verify) {
    const char *data = file->data + member->offset;
    extraction self = {file,
                       member,
                       {file->path, file->op, (const unsigned char *)data, (size_t)member->packed},
                       verify && member->has_crc};
    if (!member->deflated && !self.summed) {
        if (length) memcpy(out, data + start, (size_t)length);
        return NULL;
    }
    void *failure = member->deflated
                        ? byte_source_open_deflated(&self.source, data, (size_t)member->packed, file->path, file->op)
                        : NULL;
    if (!failure) failure = take(&self, NULL, start);
    if (!failure) failure = take(&self, out, length);
    if (!failure && verify) failure = check_rest(&self, member->size - start - length);
    byte_source_close(&self.source);
    return failure;
}
