/* Finding the tensors and the metadata among the values of a checkpoint's pickle. */
#include "io/npy.h"
#include "io/torch.h"
#include "io/torch_names.h"
#include <inttypes.h>
#include <string.h>

enum { DEEPEST = 64, TEXT_BYTES = 100000000 /* of all names, shapes and metadata */ };

/* ---- Tensors ---- */

typedef struct {
    array_list *arrays;
    const torch_storages *storages;
    buffer name; /* of the value whose turn it is */
    int depth, odd_keys;
    size_t visits, text_bytes;
    buffer metadata;
} search;

static const char *name_of(const search *self) { return self->depth ? buffer_text(&self->name) : LONE_TENSOR; }

static void *damaged(const search *self, const char *problem) {
    const mapped_bytes *file = self->arrays->bytes;
    return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: tensor %s %s", file->path, name_of(self), problem);
}

/* A tuple or a torch.Size. */
static bool read_sizes(const pickle_value *value, int64_t sizes[STORED_MAX_RANK], size_t *rank) {
    if (value->kind == PICKLE_CALL && value->callee == torch_find_name("torch.Size") && value->count == 1)
        value = value->items[0];
    if (value->kind != PICKLE_TUPLE || value->count > STORED_MAX_RANK) return false;
    for (*rank = 0; *rank < value->count; ++*rank) {
        if (!pickle_is_size(value->items[*rank])) return false;
        sizes[*rank] = value->items[*rank]->integer;
    }
    return true;
}

/* PyTorch negates some views, and conjugates others, by a flag alone. */
static bool read_flags(const pickle_value *flags, bool *negated) {
    if (flags->kind == PICKLE_DICT && flags->count > 4) return false;
    for (size_t i = 0; flags->kind == PICKLE_DICT && i < flags->count; i += 2) {
        const pickle_value *key = flags->items[i], *value = flags->items[i + 1];
        if (value->kind != PICKLE_BOOL || (!pickle_equals(key, "neg") && !pickle_equals(key, "conj"))) return false;
        *negated |= pickle_equals(key, "neg") && value->integer;
    }
    return flags->kind == PICKLE_DICT || flags->kind == PICKLE_NONE;
}

static void *add_tensor(search *self, pickle_value *const *arguments, size_t count, bool typed) {
    const mapped_bytes *file = self->arrays->bytes;
    int64_t shape[STORED_MAX_RANK], strides[STORED_MAX_RANK];
    size_t rank, stride_count, flags_at = typed ? 7 : 6;
    array_layout layout = {.strides = strides, .big_endian = self->storages->big_endian};
    torch_storage held;
    if (self->odd_keys)
        return fail(WK_ERROR_FORMAT, file->op, "%s has the tensor %s under a key that is not a string or an integer",
                    file->path, name_of(self));
    if (count < (typed ? 7 : 4) || !torch_storage_of(arguments[0], &held)) return damaged(self, "has no storage");
    const torch_name *type = typed ? torch_name_as(arguments[6], ROLE_DTYPE) : held.type;
    if (!type) return damaged(self, "has no dtype");
    if (!torch_bytes_of(arguments[1], type->bytes, &layout.start) || !read_sizes(arguments[2], shape, &rank) ||
        !read_sizes(arguments[3], strides, &stride_count) || stride_count != rank)
        return damaged(self, "has no sound offset, shape and strides");
    if (count > flags_at && !read_flags(arguments[flags_at], &layout.negated))
        return damaged(self, "has flags that wick does not know");
    if (!self->storages->find(self->storages->context, held.key, &layout.holder))
        return damaged(self, "has a storage that is not in the file");
    if (layout.holder.size != held.bytes) return damaged(self, "has a storage of another size than the pickle says");
    layout.start += held.start;
    file_tensor entry = {
        .name = name_of(self), .dtype_name = type->dtype_name, .shape = shape, .rank = rank, .dtype = type->dtype};
    self->text_bytes += self->name.length + sizeof(int64_t) * 2 * rank;
    return array_list_add(self->arrays, &entry, type->bytes, &layout);
}

/* A call can hold only older values, so the unwrapping ends. */
static void *visit_call(search *self, const pickle_value *call) {
    for (const torch_name *callee = call->callee; callee; self->visits++) {
        pickle_value *const *items = call->items;
        if (callee->role == ROLE_TENSOR || callee->role == ROLE_TYPED_TENSOR)
            return add_tensor(self, items, call->count, callee->role == ROLE_TYPED_TENSOR);
        if (callee->role == ROLE_PARAMETER && call->count && items[0]->kind == PICKLE_CALL) {
            call = items[0];
            callee = call->callee;
        } else if (callee->role == ROLE_WITH_STATE && call->count == 4 && items[2]->kind == PICKLE_TUPLE) {
            call = items[2];
            callee = torch_name_of(items[0]);
        } else break;
    }
    return damaged(self, "is not made as PyTorch makes one");
}

/* ---- The other values ---- */

static void keep_as_metadata(search *self, const pickle_value *value) {
    buffer *out = &self->metadata;
    if (value->kind < PICKLE_BOOL || value->kind > PICKLE_TEXT || self->odd_keys) return;
    if (out->length > 1) buffer_append_byte(out, ',');
    json_write_string(out, buffer_text(&self->name), self->name.length);
    buffer_append_byte(out, ':');
    if (value->kind == PICKLE_TEXT) {
        json_write_string(out, value->text, value->length);
        return;
    }
    buffer_append_byte(out, '"');
    if (value->kind == PICKLE_FLOAT) json_write_real(out, value->real, false);
    else if (value->kind == PICKLE_BOOL) buffer_append_text(out, value->integer ? "True" : "False");
    else buffer_format(out, "%" PRId64, value->integer);
    buffer_append_byte(out, '"');
}

static void *visit(search *self, const pickle_value *value);

static void *visit_item(search *self, const pickle_value *key, const pickle_value *value, bool in_dict) {
    size_t length = self->name.length;
    bool is_text = key->kind == PICKLE_TEXT && !memchr(key->text, 0, key->length);
    int is_odd = !is_text && key->kind != PICKLE_INTEGER;
    if (self->depth++) buffer_append_byte(&self->name, '.');
    if (is_text) buffer_append(&self->name, key->text, key->length);
    else if (is_odd) buffer_append_byte(&self->name, '?');
    else buffer_format(&self->name, "%" PRId64, key->integer);
    self->text_bytes += key->kind == PICKLE_TEXT ? key->length : 0;
    self->odd_keys += is_odd;
    if (in_dict) keep_as_metadata(self, value);
    void *failure = self->name.failed ? fail_out_of_memory() : visit(self, value);
    self->odd_keys -= is_odd;
    self->depth--;
    buffer_truncate(&self->name, length);
    return failure;
}

/* Shared values are visited once for each way to them, so the visits need a limit of their own. */
static void *check_limits(search *self) {
    const mapped_bytes *file = self->arrays->bytes;
    if (self->depth > DEEPEST)
        return fail(WK_ERROR_LIMIT, file->op, "%s has a value that holds itself, or values more than %d deep",
                    file->path, DEEPEST);
    if (++self->visits > PICKLE_MAX_STEPS || self->text_bytes + self->metadata.length > TEXT_BYTES)
        return fail(WK_ERROR_LIMIT, file->op,
                    "%s has more than %d values, or names, shapes and strings of more than %d bytes", file->path,
                    PICKLE_MAX_STEPS, TEXT_BYTES);
    return NULL;
}

static void *visit(search *self, const pickle_value *value) {
    void *failure = check_limits(self);
    if (failure || !pickle_has_items(value)) return failure;
    if (value->kind == PICKLE_CALL && ((const torch_name *)value->callee)->role != ROLE_PLAIN)
        return visit_call(self, value);
    if (value->kind == PICKLE_PERSISTENT)
        return fail(WK_ERROR_FORMAT, self->arrays->bytes->op, "%s has %s as a bare storage; save it as a tensor",
                    self->arrays->bytes->path, name_of(self));
    bool is_dict = value->kind == PICKLE_DICT;
    for (size_t i = 0; i < value->count && !failure; i += 1 + is_dict) {
        pickle_value position = {.kind = PICKLE_INTEGER, .integer = (int64_t)i};
        failure = visit_item(self, is_dict ? value->items[i] : &position, value->items[i + is_dict], is_dict);
    }
    return failure;
}

void *torch_list_tensors(array_list *arrays, const pickle_value *root, const torch_storages *storages) {
    search self = {arrays, storages};
    tensor_file *file = arrays->file;
    buffer_append_byte(&self.metadata, '{');
    void *failure = visit(&self, root);
    buffer_append_byte(&self.metadata, '}');
    if (!failure && self.metadata.failed) failure = fail_out_of_memory();
    if (!failure) failure = json_parse_buffer(&file->header, &self.metadata, file->path, arrays->bytes->op);
    file->metadata = file->header.root;
    buffer_free(&self.name);
    buffer_free(&self.metadata);
    return failure;
}
