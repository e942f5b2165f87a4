/* The table of normalizers, and running a sequence of them. */
#include "text/tokenizer/normalizer.h"
#include "base/memory.h"
#include "text/unicode.h"

static void append_nfc(buffer *out, span text) { unicode_append_normalized(out, text, FORM_NFC); }
static void append_nfd(buffer *out, span text) { unicode_append_normalized(out, text, FORM_NFD); }
static void append_nfkc(buffer *out, span text) { unicode_append_normalized(out, text, FORM_NFKC); }
static void append_nfkd(buffer *out, span text) { unicode_append_normalized(out, text, FORM_NFKD); }

static const struct normalizer_step {
    const char *type;
    void (*append)(buffer *out, span text);
} known_steps[] = {
    {"NFC", append_nfc},
    {"NFD", append_nfd},
    {"NFKC", append_nfkc},
    {"NFKD", append_nfkd},
    {"Lowercase", unicode_append_lowercase},
};

void normalizer_load(normalizer *self, loading *load, const json *root) {
    step_list steps = field_steps(load, root, "normalizer", "normalizers");
    for (size_t i = 0; i < steps.count; i++) {
        size_t known = 0;
        while (known < COUNT_OF(known_steps) && !step_is(steps.at[i], known_steps[known].type)) known++;
        if (known < COUNT_OF(known_steps)) self->steps[self->count++] = &known_steps[known];
        else step_refuse(load, steps.at[i], "Sequence, NFC, NFD, NFKC, NFKD, Lowercase");
    }
}

bool normalizer_run(const normalizer *self, normalizer_scratch *scratch, span *text) {
    for (size_t i = 0; i < self->count; i++) {
        buffer *out = &scratch->turns[i % 2];
        buffer_truncate(out, 0);
        self->steps[i]->append(out, *text);
        if (out->failed) return false;
        *text = span_of_buffer(out);
    }
    return true;
}

void normalizer_scratch_free(normalizer_scratch *scratch) {
    buffer_free(&scratch->turns[0]);
    buffer_free(&scratch->turns[1]);
}
