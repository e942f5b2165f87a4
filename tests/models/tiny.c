/* Finding, copying and altering the tiny models. */
#include "models/tiny.h"
#include "base/file.h"
#include <stdio.h>

const char *const tiny_names[TINY_COUNT] = {"llama", "llama-untied", "gpt2"};

const char *formatted(const char *format, ...) {
    buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    return wk_text_data(buffer_to_text(&text));
}

wk_text *read_whole(const char *path) {
    buffer content = {0};
    assert_ok(file_read_all(path, SIZE_MAX / 2, &content, "test"));
    return buffer_to_text(&content);
}

void write_whole(const char *path, const void *bytes, size_t length) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, length, file) != length || fclose(file) != 0) fail_msg("cannot write %s", path);
}

const char *tiny_folder(const char *name) { return formatted(FIXTURES "/models/%s", name); }

wk_model *tiny_model(const char *name) {
    wk_model *model = wk_model_load(tiny_folder(name), WK_AUTO, NULL);
    assert_ok(model);
    return model;
}

wk_tensor *expected(const char *name, const char *tensor) {
    const char *path = formatted("%s/expected.safetensors", tiny_folder(name));
    wk_tensor *result = wk_weights_get_raw(wk_weights_open(path, WK_F32, NULL), tensor);
    assert_ok(result);
    return result;
}

void put_file(const char *folder, const char *file, const char *text) {
    write_whole(formatted("%s/%s", folder, file), text, strlen(text));
}

const char *tiny_copy(const char *name, const char *settings) {
    static const char *const files[] = {"config.json", "generation_config.json", "model.safetensors", "tokenizer.json",
                                        "chat_template.jinja"};
    static int copies;
    const char *folder = scratch_path(formatted("copy%d", copies++));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *from = formatted("%s/%s", tiny_folder(name), files[i]), *to = formatted("%s/%s", folder, files[i]);
        if (!file_exists(from)) continue;
        wk_text *content = read_whole(from);
        assert_ok(folders_make_for(to, "test"));
        write_whole(to, wk_text_data(content), wk_text_length(content));
    }
    if (!settings) return folder;
    /* Of two equal keys the last wins, as in Python. */
    const char *config = wk_text_data(read_whole(formatted("%s/config.json", folder)));
    put_file(folder, "config.json", formatted("%.*s, %s}", (int)(strrchr(config, '}') - config), config, settings));
    return folder;
}

void edit_weights(const char *folder, weight_edit edit) {
    const char *path = formatted("%s/model.safetensors", folder), *name;
    wk_weights *old = wk_weights_open(path, WK_F32, NULL), *edited = wk_weights_new(WK_F32, NULL);
    for (size_t i = 0; (name = wk_weights_name_at(old, i)); i++) {
        if (edit.dropped && strstr(name, edit.dropped)) continue;
        size_t skipped = edit.prefix && strstr(name, edit.prefix) == name ? strlen(edit.prefix) : 0;
        assert_ok(wk_weights_set(edited, name + skipped, wk_weights_get_raw(old, name)));
    }
    if (edit.added) assert_ok(wk_weights_set(edited, edit.added, edit.tensor));
    assert_ok(wk_weights_save(edited, path));
}

static char warnings[2048];

static void gather(const char *message, void *user) {
    (void)user;
    size_t length = strlen(warnings);
    snprintf(warnings + length, sizeof warnings - length, "%s\n", message);
}

const char *gather_warnings(void) {
    warnings[0] = '\0';
    wk_set_log_function(gather, NULL);
    return warnings;
}
