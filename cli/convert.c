/* wick convert: writes a model, or a file of tensors, in another format or dtype. */
#include "interrupt.h"
#include "json.h"
#include "listing.h"
#include "loading.h"
#include "output.h"
#include "verbs.h"
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* `user` is the percentage on the terminal: -1 before the first. */
static bool show_progress(uint64_t done, uint64_t total, void *user) {
    int *shown = user, percent = (int)(100 * (double)done / (double)total);
    if (shown && percent != *shown)
        fprintf(stderr, "\r\033[Kwriting: %d%% of %s", *shown = percent, bytes_label(total).text);
    return !was_interrupted();
}

static wk_error *convert(const char *source, const char *out, wk_convert_options options) {
    wk_text *found = find_model(source);
    if (wk_failed(found)) return wk_error_of(found);
    int shown = -1;
    options.progress = show_progress;
    options.user = isatty(STDERR_FILENO) ? &shown : NULL;
    catch_interrupt(NULL);
    wk_error *error = wk_convert(source, out, &options);
    stop_catching_interrupt();
    if (shown >= 0) fputs("\r\033[K", stderr);
    return error;
}

static int report(const char *out, bool json) {
    listing written;
    wk_error *error = list_weights(wk_weights_open(out, WK_AUTO, wk_device_open("meta")), &written);
    if (error) return report_failure(error);
    if (json) {
        json_begin_object(NULL);
        json_string("path", out);
        json_integer("tensors", (int64_t)written.count);
        json_integer("parameters", written.parameters);
        json_integer("bytes", (int64_t)written.bytes);
        json_end_object();
    } else {
        print_name(out, 0);
        printf(": %zu tensors, %" PRId64 " parameters, %s\n", written.count, written.parameters,
               bytes_label(written.bytes).text);
    }
    free(written.items);
    return STATUS_OK;
}

int verb_convert(int count, char **arguments) {
    static const wk_dtype dtypes[] = {WK_F32, WK_F16, WK_BF16, WK_F64, WK_Q8_0, WK_Q4_0, WK_AUTO};
    wk_convert_options chosen = WK_CONVERT_DEFAULTS;
    const char *source = NULL, *out = NULL;
    bool tensors_only = false, json = false;
    const option options[] = {
        {"--out", "PATH", "what to write: NAME.gguf, .safetensors, .npz or .npy, or a folder for transformers",
         .text = &out},
        {"--dtype", "TYPE", "f32, f16, bf16, f64 or, in GGUF, q8_0 or q4_0 (default: as stored)",
         .dtype = &chosen.dtype, .dtypes = dtypes},
        {"--adapter", "DIR", "merge this LoRA adapter first", .text = &chosen.adapter},
        {"--tensors-only", NULL, "keep a model's names and layout, as for a plain file of tensors",
         .flag = &tensors_only},
        JSON_OPTION(&json),
    };
    const syntax self = {"convert", "MODEL",
                         "Writes a model, or any file of tensors, in another format or dtype. A Llama in GGUF has\n"
                         "llama.cpp's layout, with its tokenizer and chat template. A file is replaced whole or not at "
                         "all.\n" MODEL_HELP,
                         options, COUNT_OF(options)};
    int status;
    if (!parse_arguments(&self, count, arguments, &source, &status)) return status;
    if (!out) {
        complain("--out is missing; see `wick convert --help`");
        return STATUS_USAGE;
    }
    chosen.tensors_only = tensors_only;
    wk_error *error = convert(source, out, chosen);
    return error ? report_failure(error) : report(out, json);
}
