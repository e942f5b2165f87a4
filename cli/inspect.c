/* wick inspect: lists the tensors of a weights file, from its header alone. */
#include "json.h"
#include "listing.h"
#include "loading.h"
#include "output.h"
#include "verbs.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WIDEST_COLUMN = 72 };

static void widen(int *width, const char *text) {
    int length = (int)strnlen(text, WIDEST_COLUMN);
    if (length > *width) *width = length;
}

static void print_table(const listing *all) {
    int name_width = 0, dtype_width = 0, shape_width = 0;
    for (const listed_weight *each = all->items; each < all->items + all->count; each++) {
        widen(&name_width, each->name);
        widen(&dtype_width, each->info.dtype_name);
        widen(&shape_width, shape_label(each->info.shape).text);
    }
    for (const listed_weight *each = all->items; each < all->items + all->count; each++) {
        print_name(each->name, name_width);
        fputs("  ", stdout);
        print_name(each->info.dtype_name, dtype_width);
        printf("  %-*s  %8s\n", shape_width, shape_label(each->info.shape).text, bytes_label(each->info.bytes).text);
    }
    printf("%zu tensors, %" PRId64 " parameters, %s\n", all->count, all->parameters, bytes_label(all->bytes).text);
}

static void print_json(const listing *all) {
    json_begin_object(NULL);
    json_begin_array("tensors");
    for (const listed_weight *each = all->items; each < all->items + all->count; each++) {
        json_begin_object(NULL);
        json_string("name", each->name);
        json_string("dtype", each->info.dtype_name);
        json_shape("shape", each->info.shape);
        json_integer("bytes", (int64_t)each->info.bytes);
        json_end_object();
    }
    json_end_array();
    json_integer("parameters", all->parameters);
    json_integer("bytes", (int64_t)all->bytes);
    json_end_object();
}

enum { MOST_ITEMS = 8, MOST_BYTES = 100 };

static int print_metadata(const wk_config *metadata, bool json) {
    wk_text *whole = wk_config_to_text(metadata, NULL);
    if (wk_failed(whole)) return report_failure(whole);
    if (json) json_document(whole);
    const char *key;
    for (size_t i = 0; !json && (key = wk_config_key_at(metadata, NULL, i)); i++) {
        size_t items = wk_config_kind_of(metadata, key) == WK_CONFIG_LIST ? wk_config_count(metadata, key) : 0;
        wk_text *value = wk_config_to_text(metadata, key);
        if (wk_failed(value)) return report_failure(value);
        size_t length = wk_text_length(value), shown = length > MOST_BYTES ? MOST_BYTES : length;
        while ((wk_text_data(value)[shown] & 0xC0) == 0x80) shown--;
        print_name(key, 0);
        fputs(" = ", stdout);
        if (items > MOST_ITEMS) printf("a list of %zu", items);
        else write_escaped(stdout, wk_text_data(value), shown, false);
        puts(items <= MOST_ITEMS && shown < length ? "..." : "");
    }
    return STATUS_OK;
}

int verb_inspect(int count, char **arguments) {
    const char *path = NULL;
    bool json = false, metadata = false;
    const option options[] = {{"--metadata", NULL, "list the file's keys and values instead", .flag = &metadata},
                              JSON_OPTION(&json)};
    const syntax inspect = {
        "inspect", "PATH",
        "Lists each tensor with its dtype, shape and size.\n"
        "PATH is a safetensors, GGUF, NumPy or PyTorch file, an index of shards, a folder, or a name on the\n"
        "Hugging Face hub.",
        options, COUNT_OF(options)};
    int status;
    if (!parse_arguments(&inspect, count, arguments, &path, &status)) return status;
    if (access(path, F_OK) != 0) {
        wk_text *folder = find_model(path);
        if (wk_failed(folder)) return report_failure(folder);
        path = wk_text_data(folder);
    }
    wk_weights *weights = wk_weights_open(path, WK_AUTO, wk_device_open("meta"));
    if (metadata) return print_metadata(wk_weights_metadata(weights), json);
    listing all;
    wk_error *error = list_weights(weights, &all);
    if (error) return report_failure(error);
    if (json) print_json(&all);
    else print_table(&all);
    free(all.items);
    return STATUS_OK;
}
