/* Finding a model's chat template and special tokens in its folder, by the rules of transformers. */
#include "base/file.h"
#include "base/memory.h"
#include "io/gguf_folder.h"
#include "text/chat_template.h"
#include "text/jinja/printing.h"
#include "text/tokenizer/files.h"

static void destroy_program(void *self) { engine_free(&((chat_program *)self)->memory); }

const object_class chat_template_class = {"chat template", sizeof(chat_program), destroy_program};

static chat_program *program_new(const char *op) {
    chat_program *self = object_new(&chat_template_class);
    if (!self) return NULL;
    self->memory.op = op;
    self->special_tokens = empty_value(VALUE_DICT);
    return self;
}

/* The program's handle, or else its failure. */
static wk_chat_template *program_finish(chat_program *self) {
    void *failure = self->memory.failure;
    if (!failure) return handle_new(self);
    object_release(self);
    return failure;
}

wk_chat_template *wk_chat_template_parse(const char *source, size_t length) {
    const char *op = "chat_template_parse";
    if (!source) return fail(WK_ERROR_ARGUMENT, op, "source is NULL");
    chat_program *self = program_new(op);
    if (!self) return fail_out_of_memory();
    self->statements = template_parse(&self->memory, (span){source, length});
    return program_finish(self);
}

/* ---- Reading the folder. Everything is copied into the program's engine, which also holds the first failure. ---- */

static const char *joined(engine *e, const char *folder, const char *name) {
    buffer path = {0};
    buffer_format(&path, "%s/%s", folder, name);
    return engine_take(e, &path).data;
}

/* A file that is absent gives an empty document. */
static json_document read_settings(engine *e, const char *folder, const char *name) {
    json_document document = {0};
    if (e->failure) return document;
    e->failure = is_gguf(folder) ? gguf_folder_document(folder, name, &document, e->op)
                                 : read_folder_json(&document, folder, name, e->op);
    return document;
}

static value copied_string(engine *e, const json *string) { return string_value(engine_copy(e, span_of_json(string))); }

/* A token is a string, or an object with its "content". With `any_name`, the key need not end in _token. */
static void add_special_tokens(engine *e, value *tokens, const json *members, bool any_name) {
    if (!json_is(members, JSON_OBJECT)) return;
    for (const json *key = json_first(members); key; key = json_next_key(key)) {
        const json *token = json_value_of(key);
        if (json_is(token, JSON_OBJECT)) token = json_get(token, "content");
        if (json_is(token, JSON_STRING) && (any_name || path_ends_with(json_string(key), "_token")))
            dict_set(e, tokens, copied_string(e, key), copied_string(e, token));
    }
}

static void read_special_tokens(engine *e, value *tokens, const char *folder, const json *config) {
    add_special_tokens(e, tokens, config, false);
    add_special_tokens(e, tokens, json_get(config, "extra_special_tokens"), true);
    if (json_get(config, "added_tokens_decoder")) return;
    json_document older = read_settings(e, folder, "special_tokens_map.json");
    add_special_tokens(e, tokens, older.root, false);
    json_free(&older);
}

/* The templates of a folder. */
typedef struct {
    engine *e;
    const char *folder;
    value sources; /* a dict, from name to (source, where it is written) */
} template_set;

static void add_file(template_set *self, span name, const char *path) {
    engine *e = self->e;
    buffer content = {0};
    if (!e->failure) e->failure = file_read_all(path, MAX_TEMPLATE_BYTES, &content, e->op);
    span source = engine_take(e, &content);
    /* An editor's byte-order mark is no part of the prompt. */
    if (!strncmp(source.data, "\xEF\xBB\xBF", 3)) source = span_part(source, 3, source.length);
    dict_set(e, &self->sources, string_value(engine_copy(e, name)),
             pair_value(e, string_value(source), text_value(path)));
}

static bool add_named_file(const char *file, void *context) {
    template_set *self = context;
    if (path_ends_with(file, ".jinja"))
        add_file(self, (span){file, strlen(file) - strlen(".jinja")}, joined(self->e, self->folder, file));
    return !self->e->failure;
}

static void add_configured(template_set *self, const json *name, const json *source, const char *path) {
    engine *e = self->e;
    if (!json_is(source, JSON_STRING) || (name && !json_is(name, JSON_STRING)))
        engine_refuse(e, "%s: chat_template must be a string, or a list of objects with a name and a template", path);
    else
        dict_set(e, &self->sources, name ? copied_string(e, name) : text_value("default"),
                 pair_value(e, copied_string(e, source), text_value(path)));
}

static value find_templates(engine *e, const char *folder, const json *configured) {
    template_set set = {e, joined(e, folder, "additional_chat_templates"), empty_value(VALUE_DICT)};
    const char *path = joined(e, folder, "chat_template.jinja");
    if (file_exists(path)) add_file(&set, span_of("default"), path);
    if (!e->failure && file_is_folder(set.folder)) {
        void *failure = folder_list(set.folder, add_named_file, &set, e->op);
        if (e->failure) wk_release(failure);
        else e->failure = failure;
    }
    if (set.sources.count || !json_present(configured)) return set.sources;

    path = is_gguf(folder) ? folder : joined(e, folder, "tokenizer_config.json");
    if (json_is(configured, JSON_OBJECT)) {
        for (const json *key = json_first(configured); key; key = json_next_key(key))
            add_configured(&set, key, json_value_of(key), path);
    } else if (json_is(configured, JSON_ARRAY)) {
        for (const json *item = json_first(configured); item; item = json_next(item)) {
            const json *name = json_get(item, "name");
            add_configured(&set, name, name ? json_get(item, "template") : NULL, path);
        }
    } else {
        add_configured(&set, NULL, configured, path);
    }
    return set.sources;
}

static void choose_template(chat_program *self, value sources, const char *folder, const char *name) {
    engine *e = &self->memory;
    const value *chosen = dict_find(e, sources, text_value(name ? name : "default"));
    const value *for_tools = name ? NULL : dict_find(e, sources, text_value("tool_use"));
    if (!chosen)
        engine_fail(e, WK_ERROR_ARGUMENT, "%s has no chat template named '%s', only %s", folder,
                    name ? name : "default", value_text(e, value_items(e, sources)).data);
    if (!chosen || e->failure) return;
    if (for_tools) self->tool_source = for_tools->items[0].text;
    if (!chosen->items[0].text.length) engine_refuse(e, "it is empty");
    self->statements = template_parse(e, chosen->items[0].text);
    if (!e->failure) return;
    void *cause = e->failure;
    e->failure = fail_within(cause, e->op, "the chat template in %s", chosen->items[1].text.data);
    wk_release(cause);
}

wk_chat_template *wk_chat_template_open(const char *folder, const char *name) {
    const char *op = "chat_template_open";
    if (!folder) return fail(WK_ERROR_ARGUMENT, op, "folder is NULL");
    if (!file_is_folder(folder) && !is_gguf(folder))
        return fail(WK_ERROR_IO, op, "%s is not a folder or a GGUF file", folder);
    chat_program *self = program_new(op);
    if (!self) return fail_out_of_memory();
    engine *e = &self->memory;
    json_document config = read_settings(e, folder, "tokenizer_config.json");
    value sources = find_templates(e, folder, json_get(config.root, "chat_template"));
    if (sources.count) read_special_tokens(e, &self->special_tokens, folder, config.root);
    json_free(&config);
    if (!sources.count && !name && !e->failure) {
        object_release(self);
        return NULL;
    }
    choose_template(self, sources, folder, name);
    return program_finish(self);
}

void *chat_settings_visit(const char *folder, chat_visitor take_template, chat_visitor take_token, void *context,
                          const char *op) {
    engine e = {.op = op};
    json_document config = read_settings(&e, folder, "tokenizer_config.json");
    value sources = find_templates(&e, folder, json_get(config.root, "chat_template")),
          tokens = empty_value(VALUE_DICT);
    read_special_tokens(&e, &tokens, folder, config.root);
    json_free(&config);
    void *failure = e.failure;
    for (size_t i = 0; !failure && i < sources.count; i += 2)
        take_template(context, sources.items[i].text, sources.items[i + 1].items[0].text);
    for (size_t i = 0; !failure && i < tokens.count; i += 2)
        take_token(context, tokens.items[i].text, tokens.items[i + 1].text);
    engine_free(&e);
    return failure;
}
