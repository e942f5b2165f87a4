/* Reading the headers of .npy files, alone or in an archive. */
#include "base/integers.h"
#include "base/log.h"
#include "base/memory.h"
#include "io/formats.h"
#include "io/npy.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAGIC_BYTES = sizeof NPY_MAGIC - 1,
    LONGEST_PREAMBLE = MAGIC_BYTES + 6,
    LONGEST_HEADER = 1 << 20,
    ALL_HEADERS = 1 << 28, /* of an archive */
    WORD_BYTES = 32
};

const char *npy_dtype_code(wk_dtype dtype) {
    static const char *const codes[] = {
        [WK_BOOL] = "b1", [WK_U8] = "u1",  [WK_U16] = "u2", [WK_U32] = "u4", [WK_U64] = "u8", [WK_I8] = "i1",
        [WK_I16] = "i2",  [WK_I32] = "i4", [WK_I64] = "i8", [WK_F16] = "f2", [WK_F32] = "f4", [WK_F64] = "f8"};
    return (size_t)dtype < COUNT_OF(codes) ? codes[dtype] : NULL;
}

/* ---- The dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } ---- */

typedef struct {
    char descr[WORD_BYTES];
    bool fortran_order;
    int64_t shape[STORED_MAX_RANK];
    size_t rank;
} npy_header;

/* Each of these skips spaces first, and moves past what it reads in a text that ends with a NUL. */
static bool take(const char **at, const char *word) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, word, strlen(word)) != 0) return false;
    *at += strlen(word);
    return true;
}

/* A longer string is cut. */
static bool take_string(const char **at, char out[WORD_BYTES]) {
    if (!take(at, "'") && !take(at, "\"")) return false;
    const char *start = *at, *end = start;
    for (; *end != start[-1]; end++)
        if (!*end || (*end == '\\' && !*++end)) return false;
    snprintf(out, WORD_BYTES, "%.*s", (int)(end - start), start);
    *at = end + 1;
    return true;
}

/* A list is the fields of a structured dtype, which are only skipped. */
static bool take_descr(const char **at, npy_header *header) {
    if (!take(at, "[")) return take_string(at, header->descr);
    for (int depth = 1; depth;) {
        if (take(at, "[")) depth++;
        else if (take(at, "]")) depth--;
        else if (**at == '\'' || **at == '"' ? !take_string(at, header->descr) : !*(*at)++) return false;
    }
    snprintf(header->descr, WORD_BYTES, "structured");
    return true;
}

static bool take_order(const char **at, npy_header *header) {
    header->fortran_order = take(at, "True");
    return header->fortran_order || take(at, "False");
}

static bool take_shape(const char **at, npy_header *header) {
    if (!take(at, "(")) return false;
    while (!take(at, ")")) {
        int64_t size = 0;
        if (**at < '0' || **at > '9' || header->rank == STORED_MAX_RANK) return false;
        for (; **at >= '0' && **at <= '9'; ++*at)
            if (__builtin_mul_overflow(size, 10, &size) || __builtin_add_overflow(size, **at - '0', &size))
                return false;
        header->shape[header->rank++] = size;
        take(at, "L"); /* from Python 2 */
        if (!take(at, ",")) return take(at, ")");
    }
    return true;
}

/* NULL, or what is wrong with the header. */
static const char *parse(const char *at, npy_header *header) {
    static const struct {
        const char *key, *problem;
        bool (*take)(const char **at, npy_header *header);
    } fields[] = {{"descr", "has no descr that is a dtype", take_descr},
                  {"fortran_order", "has no fortran_order that is True or False", take_order},
                  {"shape", "has no shape that is a tuple of sizes", take_shape}};
    bool seen[COUNT_OF(fields)] = {false};
    if (!take(&at, "{")) return "is not a Python dict";
    for (bool more = true; !take(&at, "}"); more = take(&at, ",")) {
        char key[WORD_BYTES];
        if (!more || !take_string(&at, key) || !take(&at, ":")) return "is not a Python dict";
        size_t i = 0;
        while (i < COUNT_OF(fields) && strcmp(key, fields[i].key) != 0) i++;
        if (i == COUNT_OF(fields) || seen[i]) return "has a key that is unknown or comes twice";
        if (!(seen[i] = fields[i].take(&at, header))) return fields[i].problem;
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!seen[i]) return fields[i].problem;
    return at[strspn(at, " \t\r\n")] ? "goes on after its dict" : NULL;
}

/* ---- One array. `place` names it in messages. ---- */

static void *fail_not_npy(const mapped_bytes *file, const char *place, const char *start, size_t length) {
    const char *format = format_recognize(start, length);
    if (format) return fail(WK_ERROR_FORMAT, file->op, "%s is not an .npy file but %s", place, format);
    return fail(WK_ERROR_FORMAT, file->op, "%s is not an .npy file: it does not start with \\x93NUMPY", place);
}

/* Sets where the dict starts and ends. */
static void *find_header(const mapped_bytes *file, const zip_member *holder, const char *place, uint64_t *start,
                         uint64_t *end) {
    char first[FORMAT_PROBE_BYTES] = {0};
    size_t probed = (size_t)smaller((int64_t)holder->size, sizeof first);
    void *failure = zip_extract(file, holder, 0, first, probed, false);
    if (failure) return failure;
    if (memcmp(first, NPY_MAGIC, (size_t)smaller((int64_t)probed, MAGIC_BYTES)) != 0)
        return fail_not_npy(file, place, first, probed);
    int version = (unsigned char)first[MAGIC_BYTES], minor = (unsigned char)first[MAGIC_BYTES + 1];
    size_t length_bytes = version == 1 ? 2 : 4;
    uint64_t length = number_at(first + MAGIC_BYTES + 2, length_bytes);
    *start = MAGIC_BYTES + 2 + length_bytes;
    *end = *start + length;
    if (probed >= LONGEST_PREAMBLE && (version < 1 || version > 3 || minor))
        return fail(WK_ERROR_FORMAT, file->op, "%s has version %d.%d of the .npy format, and wick reads 1.0 to 3.0",
                    place, version, minor);
    if (*end > holder->size) return fail(WK_ERROR_FORMAT, file->op, "%s is cut short inside its header", place);
    if (length > LONGEST_HEADER)
        return fail(WK_ERROR_LIMIT, file->op, "%s has a header of %" PRIu64 " bytes; wick allows %d", place, length,
                    LONGEST_HEADER);
    return NULL;
}

static void *read_header(const mapped_bytes *file, const char *place, npy_header *header, array_layout *layout) {
    uint64_t start = 0;
    void *failure = find_header(file, &layout->holder, place, &start, &layout->start);
    if (failure) return failure;
    char *text = memory_zeroed((size_t)(layout->start - start) + 1, 1);
    if (!text) return fail_out_of_memory();
    failure = zip_extract(file, &layout->holder, start, text, layout->start - start, false);
    const char *problem = failure ? NULL : parse(text, header);
    memory_free(text);
    return problem ? fail(WK_ERROR_FORMAT, file->op, "%s is damaged: its header %s", place, problem) : failure;
}

/* Sets the dtype, or else a name for the one that wick lacks, which may lie in `word`. */
static void name_dtype(file_tensor *entry, const char *descr, char word[WORD_BYTES + 16]) {
    static const char *const kinds[] = {"ccomplex",  "Ustring",    "Sbytes", "Oobject",
                                        "Mdatetime", "mtimedelta", "ffloat"};
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++)
        if (npy_dtype_code(dtype) && strcmp(code, npy_dtype_code(dtype)) == 0) entry->dtype = dtype;
    entry->dtype_name = descr;
    for (size_t i = 0; !entry->dtype && i < COUNT_OF(kinds); i++) {
        if (*code != kinds[i][0]) continue;
        snprintf(word, WORD_BYTES + 16, "%s (%s)", descr, kinds[i] + 1);
        entry->dtype_name = word;
    }
}

static void *add_array(array_list *arrays, const zip_member *holder, const char *name, const char *place) {
    npy_header header = {0};
    array_layout layout = {*holder};
    void *failure = read_header(arrays->bytes, place, &header, &layout);
    if (failure) return failure;
    if ((arrays->header_bytes += layout.start) > ALL_HEADERS)
        return fail(WK_ERROR_LIMIT, arrays->bytes->op, "the headers in %s are longer than the limit of %d bytes in all",
                    arrays->bytes->path, ALL_HEADERS);
    char word[WORD_BYTES + 16];
    file_tensor entry = {.name = name, .shape = header.shape, .rank = header.rank};
    name_dtype(&entry, header.descr, word);
    layout.big_endian = header.descr[0] == '>';

    int64_t strides[STORED_MAX_RANK], stride = 1;
    for (size_t i = 0; header.fortran_order && i < header.rank; i++) {
        strides[i] = stride;
        layout.strides = strides;
        if (__builtin_mul_overflow(stride, header.shape[i], &stride)) stride = INT64_MAX; /* which is then refused */
    }
    if ((failure = array_list_add(arrays, &entry, entry.dtype ? dtype_size(entry.dtype) : 0, &layout))) return failure;
    uint64_t more = holder->size - layout.start - arrays->file->tensors[arrays->file->count - 1].bytes;
    if (!more) return NULL;
    return fail(WK_ERROR_FORMAT, arrays->bytes->op,
                "%s has %" PRIu64 " bytes after its array; to keep several arrays in one file, use numpy.savez", place,
                more);
}

/* ---- Files ---- */

static void *list_lone_array(array_list *arrays) {
    const mapped_bytes *file = arrays->bytes;
    return add_array(arrays, &(zip_member){"", .packed = file->size, .size = file->size}, LONE_TENSOR, file->path);
}

void *npy_read(tensor_file *self, const open_file *file, const char *start, bool with_data) {
    (void)start;
    return array_list_read(self, file, with_data, list_lone_array);
}

static bool is_clutter(const char *name) { return !*path_name(name) || is_from_macos(name); }

void *npz_list(array_list *arrays, const zip_directory *directory) {
    const mapped_bytes *file = arrays->bytes;
    const zip_member *other = NULL;
    void *failure = NULL;
    for (size_t i = 0; i < directory->count && !failure; i++) {
        const zip_member *member = &directory->members[i];
        char *name = memory_copy_text(member->name, (size_t)member->name_length);
        char *place = name ? path_format("%s in %s", name, file->path) : NULL;
        if (!place) failure = fail_out_of_memory();
        else if (!is_clutter(name) && path_ends_with(name, NPY_ENDING)) {
            name[strlen(name) - strlen(NPY_ENDING)] = '\0';
            failure = add_array(arrays, member, name, place);
        } else if (!is_clutter(name) && !other) other = member;
        memory_free(name);
        memory_free(place);
    }
    if (failure || !other) return failure;
    if (!arrays->file->count)
        return fail(WK_ERROR_FORMAT, file->op,
                    "%s is a zip archive with neither NumPy's arrays nor a PyTorch checkpoint, but files such as %.*s",
                    file->path, other->name_length, other->name);
    log_warning("%s has members that are not arrays, such as %.*s; they are left out", file->path, other->name_length,
                other->name);
    return NULL;
}
