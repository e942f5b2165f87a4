/* JSON: as a config, as the records of a data file, and as an image processor's settings. */
#include "fuzz/fuzz.h"
#include "io/json.h"
#include "io/records.h"
#include <string.h>

void write_seeds(void) {
    static const char *const texts[] = {
        "\xEF\xBB\xBF[NaN, -Infinity, {\"__float__\": \"Infinity\"}, -0.5e+3, \"\\ud83d\\ude00\\u0000\", true, null]",
        "{\"text\": \"a\"}\n{\"messages\": [{\"role\": \"user\"}]}\n[{\"a\": 1}, {\"a\": [2]}]",
        "{\"image_processor_type\": \"DeiTImageProcessor\", \"size\": {\"shortest_edge\": 8}, \"crop_size\": [4, 6]}",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) seed(texts[i], strlen(texts[i]));
    seed_file(FIXTURES "/models/llama/config.json");
    seed_file(FIXTURES "/encoders/resnet/preprocessor_config.json");
    buffer wide = {0}; /* enough for an index, with keys that come twice */
    for (int i = 0; i < 40; i++) buffer_format(&wide, "%c\"%d\":[%d]", i ? ',' : '{', i % 37, i);
    buffer_append_text(&wide, ",\"\":[");
    for (int i = 0; i < 40; i++) buffer_append_text(&wide, i < 39 ? "1," : "{}]}");
    seed(wide.data, wide.length);
    buffer_free(&wide);
}

static void require_same(const wk_text *text, const json *value) {
    buffer written = {0};
    json_write(&written, value);
    require(succeeded(text) && strcmp(wk_text_data(text), written.data) == 0);
    buffer_free(&written);
}

static void try_getters(const wk_config *config) {
    int64_t integers[64];
    wk_config_int(config, NULL);
    wk_config_float(config, NULL);
    wk_config_bool(config, NULL);
    wk_config_string(config, NULL);
    wk_config_ints(config, NULL, integers, 64);
    require(!succeeded(wk_config_check(config))); /* no value is all of these */
}

/* The config finds its parts through an index, and `value` by walking. */
static void walk(const wk_config *config, const json *value, int depth) {
    wk_scope scope = wk_scope_begin();
    require_same(wk_config_to_text(config, NULL), value);
    try_getters(config);
    for (size_t i = 0; depth < 4 && i < json_count(value); i++) {
        const char *key = json_is(value, JSON_OBJECT) ? wk_config_key_at(config, NULL, i) : NULL;
        if (key) require(strcmp(key, json_string(json_at(value, i))) == 0);
        if (key) walk(wk_config_sub(config, key), json_get(value, key), depth + 1);
        else walk(wk_config_at(config, NULL, i), json_at(value, i), depth + 1);
    }
    wk_scope_end(scope);
}

static void try_records(const wk_text *text) {
    if (!succeeded(text)) return;
    records_recognize(wk_text_data(text));
    record_reader reader = records_begin(wk_text_data(text), "records", "fuzz");
    json_document record;
    while (succeeded(records_next(&reader, &record)) && record.root) json_free(&record);
}

void try_input(const uint8_t *bytes, size_t length) {
    try_records(wk_text_decode(bytes, length, NULL));
    wk_config *config = wk_config_parse((const char *)bytes, length);
    if (!succeeded(config)) return;
    wk_text *text = wk_config_to_text(config, NULL);
    json_document again;
    require(succeeded(text) && !json_parse(&again, wk_text_data(text), wk_text_length(text), "it", "fuzz"));
    walk(config, again.root, 0);
    if (json_get(again.root, "image_processor_type") || json_get(again.root, "feature_extractor_type")) {
        wk_image_options options = WK_IMAGE_DEFAULTS;
        fuzz_file("preprocessor_config.json", bytes, length);
        succeeded(wk_image_options_load(&options, fuzz_path("")));
    }
    json_free(&again);
}
