/* GGUF, versions 2 and 3: "GGUF", a u32 version, u64 counts of tensors and of keys, the keys with their typed values,
 * each tensor's name, sizes (the innermost first), type and offset, and then the data. The data's start, and each
 * tensor in it, is aligned to general.alignment, or to 32. A string is a u64 length and its bytes.
 * A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "base/utf8.h"
#include "io/name_table.h"
#include "io/tensor_formats.h"
#include <wick/config.h>

#define GGUF_ENDING ".gguf"

enum { GGUF_ALIGNMENT = 32, GGUF_MOST_KEYS = 1 << 20 };

static inline bool is_gguf(const char *path) { return format_of_file(path) == &gguf_format; }

/* The types of values, by their numbers in a file. */
typedef enum {
    GGUF_U8,
    GGUF_I8,
    GGUF_U16,
    GGUF_I16,
    GGUF_U32,
    GGUF_I32,
    GGUF_F32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_U64,
    GGUF_I64,
    GGUF_F64,
    GGUF_TYPE_COUNT
} gguf_type;

/* ---- gguf_types.c ---- */

/* The bytes of a value; for a string or an array, the fewest that it can have. */
size_t gguf_type_size(gguf_type type);

/* A type of tensor. */
typedef struct {
    const char *name; /* "Q4_K" */
    uint32_t number;
    int64_t block_values, block_bytes;
    wk_dtype dtype;    /* WK_AUTO if wick lacks it */
    int32_t file_type; /* general.file_type of a model that is mostly of it, where wick writes such models; or -1 */
} gguf_tensor_type;

/* Each gives NULL if the format has none. */
const gguf_tensor_type *gguf_tensor_type_numbered(uint32_t number);
const gguf_tensor_type *gguf_tensor_type_named(const char *name);
const gguf_tensor_type *gguf_tensor_type_of(wk_dtype dtype);

/* ---- gguf_read.c ---- */

/* Its spans lie in the mapping. */
typedef struct {
    span key;
    gguf_type type;
    const char *value, *end; /* all that lies between has been checked */
} gguf_entry;

typedef struct gguf_header {
    file_mapping *mapping;
    gguf_entry *entries;
    size_t count, capacity;
    name_table by_key;
    buffer names; /* of the tensors */
} gguf_header;

/* The format's part of tensor_file_open, for a file that is not empty. */
void *gguf_read(tensor_file *self, const open_file *file, const char *start, bool with_data);
void gguf_header_free(gguf_header *self); /* takes NULL */

/* ---- gguf_metadata.c ---- */

/* NULL if the file lacks the key. */
const gguf_entry *gguf_find(const gguf_header *self, const char *key);

/* The string under a key; an empty one if there is none, or another type. */
span gguf_find_string(const gguf_header *self, const char *key);

/* The items of an array, from `next` on. */
typedef struct {
    gguf_type type;
    size_t count;
    const char *next;
} gguf_items;

/* False unless the entry, which may be NULL, is an array. */
bool gguf_items_of(const gguf_entry *entry, gguf_items *items);

/* Each takes the next item, of which there must be one of such a type. */
span gguf_next_string(gguf_items *items);
int64_t gguf_next_integer(gguf_items *items);
double gguf_next_real(gguf_items *items);

bool gguf_type_is_integer(gguf_type type);

/* Appends all keys as one JSON object, with no more than `most_items` of any array. It stops short past
 * JSON_MAX_BYTES, where the text can no longer be parsed. */
void gguf_write_json(buffer *out, const gguf_header *self, size_t most_items);

/* The keys as a config that bears the file's name. Long arrays are cut short. */
wk_config *gguf_settings(const tensor_file *file);

/* Whether the file, which may be NULL, is GGUF and describes a model of some architecture. */
bool gguf_is_model(const tensor_file *file);

/* ---- gguf_write.c ---- */

/* The keys and values of a new file. Start from {0}. */
typedef struct {
    buffer bytes;
    uint64_t count;
} gguf_builder;

void gguf_put_u32(gguf_builder *self, const char *key, int64_t value);
void gguf_put_i32(gguf_builder *self, const char *key, int64_t value);
void gguf_put_f32(gguf_builder *self, const char *key, double value);
void gguf_put_bool(gguf_builder *self, const char *key, bool value);
void gguf_put_string(gguf_builder *self, const char *key, const char *text, size_t length);
void gguf_put_text(gguf_builder *self, const char *key, const char *text);

/* Exactly `count` items must follow. */
void gguf_begin_array(gguf_builder *self, const char *key, gguf_type type, size_t count);
void gguf_add_string(gguf_builder *self, const char *text, size_t length);
void gguf_add_i32(gguf_builder *self, int32_t value);
void gguf_add_f32(gguf_builder *self, float value);

/* The keys that say what type most tensors have. */
void gguf_put_file_type(gguf_builder *self, wk_dtype dtype);

/* Frees the metadata. */
void *gguf_write_with(const write_request *request, gguf_builder *metadata);

/* The same with those keys of the request's origin that still hold. */
void *gguf_write(const write_request *request);
