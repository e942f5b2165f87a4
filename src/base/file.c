/* Reading, writing and locking files. */
#include "base/file.h"
#include "base/fault.h"
#include "base/memory.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_TRANSFER = 1 << 30 }; /* macOS refuses 2 GiB in one call */

void *fail_file(const char *op, const char *action, const char *path, int error) {
    char cause[128];
    if (strerror_r(error, cause, sizeof cause) != 0) snprintf(cause, sizeof cause, "error %d", error);
    return fail(error == ENOMEM ? WK_ERROR_MEMORY : WK_ERROR_IO, op, "cannot %s %s: %s", action, path, cause);
}

/* ---- System calls that can be made to fail. Those that return an int give 0 or an errno. ---- */

static bool injected(fault_kind kind) {
    if (!fault_strikes(kind)) return false;
    errno = kind == FAULT_WRITE ? ENOSPC : EIO;
    return true;
}

static int open_descriptor(const char *path, int flags, int *descriptor) {
    do *descriptor = injected(FAULT_OPEN) ? -1 : open(path, flags | O_CLOEXEC, 0666);
    while (*descriptor < 0 && errno == EINTR);
    return *descriptor < 0 ? errno : 0;
}

/* A write that starts at the process's limit on a file's size raises SIGXFSZ. One that starts below it is cut short. */
static bool is_at_size_limit(int descriptor) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return false;
    off_t position = lseek(descriptor, 0, fcntl(descriptor, F_GETFL) & O_APPEND ? SEEK_END : SEEK_CUR);
    return position >= 0 && (rlim_t)position >= limit.rlim_cur;
}

static int write_bytes(int descriptor, const char *bytes, size_t length) {
    while (length > 0) {
        if (is_at_size_limit(descriptor)) return EFBIG;
        size_t wanted = length < LARGEST_TRANSFER ? length : LARGEST_TRANSFER;
        ssize_t written = injected(FAULT_WRITE) ? -1 : write(descriptor, bytes, wanted);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return errno;
        bytes += written;
        length -= (size_t)written;
    }
    return 0;
}

/* The new name is in place by now, so there is nothing to undo, and many file systems cannot sync a folder at all. */
static void sync_folder_of(const char *path) {
    char *folder = path_folder(path);
    int descriptor = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    memory_free(folder);
    if (descriptor < 0) return;
    (void)fsync(descriptor);
    close(descriptor);
}

static int sync_and_rename(int descriptor, const char *from, const char *to) {
    if (injected(FAULT_SYNC) || (fsync(descriptor) != 0 && errno != EINVAL && errno != ENOTSUP)) return errno;
    if (injected(FAULT_RENAME) || rename(from, to) != 0) return errno;
    sync_folder_of(to);
    return 0;
}

/* ---- Reading ---- */

file_kind file_kind_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0) return errno == ENOENT || errno == ENOTDIR ? FILE_ABSENT : FILE_OTHER;
    if (S_ISDIR(facts.st_mode)) return FILE_FOLDER;
    return S_ISREG(facts.st_mode) ? FILE_REGULAR : FILE_OTHER;
}

bool file_is_same(const char *path, const char *other) {
    struct stat ours, theirs;
    return stat(path, &ours) == 0 && stat(other, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

static void *fail_too_long(const char *op, const char *path, size_t limit) {
    return fail(WK_ERROR_LIMIT, op, "%s is longer than the limit of %zu bytes", path, limit);
}

static void *read_to_end(const open_file *file, size_t limit, buffer *content) {
    if (file->size > limit) return fail_too_long(file->op, file->path, limit);
    size_t start = content->length;
    /* One byte more than the size lets the read that finds the end go without growing the buffer. */
    for (size_t room = file->size ? (size_t)file->size + 1 : 4096;; room = 1) {
        if (!memory_reserve(&content->data, &content->capacity, content->length + room + 1, 1))
            return fail_out_of_memory();
        content->data[content->length] = '\0';
        room = content->capacity - content->length - 1;
        if (room > LARGEST_TRANSFER) room = LARGEST_TRANSFER;
        ssize_t got = injected(FAULT_READ) ? -1 : read(file->descriptor, content->data + content->length, room);
        if (got == 0) return NULL;
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return fail_file(file->op, "read", file->path, errno);
        content->length += (size_t)got;
        content->data[content->length] = '\0';
        if (content->length - start > limit) return fail_too_long(file->op, file->path, limit);
    }
}

static void *open_with(open_file *self, const char *path, int flags, bool must_be_regular, const char *op) {
    *self = (open_file){.path = path, .op = op, .descriptor = -1};
    struct stat facts = {0};
    int error = open_descriptor(path, flags, &self->descriptor);
    if (!error && fstat(self->descriptor, &facts) != 0) error = errno;
    if (!error && S_ISDIR(facts.st_mode)) error = EISDIR;
    if (!error && (S_ISREG(facts.st_mode) || !must_be_regular)) {
        self->size = S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : 0;
        return NULL;
    }
    file_close(self);
    if (error) return fail_file(op, "open", path, error);
    return fail(WK_ERROR_IO, op, "cannot open %s: it is not a regular file", path);
}

/* The forms that shells give to a redirection and to <(command). */
static bool names_descriptor(const char *path) {
    return strcmp(path, "/dev/stdin") == 0 || strstr(path, "/dev/fd/") == path ||
           strstr(path, "/proc/self/fd/") == path;
}

void *file_read_all(const char *path, size_t limit, buffer *content, const char *op) {
    if (content->failed) return fail_out_of_memory();
    open_file file;
    void *failure = names_descriptor(path) ? open_with(&file, path, O_RDONLY, false, op) : file_open(&file, path, op);
    if (!failure) failure = read_to_end(&file, limit, content);
    file_close(&file);
    return failure;
}

/* Without O_NONBLOCK, opening a pipe would wait for a writer before it could be refused. */
void *file_open(open_file *self, const char *path, const char *op) {
    return open_with(self, path, O_RDONLY | O_NONBLOCK, true, op);
}

void *file_read_at(const open_file *self, uint64_t offset, void *out, size_t length) {
    for (size_t done = 0; done < length;) {
        size_t wanted = length - done < LARGEST_TRANSFER ? length - done : LARGEST_TRANSFER;
        ssize_t got =
            injected(FAULT_READ) ? -1 : pread(self->descriptor, (char *)out + done, wanted, (off_t)(offset + done));
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return fail_file(self->op, "read", self->path, errno);
        if (got == 0) return fail(WK_ERROR_IO, self->op, "cannot read %s: it ends too early", self->path);
        done += (size_t)got;
    }
    return NULL;
}

void file_close(open_file *self) {
    if (self->descriptor >= 0) close(self->descriptor);
    self->descriptor = -1;
}

void *folder_list(const char *path, bool (*visit)(const char *name, void *context), void *context, const char *op) {
    DIR *folder = injected(FAULT_OPEN) ? NULL : opendir(path);
    if (!folder) return fail_file(op, "list", path, errno);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        if (!visit(entry->d_name, context)) break;
    }
    closedir(folder);
    return NULL;
}

/* ---- Replacing ---- */

/* Short whatever the target's name, which may already be as long as a name can be. */
static char *temporary_beside(const char *path) {
    static _Atomic unsigned serial;
    return path_format("%.*s.wick-%ld-%u.tmp", (int)(path_name(path) - path), path, (long)getpid(), serial++);
}

void *file_writer_begin(file_writer *self, const char *path, const char *op) {
    *self = (file_writer){.file = {.path = path, .op = op, .descriptor = -1}};
    struct stat old;
    bool replacing = stat(path, &old) == 0;
    if (replacing && S_ISDIR(old.st_mode)) return fail_file(op, "write", path, EISDIR);
    if (replacing && !S_ISREG(old.st_mode))
        return fail(WK_ERROR_IO, op, "cannot write %s: it is not a regular file", path);
    for (;;) {
        if (!(self->temporary = temporary_beside(path))) return fail_out_of_memory();
        int error = open_descriptor(self->temporary, O_WRONLY | O_CREAT | O_EXCL, &self->file.descriptor);
        if (!error) break;
        memory_free(self->temporary);
        self->temporary = NULL;
        if (error != EEXIST) return fail_file(op, "write", path, error);
    }
    if (replacing) (void)fchmod(self->file.descriptor, old.st_mode & 0777);
    return NULL;
}

void file_writer_add(file_writer *self, const void *bytes, size_t length) {
    if (!self->error) self->error = write_bytes(self->file.descriptor, bytes, length);
}

void file_writer_change(file_writer *self, uint64_t offset, const void *bytes, size_t length) {
    if (!self->error && lseek(self->file.descriptor, (off_t)offset, SEEK_SET) < 0) self->error = errno;
    file_writer_add(self, bytes, length);
    if (!self->error && lseek(self->file.descriptor, 0, SEEK_END) < 0) self->error = errno;
}

void file_writer_abandon(file_writer *self) {
    file_close(&self->file);
    if (self->temporary) file_remove(self->temporary);
    memory_free(self->temporary);
    self->temporary = NULL;
}

void *file_writer_finish(file_writer *self) {
    int error = self->error ? self->error : sync_and_rename(self->file.descriptor, self->temporary, self->file.path);
    if (!error) {
        memory_free(self->temporary);
        self->temporary = NULL;
    }
    file_writer_abandon(self);
    return error ? fail_file(self->file.op, "write", self->file.path, error) : NULL;
}

void *file_write_all(const char *path, const void *bytes, size_t length, const char *op) {
    file_writer writer;
    void *failure = file_writer_begin(&writer, path, op);
    if (failure) return failure;
    file_writer_add(&writer, bytes, length);
    return file_writer_finish(&writer);
}

void *file_mirror(const char *from, const char *to, const char *op) {
    if (!file_exists(from)) {
        file_remove(to);
        return NULL;
    }
    open_file source;
    file_mapping *content = NULL;
    void *failure = file_open(&source, from, op);
    if (!failure && source.size) failure = file_map(&source, &content);
    if (!failure) failure = folders_make_for(to, op);
    if (!failure) failure = file_write_all(to, content ? content->data : "", content ? content->size : 0, op);
    object_release(content);
    file_close(&source);
    return failure;
}

/* ---- Growing ---- */

void *file_open_growing(open_file *self, const char *path, const char *op) {
    return open_with(self, path, O_RDWR | O_CREAT | O_APPEND, true, op);
}

void *file_append(open_file *self, const void *bytes, size_t length) {
    int error = write_bytes(self->descriptor, bytes, length);
    struct stat facts;
    if (!error) self->size += length;
    else if (fstat(self->descriptor, &facts) == 0) self->size = (uint64_t)facts.st_size; /* a part may be written */
    return error ? fail_file(self->op, "write", self->path, error) : NULL;
}

void *file_clear(open_file *self) {
    if (injected(FAULT_WRITE) || ftruncate(self->descriptor, 0) != 0)
        return fail_file(self->op, "write", self->path, errno);
    self->size = 0;
    return NULL;
}

void *file_publish(const open_file *self, const char *target) {
    int error = sync_and_rename(self->descriptor, self->path, target);
    return error ? fail_file(self->op, "write", target, error) : NULL;
}

/* ---- Folders, links and locks ---- */

void *folders_make_for(const char *path, const char *op) {
    char *folder = memory_copy_text(path, strlen(path));
    if (!folder) return fail_out_of_memory();
    void *failure = NULL;
    for (char *slash = folder; !failure && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (!file_is_folder(folder) && (injected(FAULT_WRITE) || mkdir(folder, 0777) != 0)) {
            int error = errno;
            if (!file_is_folder(folder)) failure = fail_file(op, "make the folder", folder, error);
        }
        *slash = '/';
    }
    memory_free(folder);
    return failure;
}

void *file_link(const char *path, const char *target, const char *op) {
    char *temporary = temporary_beside(path);
    char *from_here = path_format("%.*s%s", target[0] == '/' ? 0 : (int)(path_name(path) - path), path, target);
    int error = temporary && from_here ? 0 : ENOMEM;
    if (!error) {
        file_remove(temporary); /* left by a dead process that had this one's id */
        if (injected(FAULT_WRITE) || symlink(target, temporary) != 0) error = errno;
    }
    if (!error && (injected(FAULT_RENAME) || rename(temporary, path) != 0)) {
        error = errno;
        file_remove(temporary);
    } else if (error == EPERM || error == ENOTSUP || error == ENOSYS) {
        error = rename(from_here, path) == 0 ? 0 : errno;
    }
    memory_free(temporary);
    memory_free(from_here);
    return error ? fail_file(op, "make the link", path, error) : NULL;
}

void file_remove(const char *path) { (void)unlink(path); }

void *file_open_lock(open_file *self, const char *path, const char *op) {
    return open_with(self, path, O_RDWR | O_CREAT, true, op);
}

/* A file system that has no locks counts as unlocked: waiting for it would never end. */
bool file_try_lock(const open_file *self) {
    return flock(self->descriptor, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && errno != EINTR);
}
