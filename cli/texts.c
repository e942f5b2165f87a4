/* Gathering texts from the arguments and a file, and reading what an encoder made of them. */
#include "texts.h"
#include "input.h"
#include "output.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *read_lines(const char *path) {
    if (strcmp(path, "-") == 0) return read_standard_input();
    wk_text *text = wk_text_read(path);
    char *copy = wk_failed(text) ? NULL : strdup(wk_text_data(text));
    if (!copy) complain("%s", wk_failed(text) ? wk_error_reason(text) : "out of memory");
    wk_release(text);
    return copy;
}

bool gather_texts(text_request *self) {
    if (self->file && !(self->lines = read_lines(self->file))) return false;
    size_t most = self->given.count + 1;
    for (const char *at = self->lines; at && (at = strchr(at, '\n')); at++) most++;
    if (!(self->items = calloc(most, sizeof *self->items))) {
        complain("out of memory");
        return false;
    }
    for (size_t i = 0; i < self->given.count; i++) self->items[self->count++] = self->given.items[i];
    char *rest = NULL;
    for (char *line = self->lines; self->lines && (line = strtok_r(line, "\n", &rest)); line = NULL)
        if (line[strspn(line, " \t\f\v")]) self->items[self->count++] = line;
    if (!self->file || self->count > self->given.count) return true;
    complain("%s holds no text", strcmp(self->file, "-") == 0 ? "standard input" : self->file);
    return false;
}

void free_texts(text_request *self) {
    free(self->items);
    free(self->lines);
}

bool show_count(uint64_t done, uint64_t total, void *user) {
    (void)user;
    if (!isatty(STDERR_FILENO)) return true;
    fputs("\r\033[K", stderr);
    if (done < total) fprintf(stderr, "%" PRIu64 "/%" PRIu64, done, total);
    return true;
}

float *read_result(const wk_tensor *result) {
    size_t count = (size_t)wk_numel(result), sound = 0;
    float *values = calloc(count + 1, sizeof *values);
    wk_error *error = values ? wk_read(result, values, count, WK_F32) : NULL;
    while (values && sound < count && isfinite(values[sound])) sound++;
    if (!values) complain("out of memory");
    else if (error) report_failure(error);
    else if (sound < count) complain("the result is not finite: the weights are damaged, or overflow");
    else return values;
    free(values);
    return NULL;
}
