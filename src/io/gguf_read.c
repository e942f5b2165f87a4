/* Reading and checking the header of a GGUF file. No count in it is believed: tables grow as their items are found, and
 * every read is held against the file's end. */
#include "base/memory.h"
#include "io/formats.h"
#include "io/gguf.h"
#include <inttypes.h>
#include <string.h>

enum { MOST_NESTING = 16, MOST_VALUES = 1 << 23, LONGEST_KEY = 65535 };

void gguf_header_free(gguf_header *self) {
    if (!self) return;
    object_release(self->mapping);
    memory_free(self->entries);
    name_table_free(&self->by_key);
    buffer_free(&self->names);
    memory_free(self);
}

/* ---- Reading. The first failure sticks, and after it every read gives zeros. ---- */

typedef struct {
    const open_file *file;
    const char *at, *end;
    const char *kind;  /* of the item that is being read: "key" or "tensor" */
    uint64_t index;    /* of it */
    span name;         /* of it, or of the one before it */
    bool name_is_read; /* whether that is its own */
    uint64_t values;   /* of all keys so far, with the items of arrays */
    void *failure;
} reader;

static const char past_a_limit[] = "past a limit";

/* Fails with "PATH is VERDICT: ITEM PROBLEM". */
static void refuse(reader *self, const char *verdict, const char *problem, ...) PRINTF_LIKE(3, 4);
static void refuse(reader *self, const char *verdict, const char *problem, ...) {
    if (self->failure) return;
    buffer text = {0};
    if (!self->kind) buffer_append_text(&text, "its header ");
    else if (self->name_is_read) buffer_format(&text, "%s %.*s ", self->kind, SHOWN(self->name));
    else if (self->index == 0) buffer_format(&text, "its first %s ", self->kind);
    else buffer_format(&text, "the %s after %.*s ", self->kind, SHOWN(self->name));
    va_list arguments;
    va_start(arguments, problem);
    buffer_format_list(&text, problem, arguments);
    va_end(arguments);
    wk_error_kind kind = verdict == past_a_limit ? WK_ERROR_LIMIT : WK_ERROR_FORMAT;
    self->failure = text.failed ? fail_out_of_memory()
                                : fail(kind, self->file->op, "%s is %s: %s", self->file->path, verdict, text.data);
    buffer_free(&text);
}

static bool has_room(reader *self, uint64_t count, size_t size) {
    if (count > (uint64_t)(self->end - self->at) / size)
        refuse(self, "cut short or damaged", "runs past the end of the file, which has %" PRIu64 " bytes",
               self->file->size);
    else if (self->file->size - (uint64_t)(self->end - self->at) + count * size > MOST_HEADER_BYTES)
        refuse(self, past_a_limit, "makes the header longer than %d bytes", MOST_HEADER_BYTES);
    return !self->failure;
}

static uint64_t take_number(reader *self, size_t bytes) {
    if (!has_room(self, bytes, 1)) return 0;
    self->at += bytes;
    return number_at(self->at - bytes, bytes);
}

static span take_string(reader *self) {
    uint64_t length = take_number(self, 8);
    if (!has_room(self, length, 1)) return (span){"", 0};
    self->at += length;
    return (span){self->at - length, (size_t)length};
}

static span take_name(reader *self, const char *kind, uint64_t index) {
    self->kind = kind;
    self->index = index;
    self->name_is_read = false;
    span name = take_string(self);
    if (name.length == 0 || name.length > LONGEST_KEY || memchr(name.data, '\0', name.length))
        refuse(self, "damaged", "has no name, or one with a NUL or of more than %d bytes", LONGEST_KEY);
    self->name = name;
    self->name_is_read = true;
    return name;
}

/* ---- Keys ---- */

static gguf_type take_type(reader *self) {
    uint64_t type = take_number(self, 4);
    if (type < GGUF_TYPE_COUNT) return (gguf_type)type;
    refuse(self, "damaged", "has a value of type %" PRIu64 ", which GGUF lacks", type);
    return GGUF_U8;
}

static void skip_values(reader *self, gguf_type type, uint64_t count, int depth) {
    if (depth > MOST_NESTING) refuse(self, past_a_limit, "has arrays more than %d deep", MOST_NESTING);
    if (!has_room(self, count, gguf_type_size(type))) return;
    if ((self->values += count) > MOST_VALUES)
        refuse(self, past_a_limit, "brings the values to more than %d", MOST_VALUES);
    if (type != GGUF_STRING && type != GGUF_ARRAY) {
        self->at += count * gguf_type_size(type);
        return;
    }
    for (uint64_t i = 0; i < count && !self->failure; i++) {
        if (type == GGUF_STRING) {
            take_string(self);
        } else {
            gguf_type item_type = take_type(self);
            skip_values(self, item_type, take_number(self, 8), depth + 1);
        }
    }
}

static void read_entries(reader *self, gguf_header *header, uint64_t count) {
    for (uint64_t i = 0; i < count && !self->failure; i++) {
        gguf_entry entry = {.key = take_name(self, "key", i)};
        if (i == GGUF_MOST_KEYS) refuse(self, past_a_limit, "follows %d others", GGUF_MOST_KEYS);
        entry.type = take_type(self);
        entry.value = self->at;
        skip_values(self, entry.type, 1, 0);
        entry.end = self->at;
        if (self->failure) return;
        if (memory_reserve(&header->entries, &header->capacity, header->count + 1, sizeof entry))
            header->entries[header->count++] = entry;
        else self->failure = fail_out_of_memory();
    }
    for (size_t i = 0; i < header->count && !self->failure; i++) {
        span key = self->name = header->entries[i].key;
        if (name_table_get(&header->by_key, key.data, key.length)) refuse(self, "damaged", "is there twice");
        else if (!name_table_put(&header->by_key, key.data, key.length, &header->entries[i]))
            self->failure = fail_out_of_memory();
    }
}

static uint64_t read_alignment(reader *self, const gguf_header *header) {
    const gguf_entry *entry = gguf_find(header, "general.alignment");
    if (!entry || self->failure) return GGUF_ALIGNMENT;
    uint64_t alignment = entry->type == GGUF_U32 ? number_at(entry->value, 4) : 0;
    if (alignment && !(alignment & (alignment - 1))) return alignment;
    self->name = entry->key;
    refuse(self, "damaged", "must be a u32 and a power of two");
    return GGUF_ALIGNMENT;
}

/* ---- Tensors ---- */

/* Reads a tensor's sizes to `shape`, and all else but its name to `entry`. */
static void read_tensor(reader *self, file_tensor *entry, int64_t shape[WK_MAX_RANK], uint64_t alignment) {
    uint64_t rank = take_number(self, 4);
    if (rank > WK_MAX_RANK) refuse(self, past_a_limit, "has %" PRIu64 " axes; wick allows %d", rank, WK_MAX_RANK);
    if (self->failure) return;
    entry->rank = (size_t)rank;
    int64_t count = 1, bytes;
    for (size_t axis = entry->rank; axis-- > 0;) {
        shape[axis] = (int64_t)take_number(self, 8);
        if (shape[axis] < 0 || __builtin_mul_overflow(count, shape[axis], &count))
            refuse(self, "damaged", "has a shape too large to address");
    }
    uint32_t number = (uint32_t)take_number(self, 4);
    const gguf_tensor_type *type = gguf_tensor_type_numbered(number);
    if (!type) refuse(self, "damaged or newer than wick", "has the unknown type %" PRIu32, number);
    entry->offset = take_number(self, 8);
    if (!type || self->failure) return;
    int64_t row = rank ? shape[rank - 1] : 1;
    if (row % type->block_values)
        refuse(self, "damaged", "has rows of %" PRId64 " values, but %s comes in blocks of %" PRId64, row, type->name,
               type->block_values);
    if (__builtin_mul_overflow(count / type->block_values, type->block_bytes, &bytes))
        refuse(self, "damaged", "has a shape too large to address");
    if (entry->offset % alignment)
        refuse(self, "damaged", "has the offset %" PRIu64 ", which is no multiple of %" PRIu64, entry->offset,
               alignment);
    entry->dtype = type->dtype;
    entry->dtype_name = type->name;
    entry->bytes = (uint64_t)bytes;
}

static void read_tensors(reader *self, tensor_file *file, uint64_t count, uint64_t alignment) {
    buffer *names = &file->gguf->names;
    size_t capacity = 0, axes = 0, axis_capacity = 0;
    for (uint64_t i = 0; i < count && !self->failure; i++) {
        span name = take_name(self, "tensor", i);
        if (i == MOST_TENSORS && !self->failure) self->failure = tensor_file_fail_count(file, self->file->op);
        buffer_append(names, name.data, self->failure ? 0 : name.length);
        buffer_append_byte(names, '\0');
        if (names->failed || !memory_reserve(&file->tensors, &capacity, file->count + 1, sizeof *file->tensors) ||
            !memory_reserve(&file->sizes, &axis_capacity, axes + WK_MAX_RANK, sizeof *file->sizes)) {
            if (!self->failure) self->failure = fail_out_of_memory();
            return;
        }
        file_tensor *entry = &file->tensors[file->count++];
        *entry = (file_tensor){.file = file};
        read_tensor(self, entry, file->sizes + axes, alignment);
        axes += entry->rank;
    }
    /* The tables have stopped moving. */
    const char *name = names->data;
    const int64_t *shape = file->sizes;
    for (size_t i = 0; i < file->count && !self->failure; i++) {
        file->tensors[i].name = name;
        file->tensors[i].shape = shape;
        name += strlen(name) + 1;
        shape += file->tensors[i].rank;
    }
}

/* Makes the offsets count from the start of the file. */
static void *place_tensors(tensor_file *self, const open_file *file, uint64_t data_start) {
    tensor_file_sort(self);
    uint64_t room = file->size > data_start ? file->size - data_start : 0, end = 0;
    for (size_t i = 0; i < self->count; i++) {
        file_tensor *entry = &self->tensors[i];
        if (entry->offset > room || entry->bytes > room - entry->offset)
            return fail(WK_ERROR_FORMAT, file->op,
                        "%s is cut short or damaged: tensor %s runs past the end of the file, which has %" PRIu64
                        " bytes",
                        file->path, entry->name, file->size);
        if (entry->offset < end)
            return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: tensors %s and %s overlap", file->path,
                        entry[-1].name, entry->name);
        end = entry->offset + entry->bytes;
        entry->offset = entry->bytes ? entry->offset + data_start : 0;
    }
    return NULL;
}

/* ---- The whole ---- */

static void *check_start(const open_file *file, const char *data) {
    size_t probed = file->size < FORMAT_PROBE_BYTES ? (size_t)file->size : FORMAT_PROBE_BYTES;
    if (memcmp(data, "GGUF", probed < 4 ? probed : 4) != 0) {
        const char *format =
            probed > 8 && data[8] == '{' ? "safetensors; give it that ending" : format_recognize(data, probed);
        if (format) return fail(WK_ERROR_FORMAT, file->op, "%s is not GGUF but %s", file->path, format);
        return fail(WK_ERROR_FORMAT, file->op, "%s is not GGUF: it does not start with those four letters", file->path);
    }
    uint32_t version = 3;
    if (probed >= 8) memcpy(&version, data + 4, sizeof version);
    if (version == 2 || version == 3) return NULL;
    if (version == 2 << 24 || version == 3 << 24)
        return fail(WK_ERROR_FORMAT, file->op, "%s is big-endian GGUF, which wick does not read", file->path);
    return fail(WK_ERROR_FORMAT, file->op, "%s is GGUF of version %" PRIu32 "; wick reads versions 2 and 3", file->path,
                version);
}

void *gguf_read(tensor_file *self, const open_file *file, const char *start, bool with_data) {
    void *failure = check_start(file, start);
    if (failure) return failure;
    gguf_header *header = self->gguf = memory_zeroed(1, sizeof *header);
    if (!header) return fail_out_of_memory();
    if ((failure = file_map(file, &header->mapping))) return failure;
    const char *first = header->mapping->data;
    reader in = {.file = file, .at = first, .end = first + header->mapping->size};
    take_number(&in, 8);
    uint64_t tensor_count = take_number(&in, 8), key_count = take_number(&in, 8);
    read_entries(&in, header, key_count);
    uint64_t alignment = read_alignment(&in, header);
    read_tensors(&in, self, tensor_count, alignment);
    if (in.failure) return in.failure;
    if (with_data) self->mapping = object_retain(header->mapping);
    return place_tensors(self, file, ((uint64_t)(in.at - first) + alignment - 1) / alignment * alignment);
}
