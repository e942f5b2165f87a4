/* .npy files. An input that starts with a brace is a header, through its newline, and the data: it gets what goes
 * before them. */
#include "fuzz/tensor_files.h"
#include "io/npy.h"

void write_seeds(void) {
    static const char *const texts[] = {
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 1), }\n12345678",
        "{\"shape\":(1L,2,0),'fortran_order':True,'descr':'>u2'}\n",
        "{'descr': '|b1', 'fortran_order': True, 'shape': (2, 2)}\n\1\2\3\4",
        "{'descr': [('a\\'', '<f4'), ('b', [('c', '|u1')])], 'fortran_order': False, 'shape': ()}\n12345",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) seed(texts[i], strlen(texts[i]));
    seed_file(FIXTURES "/formats/columns.npy");
}

void try_input(const uint8_t *bytes, size_t length) {
    const uint8_t *newline = length && *bytes == '{' ? memchr(bytes, '\n', length) : NULL;
    buffer file = {0};
    if (newline) {
        buffer_append(&file, NPY_MAGIC "\2", sizeof NPY_MAGIC + 1);
        append_number(&file, (uint64_t)(newline + 1 - bytes), 4);
    }
    buffer_append(&file, bytes, length);
    try_tensor_file(fuzz_file("in.npy", file.data, file.length), length);
    buffer_free(&file);
}
