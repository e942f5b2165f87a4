/* Prints the likeliest label of a text, and its probability.
 *
 *     classify_text distilbert/distilbert-base-uncased-finetuned-sst-2-english "What a fine film." */
#include <stdio.h>
#include <wick/wick.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s MODEL TEXT\n", argv[0]);
        return 2;
    }
    wk_scope scope = wk_scope_begin();
    wk_model *model = wk_model_load(argv[1], WK_AUTO, NULL);
    wk_tokenizer *tokenizer = wk_tokenizer_open(wk_model_path(model));
    wk_tensor *logits = wk_classify(model, tokenizer, &(wk_text_pair){argv[2], NULL}, 1, NULL);
    wk_ranked best = wk_topk(wk_model_scores(model, logits), 1, -1, true);

    /* A failure in any of the calls above arrives here. */
    bool failed = wk_failed(best.values);
    if (failed) fprintf(stderr, "%s\n", wk_error_message(best.values));
    else printf("%.3f %s\n", wk_item(best.values), wk_text_data(wk_model_label(model, (int64_t)wk_item(best.indices))));
    wk_scope_end(scope);
    return failed;
}
