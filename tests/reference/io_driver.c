/* The driver of test_io.py.
 *
 *     io_driver values PATH         a line for each tensor: its name, dtype, shape and values, apart by tabs
 *     io_driver transpose PATH OUT  saves each tensor, with its first and last axes swapped, as a view
 *     io_driver json PATH           the file's JSON on one line
 *     io_driver hub MODEL [FILE]    the local path of the model, or of one of its files */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <wick/wick.h>

/* Integers are read as such, since a double does not hold them all. */
static wk_error *print_tensor(const char *name, const wk_tensor *t) {
    wk_dtype own = wk_dtype_of(t), wide = wk_dtype_is_float(own) ? WK_F64 : own == WK_U64 ? WK_U64 : WK_I64;
    void *values;
    wk_error *error = wk_data(wk_contiguous(wk_cast(t, wide)), &values);
    if (error) return error;
    printf("%s\t%s\t", name, wk_dtype_name(own));
    for (int axis = 0; axis < wk_dim(t); axis++) printf("%" PRId64 " ", wk_size(t, axis));
    putchar('\t');
    for (int64_t i = 0; i < wk_numel(t); i++) {
        if (wide == WK_F64) printf("%.17g ", ((const double *)values)[i]);
        else if (wide == WK_U64) printf("%" PRIu64 " ", ((const uint64_t *)values)[i]);
        else printf("%" PRId64 " ", ((const int64_t *)values)[i]);
    }
    putchar('\n');
    return NULL;
}

/* Prints the tensors if `out` is NULL. */
static wk_error *visit_tensors(const char *path, const char *out) {
    wk_weights *weights = wk_weights_open(path, WK_AUTO, NULL);
    wk_error *error = wk_error_of(weights);
    const char *name;
    for (size_t i = 0; !error && (name = wk_weights_name_at(weights, i)); i++) {
        wk_tensor *t = wk_weights_get_raw(weights, name);
        error = out ? wk_weights_set(weights, name, wk_transpose(t, 0, -1)) : print_tensor(name, t);
    }
    return error || !out ? error : wk_weights_save(weights, out);
}

static wk_error *print_text(const wk_text *text) {
    if (text && !wk_failed(text)) puts(wk_text_data(text));
    return wk_error_of(text);
}

static wk_error *run(const char *verb, const char *first, const char *second) {
    if (strcmp(verb, "values") == 0) return visit_tensors(first, NULL);
    if (strcmp(verb, "transpose") == 0 && second) return visit_tensors(first, second);
    if (strcmp(verb, "json") == 0) return print_text(wk_config_to_text(wk_config_open(first), NULL));
    if (strcmp(verb, "hub") == 0)
        return print_text(second ? wk_hub_file(first, second, NULL) : wk_hub_resolve(first, NULL));
    return wk_fail(WK_ERROR_ARGUMENT, "io_driver", "unknown verb");
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    wk_scope scope = wk_scope_begin();
    wk_error *error = run(argv[1], argv[2], argv[3]);
    if (error) fprintf(stderr, "%s\n", wk_error_message(error));
    int status = error != NULL;
    wk_scope_end(scope);
    return status;
}
