/* All of the library's access to files, so that fault.h can make any of it fail.
 *
 * A function that returns `void *` gives NULL on success, or else a failure of `op` that names the path and the cause.
 */
#pragma once
#include "base/failure.h"

/* "cannot ACTION PATH: CAUSE", for an errno. */
void *fail_file(const char *op, const char *action, const char *path, int error);

typedef enum { FILE_ABSENT, FILE_REGULAR, FILE_FOLDER, FILE_OTHER } file_kind;

/* What the path leads to, through any links. What cannot be looked at is FILE_OTHER, so that opening it says why. */
file_kind file_kind_of(const char *path);

static inline bool file_exists(const char *path) { return file_kind_of(path) != FILE_ABSENT; }
static inline bool file_is_folder(const char *path) { return file_kind_of(path) == FILE_FOLDER; }

/* Whether both paths exist and lead to the same file or folder. */
bool file_is_same(const char *path, const char *other);

/* ---- Paths. A result is freed with memory_free; it is NULL without memory, or if an argument is NULL. ---- */

char *path_join(const char *folder, const char *name);
char *path_format(const char *format, ...) PRINTF_LIKE(1, 2);
char *path_folder(const char *path); /* "a/b" gives "a", and "b" gives "." */

/* The part after the last slash, inside `path`. */
const char *path_name(const char *path);

bool path_ends_with(const char *path, const char *ending);

/* Whether these bytes are a relative path that cannot lead out of a folder: no part is empty, "." or "..", and there is
 * no backslash or control character. */
bool path_stays_inside(const char *path, size_t length);

/* ---- Reading ---- */

#define MOST_DATA_BYTES ((size_t)(SIZE_MAX > UINT32_MAX ? UINT64_C(8) << 30 : INT32_MAX)) /* of a text or IDX file */

/* Appends the whole of a file to `content`. Refuses more than `limit` bytes, and what is no regular file, since that
 * may never answer or never end. But a descriptor that the process was given, /dev/stdin or /dev/fd/N, may be a pipe.
 */
void *file_read_all(const char *path, size_t limit, buffer *content, const char *op);

/* An open regular file. `path` is the caller's string. */
typedef struct {
    const char *path, *op;
    int descriptor; /* -1 when closed */
    uint64_t size;
} open_file;

void *file_open(open_file *self, const char *path, const char *op);
void *file_read_at(const open_file *self, uint64_t offset, void *out, size_t length);
void file_close(open_file *self); /* also after a failed open, and twice */

/* A whole file in memory. It may be written to, which never reaches the file. Free it with object_release. */
typedef struct {
    object object;
    char *data;
    size_t size;
    object *claim; /* NULL, or what counts it against a cap while it lasts */
} file_mapping;

/* Maps a file that is not empty. The mapping outlives file_close. */
void *file_map(const open_file *self, file_mapping **mapping);

/* Makes `self` stand for a copy in memory, which no other program can change. */
void *file_detach(open_file *self);

/* Calls `visit` with each name in the folder, in no order, until it returns false. */
void *folder_list(const char *path, bool (*visit)(const char *name, void *context), void *context, const char *op);

/* ---- Replacing a file whole or not at all ---- */

/* Writes beside the target and renames at the end. The first failure sticks, so only file_writer_finish is checked. */
typedef struct {
    open_file file;
    char *temporary;
    int error; /* errno, or 0 */
} file_writer;

/* A target that exists keeps its permissions. One that is a link is replaced, and what it led to is left alone. */
void *file_writer_begin(file_writer *self, const char *path, const char *op);
void file_writer_add(file_writer *self, const void *bytes, size_t length);

/* Writes over bytes that were added before. */
void file_writer_change(file_writer *self, uint64_t offset, const void *bytes, size_t length);

/* Either ends the writer. After a failure, or when abandoned, the target is as it was and nothing is left behind. */
void *file_writer_finish(file_writer *self);
void file_writer_abandon(file_writer *self);

void *file_write_all(const char *path, const void *bytes, size_t length, const char *op);

/* Makes `to` what `from` is: a copy, in folders that are made if need be, or absent. */
void *file_mirror(const char *from, const char *to, const char *op);

/* ---- A file that grows over several runs, such as a download ---- */

/* Opens it for reading and appending, and makes it if it is absent. */
void *file_open_growing(open_file *self, const char *path, const char *op);
void *file_append(open_file *self, const void *bytes, size_t length);
void *file_clear(open_file *self);

/* Syncs the file and renames it to `target`. */
void *file_publish(const open_file *self, const char *target);

/* ---- Folders, links and locks ---- */

/* Makes every folder on the way to the file `path`. */
void *folders_make_for(const char *path, const char *op);

/* Makes `path` a symbolic link to `target`, in place of whatever it was. Where the file system has no links, the target
 * is moved there instead. */
void *file_link(const char *path, const char *target, const char *op);

/* Removes a file if it can. */
void file_remove(const char *path);

/* Opens a lock file, making it if need be. file_close gives the lock up. */
void *file_open_lock(open_file *self, const char *path, const char *op);

/* Takes the lock unless another thread or process has it. It is flock's, like that of Python's filelock. */
bool file_try_lock(const open_file *self);
