/* wk_config: typed access to a JSON document, which remembers the first thing that was wrong. */
#include "io/config.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "io/gguf_folder.h"
#include "io/json_index.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

#define OP "config"

enum { SHOWN_BYTES = 60 }; /* of a value in a message */

typedef struct {
    object object;
    json_document json;
    json_index index;
    char *name;
    void *_Atomic failure; /* kept; the first since the last check */
} document;

/* A place in a document. */
typedef struct {
    object object;
    document *document;
    const json *value; /* NULL if absent */
    char *path;        /* "rope_parameters", "layers[3]", or "" for the whole */
} node;

static void destroy_document(void *self) {
    document *whole = self;
    void *failure = whole->failure;
    if (failure) log_warning("wk_config_check was not called, and would have said: %s", wk_error_message(failure));
    wk_release(failure);
    json_index_free(&whole->index);
    json_free(&whole->json);
    memory_free(whole->name);
}

static void destroy_node(void *self) {
    node *place = self;
    object_release(place->document);
    memory_free(place->path);
}

static const object_class document_class = {"JSON document", sizeof(document), destroy_document};
static const object_class config_class = {"config", sizeof(node), destroy_node};

/* Takes over `path`. */
static wk_config *config_new(document *whole, const json *value, char *path) {
    node *place = path ? object_new(&config_class) : NULL;
    if (!place) {
        memory_free(path);
        return fail_out_of_memory();
    }
    place->document = object_retain(whole);
    place->value = value;
    place->path = path;
    return handle_new(place);
}

/* Takes over a document that was parsed, unless `failure` says that it was not. */
static wk_config *config_from(json_document *parsed, const char *name, void *failure) {
    if (failure) return failure;
    document *whole = object_new(&document_class);
    if (!whole) {
        json_free(parsed);
        return fail_out_of_memory();
    }
    whole->json = *parsed;
    bool made = (whole->name = path_format("%s", name)) && json_index_make(&whole->index, parsed->root);
    wk_config *config = made ? config_new(whole, parsed->root, memory_copy_text("", 0)) : fail_out_of_memory();
    object_release(whole);
    return config;
}

wk_config *wk_config_open(const char *path) {
    if (!path) return fail(WK_ERROR_ARGUMENT, OP, "the path is NULL");
    if (is_gguf(path)) return gguf_folder_config(path, "config.json");
    char *file = file_is_folder(path) ? path_join(path, "config.json") : path_format("%s", path);
    json_document parsed;
    wk_config *config = file ? config_from(&parsed, file, json_read_file(&parsed, file, OP)) : fail_out_of_memory();
    memory_free(file);
    return config;
}

wk_config *wk_config_parse(const char *text, size_t length) {
    if (!text) return fail(WK_ERROR_ARGUMENT, OP, "the text is NULL");
    static const char name[] = "the text";
    json_document parsed;
    return config_from(&parsed, name, json_parse(&parsed, text, length, name, OP));
}

wk_config *config_of_buffer(buffer *text, const char *name) {
    json_document parsed;
    return config_from(&parsed, name, json_parse_buffer(&parsed, text, name, OP));
}

/* ---- Recording failures ---- */

static const node *node_of(const wk_config *config) {
    return handle_is(config, &config_class) ? handle_object(config) : NULL;
}

static void record(const node *self, void *failure) {
    void *none = NULL;
    if (!atomic_compare_exchange_strong(&self->document->failure, &none, wk_keep(failure))) wk_release(failure);
}

void config_record(const wk_config *config, void *failure) { record(node_of(config), failure); }

static char *path_to(const node *self, const char *key) {
    return path_format("%s%s%s", self->path, *self->path && key ? "." : "", key ? key : "");
}

/* Records "FILE: KEY is VALUE, but VERB REST", or "FILE: KEY is missing, but ...". */
static void complain(const node *self, const char *key, const json *value, const char *verb, const char *rest) {
    if (self->document->failure) return;
    buffer shown = {0};
    if (value) json_write(&shown, value);
    else buffer_append_text(&shown, "missing");
    if (shown.length > SHOWN_BYTES) {
        size_t length = SHOWN_BYTES;
        while (utf8_continues(shown.data[length])) length--;
        buffer_truncate(&shown, length);
        buffer_append_text(&shown, "...");
    }
    char *path = path_to(self, key);
    if (!path || shown.failed) record(self, fail_out_of_memory());
    else
        record(self, fail(WK_ERROR_FORMAT, OP, "%s: %s is %s, but %s%s", self->document->name,
                          *path ? path : "the whole", buffer_text(&shown), verb, rest));
    memory_free(path);
    buffer_free(&shown);
}

static void must_be(const node *self, const char *key, const json *value, const char *what) {
    complain(self, key, value, "it must be ", what);
}

wk_error *wk_config_check(const wk_config *config) {
    void *failure = handle_check(config, &config_class, OP, "config");
    if (failure) return as_error(failure);
    void *recorded = atomic_exchange(&node_of(config)->document->failure, NULL);
    wk_error *error = wk_error_of(recorded);
    wk_release(recorded);
    return error;
}

/* ---- Finding settings ---- */

static const json *peek(const node *self, const char *key) {
    if (!self) return NULL;
    return key ? json_index_get(&self->document->index, self->value, key) : self->value;
}

/* The same, but a key in something that has no keys is a failure. */
static const json *find(const node *self, const char *key) {
    if (self && key && json_present(self->value) && !json_is(self->value, JSON_OBJECT))
        must_be(self, NULL, self->value, "an object");
    return peek(self, key);
}

/* Whether a getter with a fall-back has a value to read. */
static bool is_set(const wk_config *config, const char *key) { return json_present(find(node_of(config), key)); }

/* transformers 5 writes the floats that JSON lacks as {"__float__": "Infinity"}. */
static bool real_of(const json *value, double *out) {
    const json *word = json_count(value) == 1 ? json_get(value, "__float__") : NULL;
    if (json_equals(word, "Infinity")) *out = INFINITY;
    else if (json_equals(word, "-Infinity")) *out = -INFINITY;
    else if (json_equals(word, "NaN")) *out = NAN;
    else return json_real(value, out);
    return true;
}

/* From 2^53 on, a float may have lost the digits that were written. */
static bool integer_of(const json *value, int64_t *out) {
    if (json_integer(value, out)) return true;
    double real;
    if (!json_real(value, &real) || !(fabs(real) < 0x1p53) || real != floor(real)) return false;
    *out = (int64_t)real;
    return true;
}

wk_config_kind wk_config_kind_of(const wk_config *config, const char *key) {
    static const wk_config_kind kinds[] = {[JSON_BOOL] = WK_CONFIG_BOOL,
                                           [JSON_NUMBER] = WK_CONFIG_NUMBER,
                                           [JSON_STRING] = WK_CONFIG_STRING,
                                           [JSON_ARRAY] = WK_CONFIG_LIST,
                                           [JSON_OBJECT] = WK_CONFIG_OBJECT};
    const json *value = peek(node_of(config), key);
    double real;
    return real_of(value, &real) ? WK_CONFIG_NUMBER : kinds[json_kind_of(value)];
}

bool wk_config_has(const wk_config *config, const char *key) { return is_set(config, key); }

void wk_config_refuse(const wk_config *config, const char *key, const char *reason) {
    const node *self = node_of(config);
    if (self) complain(self, key, find(self, key), "", reason ? reason : "it cannot be used");
}

/* ---- Scalars ---- */

int64_t wk_config_int(const wk_config *config, const char *key) {
    const node *self = node_of(config);
    const json *value = find(self, key);
    int64_t integer = 0;
    if (self && !integer_of(value, &integer))
        must_be(self, key, value, json_length(value) > 15 ? "an integer of at most 64 bits" : "an integer");
    return integer;
}

double wk_config_float(const wk_config *config, const char *key) {
    const node *self = node_of(config);
    const json *value = find(self, key);
    double real = 0;
    if (self && !real_of(value, &real)) must_be(self, key, value, "a number");
    return real;
}

bool wk_config_bool(const wk_config *config, const char *key) {
    const node *self = node_of(config);
    const json *value = find(self, key);
    if (self && !json_is(value, JSON_BOOL)) must_be(self, key, value, "true or false");
    return json_is_true(value);
}

const char *wk_config_string(const wk_config *config, const char *key) {
    const node *self = node_of(config);
    const json *value = find(self, key);
    const char *text = json_string(value);
    if (text && strlen(text) == json_length(value)) return text;
    if (self) must_be(self, key, value, text ? "a string with no NUL" : "a string");
    return "";
}

int64_t wk_config_int_or(const wk_config *config, const char *key, int64_t fallback) {
    return is_set(config, key) ? wk_config_int(config, key) : fallback;
}

double wk_config_float_or(const wk_config *config, const char *key, double fallback) {
    return is_set(config, key) ? wk_config_float(config, key) : fallback;
}

bool wk_config_bool_or(const wk_config *config, const char *key, bool fallback) {
    return is_set(config, key) ? wk_config_bool(config, key) : fallback;
}

const char *wk_config_string_or(const wk_config *config, const char *key, const char *fallback) {
    return is_set(config, key) ? wk_config_string(config, key) : fallback;
}

size_t wk_config_choice(const wk_config *config, const char *key, const char *const *names, size_t count,
                        const char *fallback) {
    const node *self = node_of(config);
    const json *value = find(self, key);
    if (!self) return 0;
    if (!names) count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!names[i]) continue;
        if (json_present(value) ? json_equals(value, names[i]) : fallback && strcmp(fallback, names[i]) == 0) return i;
    }
    buffer known = {0};
    for (size_t i = 0; i < count; i++)
        if (names[i]) buffer_format(&known, "%s%s", known.length ? ", " : "", names[i]);
    if (known.failed) record(self, fail_out_of_memory());
    else complain(self, key, value, "it must be one of: ", buffer_text(&known));
    buffer_free(&known);
    return 0;
}

/* ---- Lists and objects ---- */

static const json *item_of(const node *self, const json *container, size_t index) {
    return json_index_at(&self->document->index, container, index);
}

size_t wk_config_ints(const wk_config *config, const char *key, int64_t *out, size_t capacity) {
    const node *self = node_of(config);
    const json *value = find(self, key);
    if (!json_present(value)) return 0;
    bool is_list = json_is(value, JSON_ARRAY);
    size_t count = is_list ? json_count(value) : 1;
    if (!out) capacity = 0;
    if (count > capacity) {
        char most[48];
        snprintf(most, sizeof most, "at most %zu integers", capacity);
        must_be(self, key, value, most);
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (integer_of(is_list ? item_of(self, value, i) : value, &out[i])) continue;
        must_be(self, key, value, "an integer or a list of integers");
        return 0;
    }
    return count;
}

/* The setting if it is of this kind, or else NULL. JSON_ABSENT stands for a list or an object. */
static const json *find_container(const node *self, const char *key, json_kind kind) {
    const json *value = find(self, key);
    if (!json_present(value)) return NULL;
    if (kind == JSON_ABSENT ? json_kind_of(value) >= JSON_ARRAY : json_is(value, kind)) return value;
    must_be(self, key, value, kind == JSON_ABSENT ? "a list or an object" : json_kind_name(kind));
    return NULL;
}

/* A part that could not be made answers with fall-backs, so the check of the whole must hear of it. */
static wk_config *part_of(const node *self, const json *value, char *path) {
    wk_config *part = config_new(self->document, value, path);
    if (is_failure(part)) record(self, fail_out_of_memory());
    return part;
}

wk_config *wk_config_sub(const wk_config *config, const char *key) {
    void *failure = handle_check(config, &config_class, OP, "config");
    if (failure) return failure;
    const node *self = handle_object(config);
    return part_of(self, find(self, key), path_to(self, key));
}

wk_config *wk_config_at(const wk_config *config, const char *key, size_t index) {
    void *failure = handle_check(config, &config_class, OP, "config");
    if (failure) return failure;
    const node *self = handle_object(config);
    char *list = path_to(self, key), *path = list ? path_format("%s[%zu]", list, index) : NULL;
    memory_free(list);
    return part_of(self, item_of(self, find_container(self, key, JSON_ARRAY), index), path);
}

size_t wk_config_count(const wk_config *config, const char *key) {
    return json_count(find_container(node_of(config), key, JSON_ABSENT));
}

const char *wk_config_key_at(const wk_config *config, const char *key, size_t index) {
    const node *self = node_of(config);
    return self ? json_string(item_of(self, find_container(self, key, JSON_OBJECT), index)) : NULL;
}

wk_text *wk_config_to_text(const wk_config *config, const char *key) {
    void *failure = handle_check(config, &config_class, OP, "config");
    if (failure) return failure;
    buffer text = {0};
    json_write(&text, find(handle_object(config), key));
    return buffer_to_text(&text);
}
