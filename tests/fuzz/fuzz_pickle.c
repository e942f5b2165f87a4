/* The files of torch.save. An input is a whole file of the old form if it starts as one. Any other is a pickle, and
 * goes into an archive with the storages of tests/fixtures/formats/zipped.pt and a larger one. */
#include "base/memory.h"
#include "fuzz/tensor_files.h"
#include "io/torch.h"

#define STORAGE(type, key, count) "(U\7storagectorch\n" type "Storage\nU\1" key "U\3cpuK" count "tQ"
#define SEED(text) seed(text, sizeof(text) - 1)

static void seed_pickle_of(const char *path) {
    buffer content = {0};
    zip_directory directory;
    require(!file_read_all(path, SIZE_MAX, &content, "fuzz"));
    require(!zip_read_directory(&directory, &(mapped_bytes){path, "fuzz", content.data, content.length}));
    seed(content.data + directory.members[0].offset, directory.members[0].size);
    memory_free(directory.members);
    buffer_free(&content);
}

void write_seeds(void) {
    seed_file(FIXTURES "/formats/old.pt");
    seed_pickle_of(FIXTURES "/formats/zipped.pt");
    /* A sparse view, with flags. */
    SEED("ctorch._utils\n_rebuild_tensor_v2\n(" STORAGE("Short", "3",
                                                        "\x80") "K\1K\2K\3\x86K\1K\x30\x86\x89}}U\3neg\x88stR.");
    /* One with a dtype of its own, as a subclass's is made, in protocol 4. */
    SEED("\x80\4\x8c\15torch._tensor\x8c\25_rebuild_from_type_v2\x93\x94(ctorch._utils\n_rebuild_tensor_v3\n"
         "ctorch\nTensor\n(" STORAGE("Byte", "1",
                                     "\10") "K\0ctorch\nSize\nK\2\x85\x85RK\1\x85\x89}ctorch\nuint16\nt}tR.");
    /* Plain values. */
    SEED("ccollections\nOrderedDict\n]((U\1aG\x3f\xf0\0\0\0\0\0\0t(K\1\x8f(NC\1b\x90te\x85R}b.");
}

static void add_member(zip_writer *zip, file_writer *file, const char *name, const void *bytes, size_t length) {
    zip_begin_member(zip, file, name, "", length);
    zip_saw(zip, bytes, length);
    file_writer_add(file, bytes, length);
    zip_end_member(zip, file);
}

static const char *put_archive(const uint8_t *pickle, size_t length) {
    static const char *const names[] = {"a/data/0", "a/data/1", "a/data/2", "a/data/3"};
    static const size_t sizes[] = {24, 8, 8, 256};
    uint8_t data[256];
    for (size_t i = 0; i < sizeof data; i++) data[i] = (uint8_t)i;
    const char *path = fuzz_path("in.pt"), *order = length % 5 ? "little" : "big";
    zip_writer zip = {0};
    file_writer file;
    require(!file_writer_begin(&file, path, "fuzz"));
    add_member(&zip, &file, "a/data.pkl", pickle, length);
    add_member(&zip, &file, "a/byteorder", order, strlen(order));
    for (size_t i = 0; i < COUNT_OF(names); i++) add_member(&zip, &file, names[i], data, sizes[i]);
    zip_end(&zip, &file);
    buffer_free(&zip.directory);
    require(!file_writer_finish(&file));
    return path;
}

void try_input(const uint8_t *bytes, size_t length) {
    bool is_old = length >= strlen(TORCH_OLD_MAGIC) && memcmp(bytes, TORCH_OLD_MAGIC, strlen(TORCH_OLD_MAGIC)) == 0;
    try_tensor_file(is_old ? fuzz_file("in.pt", bytes, length) : put_archive(bytes, length), length);
}
