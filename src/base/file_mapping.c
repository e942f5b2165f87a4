/* Files as memory. */
#ifdef __linux__
#define _GNU_SOURCE
#endif
#include "base/fault.h"
#include "base/file.h"
#include "base/integers.h"
#include "base/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MAP_NORESERVE
#define MAP_NORESERVE 0
#endif

enum { COPIED_AT_ONCE = 1 << 20 };

static void destroy_mapping(void *self) {
    file_mapping *mapping = self;
    if (mapping->data) munmap(mapping->data, mapping->size);
    object_release(mapping->claim);
}

static const object_class mapping_class = {"mapping", sizeof(file_mapping), destroy_mapping};

void *file_map(const open_file *self, file_mapping **mapping) {
    if ((size_t)self->size != self->size) return fail_file(self->op, "map", self->path, EFBIG);
    file_mapping *made = object_new(&mapping_class);
    if (!made) return fail_out_of_memory();
    bool refused = fault_strikes(FAULT_READ);
    /* MAP_NORESERVE: or else a writable mapping of a file that is larger than memory is refused. */
    void *data = refused ? MAP_FAILED
                         : mmap(NULL, (size_t)self->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                                self->descriptor, 0);
    if (data == MAP_FAILED) {
        void *failure = fail_file(self->op, "map", self->path, refused ? EIO : errno);
        object_release(made);
        return failure;
    }
    made->data = data;
    made->size = (size_t)self->size;
    *mapping = made;
    return NULL;
}

/* A file with no name, which no other program can open; -1 with errno set if there is none to be had. */
static int nameless_file(void) {
#ifdef __linux__
    return memfd_create("wick", MFD_CLOEXEC);
#else
    FILE *stream = tmpfile();
    int descriptor = stream ? fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0) : -1;
    if (stream) fclose(stream);
    return descriptor;
#endif
}

static void *copy_file(const open_file *from, open_file *to) {
    char *piece = memory_allocate(COPIED_AT_ONCE);
    void *failure = piece ? NULL : fail_out_of_memory();
    while (!failure && to->size < from->size) {
        size_t length = (size_t)smaller((int64_t)(from->size - to->size), COPIED_AT_ONCE);
        if (!(failure = file_read_at(from, to->size, piece, length))) failure = file_append(to, piece, length);
    }
    memory_free(piece);
    return failure;
}

/* The copy is a file too, and not plain memory, so that pages_forget may drop its pages like any others. */
void *file_detach(open_file *self) {
    open_file copy = {"a copy in memory", self->op, nameless_file()};
    void *failure = copy.descriptor < 0 ? fail_file(self->op, "copy", self->path, errno) : copy_file(self, &copy);
    file_close(failure ? &copy : self);
    if (!failure) self->descriptor = copy.descriptor;
    return failure;
}
