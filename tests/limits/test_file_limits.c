/* A file past a limit gets a quick refusal, in a child with little memory. test_file_costs.c has those below them. */
#include "io/gguf_folder.h"
#include "support/capped.h"
#include "support/crafted.h"
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef WICK_HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif

enum { MEBI = 1 << 20, LITTLE = 32 /* megabytes */, SECONDS = 10 };

typedef const void *reader(const char *path);
static const void *as_config(const char *path) { return wk_config_open(path); }
static const void *as_weights(const char *path) { return wk_weights_open(path, WK_AUTO, NULL); }
static const void *as_text(const char *path) { return wk_text_read(path); }
static const void *as_template(const char *path) { return wk_chat_template_open(path, NULL); }
static const void *as_idx(const char *path) { return wk_idx_read(path); }
static const void *as_image(const char *path) { return wk_image_read(path); }

static const void *as_tokenizer(const char *path) {
    buffer text = {0};
    void *failure = gguf_folder_file(path, "tokenizer.json", &text, "test");
    buffer_free(&text);
    return failure;
}

typedef struct {
    reader *read;
    const char *path, *reason;
    wk_error_kind kind;
} refusal;

static void expect(const void *context) {
    const refusal *self = context;
    assert_refused(self->read(self->path), self->kind, self->path, self->reason);
}

#define assert_limit(read, path, megabytes, reason)                                                                    \
    run_capped(expect, (&(refusal){read, path, reason, WK_ERROR_LIMIT}), megabytes, SECONDS)
#define assert_damaged(path, reason)                                                                                   \
    run_capped(expect, (&(refusal){as_weights, path, reason, WK_ERROR_FORMAT}), LITTLE, SECONDS)

static buffer buffer_of(const void *bytes, size_t length) {
    buffer out = {0};
    buffer_append(&out, bytes, length);
    return out;
}

static const char *put_start(const char *name, const void *bytes, size_t length, uint64_t size) {
    buffer content = buffer_of(bytes, length);
    return put_sparse(name, &content, size);
}

/* ---- Any reader ---- */

TEST(no_reader_waits_for_a_pipe_or_reads_a_device) {
    static const char *const names[] = {"a.json", "a.safetensors", "a.gguf", "a.npz", "a"};
    static reader *const readers[] = {as_config, as_weights, as_text, as_idx, as_image};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = scratch_path(names[i]);
        for (int is_device = 0; is_device < 2; is_device++) {
            assert_int_equal(is_device ? symlink("/dev/zero", path) : mkfifo(path, 0600), 0);
            for (size_t r = 0; r < COUNT_OF(readers); r++)
                run_capped(expect, (&(refusal){readers[r], path, "not a regular file", WK_ERROR_IO}), LITTLE, 1);
            assert_int_equal(unlink(path), 0);
        }
    }
    assert_int_equal(mkfifo(scratch_path("chat_template.jinja"), 0600), 0);
    run_capped(expect, (&(refusal){as_template, scratch_path("."), "not a regular file", WK_ERROR_IO}), LITTLE, 1);
    assert_int_equal(mkfifo(scratch_path("config.json"), 0600), 0);
    assert_int_equal(mkfifo(scratch_path("model.safetensors.index.json"), 0600), 0);
    for (size_t r = 0; r < COUNT_OF(readers); r++) {
        const char *reason = r < 2 ? "not a regular file" : "directory";
        run_capped(expect, (&(refusal){readers[r], scratch_path("."), reason, WK_ERROR_IO}), LITTLE, 1);
    }
}

TEST(a_pipe_that_the_process_was_given_is_read) {
    int ends[2];
    char path[32];
    assert_true(pipe(ends) == 0 && write(ends[1], "one\r\n", 5) == 5 && close(ends[1]) == 0);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    assert_string_equal(wk_text_data(wk_text_read(path)), "one\n");
    close(ends[0]);
}

TEST(a_whole_file_is_refused_by_its_size) {
    assert_limit(as_config, put_start("a", BYTES("{"), 256 * MEBI), LITTLE, "limit of 268435455 bytes");
    assert_limit(as_image, put_start("a", BYTES("\x89PNG"), UINT64_C(1) << 31), LITTLE, "limit of 2147483647 bytes");
    const char *path = put_start("a", BYTES("\0\0\10\1"), (UINT64_C(8) << 30) + 1);
    assert_limit(as_text, path, LITTLE, "limit of 8589934592 bytes");
    assert_limit(as_idx, path, LITTLE, "limit of 8589934592 bytes");
}

/* ---- JSON and safetensors ---- */

TEST(json_has_a_depth_and_a_number_of_values) {
    buffer text = {0};
    append_repeated(&text, BYTES("[{\"a\":"), 100000);
    assert_limit(as_config, put_sparse("a.json", &text, 0), LITTLE, "more than 128 deep");
    buffer_append_byte(&text, '[');
    append_repeated(&text, BYTES("0,"), 32 * MEBI);
    assert_limit(as_config, put_sparse("a.json", &text, 0), 800, "33554432 keys and values");
}

TEST(safetensors_has_a_header_and_a_number_of_tensors) {
    assert_limit(as_weights, put_start("a", BYTES("\1\xe1\xf5\5\0\0\0\0{"), 200 * MEBI), LITTLE,
                 "header of 100000001 bytes");
    buffer file = {0};
    append_number(&file, 6 * (MEBI + 1) + 1, 8);
    buffer_append_text(&file, "{\"a\":0");
    append_repeated(&file, BYTES(",\"a\":0"), MEBI);
    buffer_append_text(&file, "}");
    assert_limit(as_weights, put_sparse("a", &file, 0), 128, "limit of 1048576 tensors");
}

static void write_past_the_limits(const void *unused) {
    (void)unused;
    char *name = memory_zeroed(MEBI + 1, 1);
    tensor_to_write *tensors = memory_zeroed(MEBI + 1, sizeof *tensors);
    assert_true(name && tensors);
    tensor *one = tensor_of(wk_ones(WK_NO_DIMS, WK_F32, NULL));
    for (size_t i = 0; i <= MEBI; i++) tensors[i] = (tensor_to_write){"a", one};
    write_request request = {scratch_path("a.npz"), "test", .tensors = tensors, .count = MEBI + 1};
    assert_refused(format_write(&request), WK_ERROR_LIMIT, "1048577 tensors");
    memset(name, 'a', MEBI);
    for (request.count = 0; request.count < 96; request.count++) tensors[request.count].name = name;
    assert_refused(format_write(&request), WK_ERROR_LIMIT, "too long for a zip archive");
    request.path = scratch_path("a.safetensors");
    assert_refused(format_write(&request), WK_ERROR_LIMIT, "its header would have", "100000000");
    request = (write_request){scratch_path("a.gguf"), "test"};
    assert_refused(gguf_write_with(&request, &(gguf_builder){.count = MEBI + 1}), WK_ERROR_LIMIT, "1048576 keys");
    memory_free(name);
    memory_free(tensors);
}

TEST(an_index_has_a_number_of_shards) {
    buffer text = buffer_of("{\"weight_map\": {", 16);
    for (int i = 0; i <= 1 << 14; i++) buffer_format(&text, "%s\"%d\": \"%d.safetensors\"", i ? ", " : "", i, i);
    buffer_append_text(&text, "}}");
    assert_limit(as_weights, put_sparse("model.safetensors.index.json", &text, text.length), LITTLE, "16385 shards");
}

TEST(what_could_not_be_read_is_not_written) { run_capped(write_past_the_limits, NULL, 400, SECONDS); }

/* ---- GGUF ---- */

#define GGUF_NAME "\1\0\0\0\0\0\0\0a"

static buffer gguf_start(uint64_t tensors, uint64_t keys) {
    buffer file = buffer_of(BYTES("GGUF\3\0\0\0"));
    append_number(&file, tensors, 8);
    append_number(&file, keys, 8);
    return file;
}

TEST(gguf_has_a_header_and_a_number_of_keys_and_values) {
    buffer file = gguf_start(0, 1);
    buffer_append(&file, BYTES(GGUF_NAME "\10\0\0\0"
                                         "\0\xe1\xf5\5\0\0\0\0"));
    assert_limit(as_weights, put_sparse("a.gguf", &file, 100 * MEBI), 100 + LITTLE, "longer than 100000000 bytes");
    file = gguf_start(0, 1);
    buffer_append(&file, BYTES(GGUF_NAME "\11\0\0\0"
                                         "\0\0\0\0"
                                         "\0\0\x80\0\0\0\0\0"));
    assert_limit(as_weights, put_sparse("a.gguf", &file, 9 * MEBI), LITTLE, "values to more than 8388608");
    file = gguf_start(0, 1);
    buffer_append(&file, BYTES(GGUF_NAME "\11\0\0\0"));
    append_repeated(&file,
                    BYTES("\11\0\0\0"
                          "\1\0\0\0\0\0\0\0"),
                    100000);
    assert_limit(as_weights, put_sparse("a.gguf", &file, 0), LITTLE, "more than 16 deep");
    file = gguf_start(0, UINT64_MAX);
    append_repeated(&file,
                    BYTES(GGUF_NAME "\0\0\0\0"
                                    "\1"),
                    MEBI + 1);
    assert_limit(as_weights, put_sparse("a.gguf", &file, 0), 128, "follows 1048576 others");
}

TEST(gguf_has_a_rank_and_a_number_of_tensors) {
    buffer file = gguf_start(1, 0);
    buffer_append(&file, BYTES(GGUF_NAME "\21\0\0\0"));
    assert_limit(as_weights, put_sparse("a.gguf", &file, 4096), LITTLE, "tensor a has 17 axes");
    file = gguf_start(UINT64_MAX, 0);
    append_repeated(&file,
                    BYTES(GGUF_NAME "\0\0\0\0"
                                    "\0\0\0\0"
                                    "\0\0\0\0\0\0\0\0"),
                    MEBI + 1);
    assert_limit(as_weights, put_sparse("a.gguf", &file, 0), 256, "limit of 1048576 tensors");
}

/* The tokens are runs of one letter, from `shortest` to `longest`, and each is a merge at every cut. */
static const char *put_runs(size_t shortest, size_t longest, size_t rounds) {
    buffer letters = {0};
    append_repeated(&letters, BYTES("a"), longest);
    size_t lengths = longest - shortest + 1, count = lengths * rounds;
    gguf_builder keys = {0};
    gguf_put_text(&keys, GGUF_TOKENIZER("model"), "llama");
    gguf_put_u32(&keys, GGUF_TOKENIZER("bos_token_id"), 0);
    gguf_begin_array(&keys, GGUF_TOKENIZER("tokens"), GGUF_STRING, count);
    for (size_t i = 0; i < count; i++) gguf_add_string(&keys, letters.data, shortest + i % lengths);
    gguf_begin_array(&keys, GGUF_TOKENIZER("scores"), GGUF_F32, count);
    for (size_t i = 0; i < count; i++) gguf_add_f32(&keys, 0);
    buffer_free(&letters);
    const char *path = scratch_path("a.gguf");
    assert_ok(gguf_write_with(&(write_request){path, "test"}, &keys));
    return path;
}

TEST(a_sentencepiece_vocabulary_has_a_bound_on_its_merges) {
    assert_limit(as_tokenizer, put_runs(2049, 2049, 1), LITTLE, "a token of more than 2048 bytes");
    assert_limit(as_tokenizer, put_runs(1, 2048, 1), LITTLE, "would compare more than 268435456 bytes");
    assert_limit(as_tokenizer, put_runs(1, 256, 20), LITTLE, "merges would take more than 67108864 bytes");
}

/* ---- NumPy and zip ---- */

TEST(npy_has_a_header) {
    assert_limit(as_weights, put_start("a.npy", BYTES("\x93NUMPY\2\0\1\0\20\0"), 2 * MEBI), LITTLE,
                 "header of 1048577 bytes");
}

/* The end of an archive whose directory starts at `offset`. */
static void append_zip_end(buffer *file, uint64_t count, uint64_t offset) {
    uint64_t at = file->length;
    append_number(file, ZIP64_END, 4);
    append_repeated(file, BYTES("\0"), 28);
    buffer_append(file, (const uint64_t[]){count, at - offset, offset}, 24);
    append_number(file, ZIP64_LOCATOR, 8);
    append_number(file, at, 8);
    append_number(file, 1, 4);
    append_number(file, ZIP_END, 4);
    append_repeated(file, BYTES("\0"), ZIP_END_BYTES - 4);
}

TEST(an_archive_has_a_number_of_members_that_do_not_share_their_bytes) {
    buffer file = buffer_of(BYTES(ZIP_MAGIC));
    append_repeated(&file, BYTES("\0"), ZIP_ENTRY_BYTES * (2 * MEBI + 1));
    append_zip_end(&file, 2 * MEBI + 1, 4);
    assert_limit(as_weights, put_sparse("a.npz", &file, 0), 92 + LITTLE, "2097153 members");

    archive one = archive_begin("a.npz");
    archive_add(&one, "a.npy", BYTES("its bytes"));
    buffer entry = buffer_of(one.zip.directory.data, one.zip.directory.length);
    append_repeated(&one.zip.directory, entry.data, entry.length, 1000);
    buffer_free(&entry);
    one.zip.count += 1000;
    assert_damaged(archive_end(&one), "its members overlap");
}

/* ---- Pickles ---- */

#define STORAGE(count) "(U\7storagectorch\nFloatStorage\nU\1kU\3cpuJ" count "tQ"
#define REBUILD "ctorch._utils\n_rebuild_tensor_v2\n(" STORAGE("\2\0\0\0") "K\0"
#define OLD_MAGIC "\x80\2\x8a\12\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."

static const char *put_checkpoint(buffer *pickle) {
    buffer_append_byte(pickle, '.');
    archive zip = archive_begin("a.pt");
    archive_add(&zip, "a/data.pkl", pickle->data, pickle->length);
    archive_add(&zip, "a/data/k", (const float[]){1, 2}, 8);
    buffer_free(pickle);
    return archive_end(&zip);
}

/* The value that `pickle` makes, in a tuple with itself, `times` over. */
static const char *put_doubled(buffer pickle, size_t times) {
    append_repeated(&pickle, BYTES("q\1h\1\x86"), times);
    return put_checkpoint(&pickle);
}

TEST(a_pickle_has_a_length_and_a_number_of_steps) {
    assert_limit(as_weights, put_start("a.pt", BYTES(OLD_MAGIC "B\0\xe1\xf5\5"), 100 * MEBI), 100 + LITTLE,
                 "limit of 100000000 bytes");
    buffer pickle = {0};
    append_repeated(&pickle, BYTES("N"), 8 * MEBI + 1);
    assert_limit(as_weights, put_checkpoint(&pickle), 800, "8388608 instructions");

    /* The five pickles of the old form share the limit. */
    pickle = buffer_of(BYTES(OLD_MAGIC));
    for (int part = 0; part < 4; part++) {
        append_repeated(&pickle, BYTES("(1"), 2 * MEBI);
        buffer_append_text(&pickle, "].");
    }
    assert_limit(as_weights, put_sparse("a.pt", &pickle, 0), LITTLE, "8388608 instructions");
}

TEST(a_small_pickle_cannot_stand_for_endless_values) {
    buffer pickle = buffer_of(BYTES("]q\0h\0a"));
    assert_limit(as_weights, put_checkpoint(&pickle), LITTLE, "holds itself, or values more than 64 deep");
    assert_limit(as_weights, put_doubled(buffer_of(BYTES("N")), 60), LITTLE, "more than 8388608 values");
    assert_limit(as_weights, put_doubled(buffer_of(BYTES(REBUILD "))tR")), 21), 512, "limit of 1048576 tensors");

    pickle = buffer_of(BYTES(REBUILD "("));
    append_repeated(&pickle, BYTES("K\1"), 64);
    buffer_append_text(&pickle, "tq\2h\2tR");
    assert_limit(as_weights, put_doubled(pickle, 20), 200, "names, shapes and strings of more than 100000000 bytes");

    pickle = buffer_of(BYTES(REBUILD "J\0\0\0\x20\x85K\0\x85tR"));
    assert_limit(as_weights, put_checkpoint(&pickle), LITTLE, "its tensors would take 2147483648");
}

/* Each use would go through all of the value. */
TEST(a_long_value_cannot_be_used_again_and_again) {
    buffer pickle = buffer_of(BYTES(REBUILD "))\x89}}U\3negq\1\x89s("));
    append_repeated(&pickle, BYTES("h\1\x89"), 100000);
    buffer_append_text(&pickle, "utR");
    assert_damaged(put_doubled(pickle, 19), "flags that wick does not know");

    pickle = buffer_of(BYTES(OLD_MAGIC "N.N.(U\7storagectorch\nFloatStorage\nX\0\0\20\0"));
    append_repeated(&pickle, BYTES("k"), MEBI);
    buffer_append(&pickle, BYTES("U\3cpuK\0tq\1"));
    append_repeated(&pickle, BYTES("0h\1Q"), 100000);
    buffer_append_text(&pickle, ".].");
    assert_damaged(put_sparse("a.pt", &pickle, 0), "bare storage");
}

/* ---- Deflate ---- */

#ifdef WICK_HAVE_ZLIB
/* Blocks that refer to nothing before them, so that they can be repeated. */
static void append_blocks(buffer *out, const void *bytes, size_t length, size_t times) {
    unsigned char blocks[8192];
    z_stream stream = {.next_in = bytes, .avail_in = (unsigned)length, .next_out = blocks, .avail_out = sizeof blocks};
    assert_int_equal(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_true(deflate(&stream, Z_FULL_FLUSH) == Z_OK && stream.avail_out > 0);
    append_repeated(out, blocks, stream.total_out, times);
    deflateEnd(&stream);
}

/* Appends the deflated form of `start` and then of so many times 64 KiB of spaces. */
static void append_deflated(buffer *out, const char *start, size_t length, size_t runs) {
    static char spaces[1 << 16];
    append_blocks(out, start, length, 1);
    append_blocks(out, memset(spaces, ' ', sizeof spaces), sizeof spaces, runs);
    buffer_append(out, BYTES("\3\0"));
}

TEST(a_gzipped_file_has_an_inflated_size) {
    buffer file = buffer_of(BYTES("\x1f\x8b\10\0\0\0\0\0\0\3"));
    append_deflated(&file, BYTES("\0\0\10\1\x20\0\0\0"), 8192);
    const char *path = put_sparse("a.gz", &file, 0);
    assert_limit(as_text, path, LITTLE, "inflates to more than");
    assert_limit(as_idx, path, LITTLE, "inflates to more than");
}

TEST(deflated_members_have_their_limits_too) {
    archive zip = archive_begin("a.pt");
    buffer member = {0};
    append_deflated(&member, BYTES("N"), 1600);
    archive_add_deflated(&zip, "a/data.pkl", &member, 1 + 100 * MEBI);
    assert_limit(as_weights, archive_end(&zip), LITTLE, "limit of 100000000 bytes");

    /* Each of the views would inflate the whole storage, of 16 MiB. */
    zip = archive_begin("a.pt");
    member = buffer_of(BYTES("ctorch._utils\n_rebuild_tensor\n(" STORAGE("\1\0\x40\0") "K\0))tR"));
    append_repeated(&member, BYTES("q\1h\1\x86"), 16);
    buffer_append_byte(&member, '.');
    archive_add(&zip, "a/data.pkl", member.data, member.length);
    buffer_free(&member);
    append_deflated(&member, BYTES("four"), 256);
    archive_add_deflated(&zip, "a/data/k", &member, 4 + 16 * MEBI);
    assert_limit(as_weights, archive_end(&zip), LITTLE, "wick allows 1 GiB and 1032 times a file's size");

    static const char header[] = "\x93NUMPY\2\0\x35\0\17\0{'descr': '<f4', 'fortran_order': False, 'shape':(0,)}";
    buffer padded = {0};
    append_deflated(&padded, header, sizeof header - 1, 15);
    zip = archive_begin("a.npz");
    for (int i = 0; i < 300; i++) {
        member = buffer_of(padded.data, padded.length);
        archive_add_deflated(&zip, "a.npy", &member, 12 + 0xf0035);
    }
    buffer_free(&padded);
    assert_limit(as_weights, archive_end(&zip), LITTLE, "limit of 268435456 bytes in all");
}
#endif

/* ---- Images ---- */

static const char *put_png(uint32_t width, uint32_t height, const char chunk[8]) {
    buffer file = buffer_of(BYTES("\x89PNG\r\n\32\n\0\0\0\15IHDR"));
    buffer_append(&file, (const uint32_t[]){__builtin_bswap32(width), __builtin_bswap32(height)}, 8);
    buffer_append(&file, BYTES("\20\6\0\0\0"));
    append_number(&file, __builtin_bswap32(zip_crc(0, file.data + 12, 17)), 4);
    buffer_append(&file, chunk, 8);
    return put_sparse("a.png", &file, 0);
}

TEST(a_picture_has_a_size) {
    static const char data[] = "\0\0\0\0IDAT";
    assert_limit(as_image, put_png(16385, 16384, data), LITTLE, "16385 by 16384 pixels, and the limit is 268435456");
    assert_limit(as_image, put_png(MEBI + 1, 1, data), LITTLE, "1048576 a side");
    assert_limit(as_image, put_png(INT32_MAX, INT32_MAX, data), LITTLE, "2147483647 by 2147483647");
}

TEST(a_png_chunk_gets_no_memory_for_what_the_file_lacks) {
    static const char *const chunks[] = {"\x7f\0\0\0eXIf", "\x7f\0\0\0pCAL", "\x7f\0\0\0sCAL"};
    for (size_t i = 0; i < COUNT_OF(chunks); i++)
        run_capped(expect, (&(refusal){as_image, put_png(1, 1, chunks[i]), "is cut", WK_ERROR_FORMAT}), LITTLE,
                   SECONDS);
}

/* The progressive fixture, with its first scan again and again. */
TEST(a_jpeg_has_a_number_of_scans) {
    buffer file = {0};
    assert_ok(file_read_all(FIXTURES "/images/grey.jpg", MEBI, &file, "test"));
    size_t first = 0, end;
    while (memcmp(file.data + first, "\xff\xda", 2) != 0) first++;
    for (end = first + 2; file.data[end] != '\xff' || !file.data[end + 1];) end++;
    buffer scan = buffer_of(file.data + first, end - first);
    buffer_truncate(&file, end);
    append_repeated(&file, scan.data, scan.length, 500);
    buffer_append_text(&file, "\xff\xd9");
    buffer_free(&scan);
    assert_limit(as_image, put_sparse("a.jpg", &file, 0), LITTLE, "more than 500 scans");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(no_reader_waits_for_a_pipe_or_reads_a_device),
        CASE(a_pipe_that_the_process_was_given_is_read),
        CASE(a_whole_file_is_refused_by_its_size),
        CASE(json_has_a_depth_and_a_number_of_values),
        CASE(safetensors_has_a_header_and_a_number_of_tensors),
        CASE(an_index_has_a_number_of_shards),
        CASE(what_could_not_be_read_is_not_written),
        CASE(gguf_has_a_header_and_a_number_of_keys_and_values),
        CASE(gguf_has_a_rank_and_a_number_of_tensors),
        CASE(a_sentencepiece_vocabulary_has_a_bound_on_its_merges),
        CASE(npy_has_a_header),
        CASE(an_archive_has_a_number_of_members_that_do_not_share_their_bytes),
        CASE(a_pickle_has_a_length_and_a_number_of_steps),
        CASE(a_small_pickle_cannot_stand_for_endless_values),
        CASE(a_long_value_cannot_be_used_again_and_again),
#ifdef WICK_HAVE_ZLIB
        CASE(a_gzipped_file_has_an_inflated_size),
        CASE(deflated_members_have_their_limits_too),
#endif
        CASE(a_picture_has_a_size),
        CASE(a_png_chunk_gets_no_memory_for_what_the_file_lacks),
        CASE(a_jpeg_has_a_number_of_scans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
