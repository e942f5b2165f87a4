/* Finding the pickle and the storages in either form of a PyTorch file. */
#include "base/integers.h"
#include "base/memory.h"
#include "io/formats.h"
#include "io/name_table.h"
#include "io/npy.h"
#include "io/torch.h"
#include "io/torch_names.h"
#include <inttypes.h>
#include <string.h>

#define PICKLE_MEMBER "data.pkl"
#define ADVICE "in Python, save the tensors alone, as with torch.save(model.state_dict(), path)"

/* ---- The archive: FOLDER/data.pkl, FOLDER/byteorder, and FOLDER/data/KEY for each storage ---- */

/* `members` has the folder's members by their names inside it. */
static const zip_member *member_named(const name_table *members, const char *name) {
    return name_table_get(members, name, strlen(name));
}

/* PyTorch can be told to leave every checksum 0, and never checks one. A stored storage is mapped, and not read. */
static zip_member with_useful_crc(zip_member member, bool is_read) {
    member.has_crc = member.crc && (is_read || member.deflated);
    return member;
}

static bool find_in_archive(const void *members, const pickle_value *key, zip_member *holder) {
    char name[TORCH_LONGEST_KEY + sizeof "data/"] = "data/";
    memcpy(name + strlen("data/"), key->text, key->length);
    const zip_member *found = name_table_get(members, name, strlen("data/") + key->length);
    if (found) *holder = with_useful_crc(*found, false);
    return found;
}

static void *read_byte_order(const mapped_bytes *file, const zip_member *member, bool *big_endian) {
    char word[sizeof "little"] = "";
    if (!member) return NULL;
    void *failure = member->size < sizeof word ? zip_extract(file, member, 0, word, member->size, false) : NULL;
    *big_endian = strcmp(word, "big") == 0;
    if (failure || *big_endian || strcmp(word, "little") == 0) return failure;
    return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: its byte order is neither little nor big", file->path);
}

static void *list_archive(array_list *arrays, const name_table *members) {
    const mapped_bytes *file = arrays->bytes;
    zip_member pickle = with_useful_crc(*member_named(members, PICKLE_MEMBER), true);
    torch_storages storages = {find_in_archive, members};
    if (member_named(members, "constants.pkl"))
        return fail(WK_ERROR_FORMAT, file->op, "%s is a TorchScript program, which wick does not run; " ADVICE,
                    file->path);
    if (pickle.size > PICKLE_MAX_BYTES) return pickle_fail_long(file);
    char *bytes = memory_allocate((size_t)pickle.size);
    if (!bytes) return fail_out_of_memory();
    pickle_reader reader = {file, torch_find_name, ADVICE};
    const pickle_value *root = NULL;
    void *failure = read_byte_order(file, member_named(members, "byteorder"), &storages.big_endian);
    if (!failure) failure = zip_extract(file, &pickle, 0, bytes, pickle.size, true);
    if (!failure) failure = pickle_read(&reader, &(const char *){bytes}, bytes + pickle.size, &root);
    if (!failure) failure = torch_list_tensors(arrays, root, &storages);
    pickle_free(&reader);
    memory_free(bytes);
    return failure;
}

/* The length of the folder's name and its slash, if this is the pickle; or else 0. */
static size_t folder_of_pickle(const zip_member *member) {
    const char *slash = memchr(member->name, '/', (size_t)member->name_length);
    size_t length = slash ? (size_t)(slash + 1 - member->name) : 0;
    bool is_pickle = (size_t)member->name_length == length + strlen(PICKLE_MEMBER) &&
                     memcmp(member->name + length, PICKLE_MEMBER, strlen(PICKLE_MEMBER)) == 0;
    return is_pickle ? length : 0;
}

static void *list_members(array_list *arrays, const zip_directory *directory) {
    const zip_member *pickle = directory->members, *end = pickle + directory->count;
    while (pickle < end && !folder_of_pickle(pickle)) pickle++;
    if (pickle == end) return npz_list(arrays, directory);

    size_t folder = folder_of_pickle(pickle);
    name_table members = {0};
    void *failure = NULL;
    for (const zip_member *each = directory->members; each < end && !failure; each++) {
        size_t length = (size_t)each->name_length, before = members.count;
        if (length < folder || memcmp(each->name, pickle->name, folder) != 0) continue;
        if (!name_table_put(&members, each->name + folder, length - folder, each)) failure = fail_out_of_memory();
        else if (members.count == before)
            failure = fail(WK_ERROR_FORMAT, arrays->bytes->op, "%s is damaged: it has the member %.*s twice",
                           arrays->bytes->path, each->name_length, each->name);
    }
    if (!failure) failure = list_archive(arrays, &members);
    name_table_free(&members);
    return failure;
}

/* ---- The old form: five pickles, and then for each storage its count and its elements, always little-endian ---- */

enum { PART_MAGIC, PART_VERSION, PART_SYSTEM, PART_ROOT, PART_KEYS, PARTS };

typedef struct {
    const mapped_bytes *file;
    name_table references, holders; /* by key */
    zip_member *places;
} old_storages;

static bool find_in_old_file(const void *storages, const pickle_value *key, zip_member *holder) {
    const zip_member *found = name_table_get(&((const old_storages *)storages)->holders, key->text, key->length);
    if (found) *holder = *found;
    return found;
}

/* Places the storage that comes at `*offset`, and moves past it. Only its references tell the size of an element. */
static void *place_storage(old_storages *self, const pickle_value *key, zip_member *place, uint64_t *offset) {
    const mapped_bytes *file = self->file;
    const pickle_value *reference =
        key->kind == PICKLE_TEXT ? name_table_get(&self->references, key->text, key->length) : NULL;
    torch_storage held;
    if (!reference || !torch_storage_of(reference, &held))
        return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: it lists a storage that its pickle lacks", file->path);
    uint64_t first = *offset + sizeof(uint64_t), needed = first + held.bytes;
    if (needed > file->size)
        return fail(WK_ERROR_FORMAT, file->op, "%s is cut short: it has %" PRIu64 " bytes, and needs at least %" PRIu64,
                    file->path, file->size, needed);
    if (number_at(file->data + *offset, sizeof(uint64_t)) != held.bytes / (uint64_t)held.element_bytes)
        return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: a storage has another size than the pickle says",
                    file->path);
    *place = (zip_member){"", .offset = first, .packed = held.bytes, .size = held.bytes};
    *offset = needed;
    return name_table_put(&self->holders, key->text, key->length, place) ? NULL : fail_out_of_memory();
}

static void *place_storages(old_storages *self, const pickle_reader *reader, const pickle_value *keys,
                            uint64_t offset) {
    torch_storage held;
    for (const pickle_value *value = reader->newest; value; value = value->older)
        if (torch_storage_of(value, &held) &&
            !name_table_put(&self->references, held.key->text, held.key->length, value))
            return fail_out_of_memory();
    if (keys->kind != PICKLE_LIST)
        return fail(WK_ERROR_FORMAT, self->file->op, "%s is damaged: it has no list of storages", self->file->path);
    if (!(self->places = memory_zeroed(keys->count, sizeof *self->places))) return fail_out_of_memory();
    void *failure = NULL;
    for (size_t i = 0; i < keys->count && !failure; i++)
        failure = place_storage(self, keys->items[i], &self->places[i], &offset);
    return failure;
}

static void *read_old_parts(pickle_reader *reader, const char **at, const pickle_value *parts[PARTS]) {
    static const char magic[] = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    const mapped_bytes *file = reader->file;
    for (int i = 0; i < PARTS; i++) {
        void *failure = pickle_read(reader, at, file->data + file->size, &parts[i]);
        if (failure) return failure;
        const pickle_value *first = parts[PART_MAGIC];
        if (first->kind != PICKLE_BYTES || first->length != strlen(magic) ||
            memcmp(first->text, magic, first->length) != 0)
            return fail(WK_ERROR_FORMAT, file->op, "%s is a pickle, but not one that torch.save wrote", file->path);
    }
    return NULL;
}

static void *list_old_file(array_list *arrays) {
    const mapped_bytes *file = arrays->bytes;
    pickle_reader reader = {file, torch_find_name, ADVICE};
    old_storages storages = {file};
    const pickle_value *parts[PARTS];
    const char *at = file->data;
    void *failure = read_old_parts(&reader, &at, parts);
    if (!failure) failure = place_storages(&storages, &reader, parts[PART_KEYS], (uint64_t)(at - file->data));
    if (!failure)
        failure = torch_list_tensors(arrays, parts[PART_ROOT], &(torch_storages){find_in_old_file, &storages});
    name_table_free(&storages.references);
    name_table_free(&storages.holders);
    memory_free(storages.places);
    pickle_free(&reader);
    return failure;
}

/* ---- Either ---- */

static void *list_any(array_list *arrays) {
    const mapped_bytes *file = arrays->bytes;
    if (file->data[0] == TORCH_OLD_MAGIC[0]) return list_old_file(arrays);
    if (memcmp(file->data, ZIP_MAGIC, (size_t)smaller((int64_t)file->size, 2)) != 0) {
        const char *format = format_recognize(file->data, (size_t)file->size);
        return fail(WK_ERROR_FORMAT, file->op, "%s is not %s%s%s", file->path,
                    path_ends_with(file->path, ".npz") ? "an .npz file" : "a PyTorch checkpoint",
                    format ? " but " : ": it starts like neither a zip archive nor a pickle", format ? format : "");
    }
    zip_directory directory;
    void *failure = zip_read_directory(&directory, file);
    if (!failure) failure = list_members(arrays, &directory);
    memory_free(directory.members);
    return failure;
}

void *archive_read(tensor_file *self, const open_file *file, const char *start, bool with_data) {
    (void)start;
    return array_list_read(self, file, with_data, list_any);
}
