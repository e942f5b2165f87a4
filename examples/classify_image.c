/* Prints the likeliest label of a JPEG or PNG file, and its probability.
 *
 *     classify_image microsoft/resnet-50 cat.jpg */
#include <stdio.h>
#include <wick/wick.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s MODEL IMAGE\n", argv[0]);
        return 2;
    }
    wk_scope scope = wk_scope_begin();
    wk_model *model = wk_model_load(argv[1], WK_AUTO, NULL);
    wk_image_options steps = WK_IMAGE_DEFAULTS;
    wk_error *error = wk_image_options_load(&steps, argv[1]);
    wk_tensor *pixels = wk_image_preprocess(wk_image_read(argv[2]), &steps);
    wk_tensor *logits = wk_model_logits(model, wk_unsqueeze(pixels, 0), NULL, NULL);
    wk_ranked best = wk_topk(wk_model_scores(model, logits), 1, -1, true);

    /* A failure in any of the other calls above arrives in the result. */
    if (!error) error = wk_error_of(best.values);
    if (error) fprintf(stderr, "%s\n", wk_error_message(error));
    else printf("%.3f %s\n", wk_item(best.values), wk_text_data(wk_model_label(model, (int64_t)wk_item(best.indices))));
    int status = error != NULL;
    wk_scope_end(scope);
    return status;
}
