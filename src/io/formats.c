/* The first bytes of the files that are mistaken for weights or for JSON. */
#include "io/formats.h"
#include "base/memory.h"
#include <string.h>

#define UNREAD ", which wick does not read"
#define WEB_PAGE "a web page, saved in place of the file; download the file itself"
#define WIDE_TEXT "UTF-16 text; save it as UTF-8"

static const struct {
    const char *magic, *description;
} formats[] = {
    {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the file itself"},
    {"GGUF", "a GGUF file, whose name should end with .gguf"},
    {"\x93NUMPY", "a NumPy file, whose name should end with .npy"},
    {"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint (.pt) or NumPy's arrays (.npz)"},
    {"\x80\x02\x8a\x0a", "a PyTorch checkpoint, whose name should end with .pt"},
    {"\x89HDF", "an HDF5 file" UNREAD},
    {"\x1f\x8b\x08", "a gzip file; unpack it first"},
    {"<!DOCTYPE", WEB_PAGE},
    {"<!doctype", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"\xff\xfe", WIDE_TEXT},
    {"\xfe\xff", WIDE_TEXT},
};

const char *format_recognize(const char *start, size_t length) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t needed = strlen(formats[i].magic);
        if (length >= needed && memcmp(start, formats[i].magic, needed) == 0) return formats[i].description;
    }
    return NULL;
}
