/* What the writers of all formats share. A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "io/tensor_file.h"

/* One tensor to write: `value`, of any layout on any device, or else the bytes of `source`. */
typedef struct {
    const char *name;
    tensor *value;
    const file_tensor *source;
    wk_dtype dtype; /* to write it in; WK_AUTO for the one that it has */
    /* NULL, or what puts its rows in another order when its turn comes, given `head_width`. */
    wk_tensor *(*reorder)(wk_tensor *held, int64_t head_width);
    int64_t head_width;
} tensor_to_write;

typedef struct {
    const char *path, *op;
    bool (*progress)(uint64_t done, uint64_t total, void *user); /* in bytes; false cancels; may be NULL */
    void *user;
    wk_dtype dtype;            /* for all floats, or WK_AUTO */
    const tensor_file *origin; /* whose metadata is kept, or NULL */
    tensor_to_write *tensors;
    size_t count;
} write_request;

wk_dtype held_dtype(const tensor_to_write *self);

/* What the file will have. The dtype is WK_AUTO for a source's that wick lacks. */
wk_dtype written_dtype(const tensor_to_write *self);
const int64_t *written_shape(const tensor_to_write *self, size_t *rank);
uint64_t written_bytes(const tensor_to_write *self);

/* Has all floats written as the request's dtype, unless that is WK_AUTO. A block dtype goes only to the matrices whose
 * rows are whole blocks. */
void *choose_dtypes(const write_request *request);

/* Replaces the path, whole or not at all, with `header` and the tensors, each padded with zeros to `alignment`. Only a
 * small piece of one tensor is converted at a time. Refuses a value that the new dtype cannot hold. */
void *tensors_write(const write_request *request, const buffer *header, size_t alignment);

/* The steps of tensors_write, for a format that puts more between the tensors. */
typedef struct {
    const write_request *request;
    file_writer file;
    void (*watch)(void *watcher, const void *bytes, size_t length); /* NULL, or shown the tensors' bytes */
    void *watcher;

    const tensor_to_write *item; /* whose turn it is */
    char *gathered;              /* room for a piece whose bytes do not lie in order, or NULL */
    uint64_t done, total;
} tensor_writer;

void *tensor_writer_begin(tensor_writer *self, const write_request *request);
void *tensor_writer_add(tensor_writer *self, const tensor_to_write *item);

/* Ends a writer that has begun: it replaces the file or, given a failure, leaves it as it was and returns that. */
void *tensor_writer_end(tensor_writer *self, void *failure);
