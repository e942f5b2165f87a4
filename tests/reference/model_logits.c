/* model_logits MODEL DTYPE IN OUT [LENGTH...]: writes the logits of the "ids" in IN to OUT, both safetensors files.
 * With lengths, the ids go through a cache in steps of those lengths. */
#include <stdio.h>
#include <stdlib.h>
#include <wick/wick.h>

static wk_tensor *logits_in_steps(const wk_model *model, const wk_tensor *ids, char **lengths) {
    wk_cache *cache = wk_cache_new();
    wk_list *steps = wk_list_of(NULL, 0);
    for (; *lengths; lengths++) {
        wk_tensor *step = wk_narrow(ids, 1, wk_cache_length(cache), strtoll(*lengths, NULL, 10));
        wk_error *error = wk_list_append(steps, wk_model_forward(model, step, cache, 0));
        if (error) return (wk_tensor *)error;
    }
    return wk_cat(steps, 1);
}

int main(int argc, char **argv) {
    if (argc < 5) return 2;
    wk_scope scope = wk_scope_begin();
    wk_model *model = wk_model_load(argv[1], wk_dtype_from_name(argv[2]), NULL);
    wk_tensor *ids = wk_weights_get_raw(wk_weights_open(argv[3], WK_AUTO, NULL), "ids");
    wk_tensor *logits = argc > 5 ? logits_in_steps(model, ids, argv + 5) : wk_model_forward(model, ids, NULL, 0);
    wk_weights *out = wk_weights_new(WK_AUTO, NULL);
    wk_error *error = wk_weights_set(out, "logits", logits);
    if (!error) error = wk_weights_save(out, argv[4]);
    if (error) fprintf(stderr, "%s\n", wk_error_message(error));
    wk_scope_end(scope);
    return error != NULL;
}
