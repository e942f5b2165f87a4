/* Zip archives, of NumPy and of PyTorch. One whose directory is sound is tried again with the right checksums. */
#include "base/memory.h"
#include "fuzz/tensor_files.h"
#include "io/zip.h"
#include <string.h>

enum { MOST_INFLATED = 1 << 16, ENTRY_CRC_AT = 16 };

void write_seeds(void) {
    seed_file(FIXTURES "/formats/stored.npz");
    seed_file(FIXTURES "/formats/deflated.npz");
    seed_file(FIXTURES "/formats/zipped.pt");
    seed_file(save_sample("seed.npz"));
}

/* Whether it changed any. */
static bool mend_checksums(char *bytes, size_t length) {
    static char inflated[MOST_INFLATED];
    const mapped_bytes file = {"it", "fuzz", bytes, length};
    zip_directory directory;
    bool is_sound = succeeded(zip_read_directory(&directory, &file)), changed = false;
    for (size_t i = 0; is_sound && i < directory.count; i++) {
        const zip_member *member = &directory.members[i];
        if (member->size > MOST_INFLATED || !succeeded(zip_extract(&file, member, 0, inflated, member->size, false)))
            continue;
        uint32_t crc = zip_crc(0, inflated, member->size);
        memcpy(bytes + (member->name - bytes) - ZIP_ENTRY_BYTES + ENTRY_CRC_AT, &crc, sizeof crc);
        changed |= crc != member->crc;
    }
    memory_free(directory.members);
    return changed;
}

void try_input(const uint8_t *bytes, size_t length) {
    try_tensor_file(fuzz_file("in.npz", bytes, length), length);
    char *copy = memory_allocate(length); /* on the heap, where a read past its end shows, unlike in a mapping */
    require(copy);
    if (mend_checksums(memcpy(copy, bytes, length), length)) try_tensor_file(fuzz_file("in.npz", copy, length), length);
    memory_free(copy);
}
