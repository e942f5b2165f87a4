/* Reading a verb's data file, and reporting on it. */
#include "data_file.h"
#include "json.h"
#include "output.h"
#include <inttypes.h>
#include <string.h>

bool check_data_request(data_request *self) {
    if (!self->path) {
        complain("--data FILE is missing");
        return false;
    }
    if (!self->format) return true;
    if (strcmp(self->format, "text") == 0) self->options.format = WK_CORPUS_TEXT;
    else if (strcmp(self->format, "json") == 0) self->options.format = WK_CORPUS_JSON;
    else complain("--format takes text or json, not \"%s\"", self->format);
    return self->options.format != WK_CORPUS_AUTO;
}

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

wk_dataset *read_data(const data_request *self, const char *path, const wk_model *model, bool quiet) {
    const char *folder = wk_model_path(model);
    wk_dataset *data =
        wk_corpus_open(path, model, wk_tokenizer_open(folder), wk_chat_template_open(folder, NULL), &self->options);
    wk_config *found = wk_corpus_summary(data);
    if (wk_failed(found) || quiet) return wk_failed(found) ? (wk_dataset *)found : data;
    int64_t examples = wk_dataset_count(data), cut = wk_config_int(found, "cut"),
            skipped = wk_config_int(found, "skipped"), most = wk_config_int(found, "max_length");
    complain("%s%s: %" PRId64 " example%s, %" PRId64 " tokens, %" PRId64 " of them to predict", path,
             wk_config_int(found, "records") ? "" : ", read as plain text", examples, plural(examples),
             wk_config_int(found, "tokens"), wk_config_int(found, "labels"));
    if (cut)
        complain("warning: cut %" PRId64 " example%s to %" PRId64 " tokens, losing %" PRId64 "; %s", cut, plural(cut),
                 most, wk_config_int(found, "cut_tokens"),
                 most < wk_model_context_length(model) ? "--max-length sets that" : "that is the model's context");
    if (skipped) complain("warning: skipped %" PRId64 " example%s with nothing to predict", skipped, plural(skipped));
    return data;
}

void json_data_summary(const char *key, const wk_dataset *data) {
    wk_config *found = wk_corpus_summary(data);
    json_begin_object(key);
    const char *name;
    for (size_t i = 0; (name = wk_config_key_at(found, NULL, i)); i++) json_integer(name, wk_config_int(found, name));
    json_end_object();
}

/* "`max_length`" becomes "--max-length", which is as long. */
static void spell_as_options(char *message) {
    for (char *start = message; (start = strchr(start, '`')); start++) {
        size_t length = strspn(start + 1, "abcdefghijklmnopqrstuvwxyz_");
        if (!length || start[1 + length] != '`') continue;
        memmove(start + 2, start + 1, length);
        start[0] = start[1] = '-';
        for (char *c = start + 2; c < start + 2 + length; c++)
            if (*c == '_') *c = '-';
    }
}

int report_shared_failure(const wk_cluster *cluster, const void *failed) {
    bool alone = wk_cluster_size(cluster) == 1, is_cause = wk_error_kind_of(failed) != WK_ERROR_CANCELLED;
    if (alone && !is_cause) return report_failure(failed);
    wk_tensor *leader_tells = wk_from_data(&(int64_t){is_cause}, WK_DIMS(1), WK_I64, NULL);
    bool known = !wk_failed(wk_cluster_broadcast_(cluster, WK_LIST(leader_tells)));
    int rank = wk_cluster_rank(cluster);
    if (!is_cause || (rank && known && wk_item(leader_tells) != 0)) return STATUS_FAILED;
    char message[8192];
    snprintf(message, sizeof message, "%s", wk_error_message(failed));
    spell_as_options(message);
    if (rank) complain("rank %d: %s", rank, message);
    else complain("%s", message);
    return STATUS_FAILED;
}
