/* IDX files: two zero bytes, a byte for the type, one for the rank, each size in four bytes, then the elements. All is
 * big-endian. */
#include "base/file.h"
#include "io/formats.h"
#include "io/gzip.h"
#include "io/stored_array.h"
#include "ops/op.h"
#include <string.h>

static wk_dtype dtype_of_code(unsigned char code) {
    static const wk_dtype dtypes[] = {
        [0x08] = WK_U8, [0x09] = WK_I8, [0x0b] = WK_I16, [0x0c] = WK_I32, [0x0d] = WK_F32, [0x0e] = WK_F64};
    return code < COUNT_OF(dtypes) ? dtypes[code] : WK_AUTO;
}

/* Says what the file is instead, given the `got` bytes of its first `word`. */
static bool refuse_other_format(op_call *call, byte_source *source, const unsigned char *word, size_t got) {
    char start[FORMAT_PROBE_BYTES] = {0};
    size_t more = 0, printable = 0;
    memcpy(start, word, got);
    if (!op_ok(call, byte_source_read(source, start + got, sizeof start - got, &more))) return false;
    size_t length = got + more;
    for (size_t i = 0; i < length; i++)
        printable += (start[i] >= ' ' && start[i] <= '~') || start[i] == '\t' || start[i] == '\r' || start[i] == '\n';
    const char *kind = length ? format_recognize(start, length) : "empty";
    if (!kind && printable == length) kind = "text, such as CSV";
    if (!kind && got == 4 && dtype_of_code(word[1]) && !word[2] && !word[3])
        kind = "little-endian; write its header and elements big-endian";
    if (kind) return op_fail(call, WK_ERROR_FORMAT, "%s is not an IDX file: it is %s", source->path, kind);
    return op_fail(
        call, WK_ERROR_FORMAT,
        "%s is not an IDX file: it does not start with two zero bytes and a known type; if it is an archive, "
        "unpack it",
        source->path);
}

static bool read_header(op_call *call, byte_source *source, wk_dtype *dtype, wk_dims *shape) {
    unsigned char word[4];
    size_t got;
    if (!op_ok(call, byte_source_read(source, word, sizeof word, &got))) return false;
    *dtype = got == sizeof word && !word[0] && !word[1] ? dtype_of_code(word[2]) : WK_AUTO;
    if (!*dtype) return refuse_other_format(call, source, word, got);
    if (word[3] > WK_MAX_RANK)
        return op_fail(call, WK_ERROR_LIMIT, "%s has %d axes, and a tensor has at most %d", source->path, word[3],
                       WK_MAX_RANK);
    shape->count = word[3];
    for (int i = 0; i < shape->count; i++) {
        if (!op_ok(call, byte_source_read(source, word, sizeof word, &got))) return false;
        if (got < sizeof word) return op_fail(call, WK_ERROR_FORMAT, "%s is cut inside its header", source->path);
        shape->at[i] = (int64_t)number_in_order(word, sizeof word, true);
    }
    return true;
}

static wk_tensor *read_tensor(op_call *call, byte_source *source) {
    wk_dtype dtype = WK_AUTO;
    wk_dims shape = WK_NO_DIMS;
    size_t length = source->left;
    if (!read_header(call, source, &dtype, &shape)) return NULL;
    int64_t count = dims_count(&shape);
    size_t bytes = (size_t)count * (size_t)dtype_size(dtype), got = 0, more = 0;
    bool possible = count >= 0 && bytes <= byte_source_most(source);
    if (possible && bytes > gzip_limit(length)) {
        op_ok(call, gzip_fail_limit(source->path, length, call->name));
        return NULL;
    }
    wk_tensor *t = possible ? op_empty(call, dtype, &shape) : NULL;
    if (t && !call->failure && op_ok(call, byte_source_read(source, view_data(view_of(t)), bytes, &got)))
        op_ok(call, byte_source_read(source, &(char){0}, 1, &more));
    if (!t || got < bytes || more)
        op_fail(call, WK_ERROR_FORMAT, "%s is %s than its header says: %s%s", source->path, more ? "longer" : "shorter",
                dtype_name(dtype), dims_text(shape).text);
    else if (!call->failure) swap_bytes(view_data(view_of(t)), bytes, (size_t)dtype_size(dtype));
    return t;
}

wk_tensor *wk_idx_read(const char *path) {
    op_call call;
    if (!op_begin_on(&call, "idx_read", NULL)) return op_end(&call, NULL);
    if (!path) return op_refuse(&call, WK_ERROR_ARGUMENT, "the path is NULL");
    buffer file = {0};
    byte_source source = {0};
    bool opened = op_ok(&call, file_read_all(path, MOST_DATA_BYTES, &file, call.name)) &&
                  op_ok(&call, byte_source_open(&source, file.data, file.length, path, call.name));
    wk_tensor *t = opened ? read_tensor(&call, &source) : NULL;
    byte_source_close(&source);
    buffer_free(&file);
    return op_end(&call, t);
}
