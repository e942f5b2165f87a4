/* Prints how close in meaning each text is to the first, as the cosine of their embeddings.
 *
 *     embed sentence-transformers/all-MiniLM-L6-v2 "A cat sleeps." "A kitten naps." "Prices rose." */
#include <stdio.h>
#include <wick/wick.h>

int main(int argc, char **argv) {
    if (argc < 4) {
        fprintf(stderr, "usage: %s MODEL TEXT TEXT...\n", argv[0]);
        return 2;
    }
    wk_scope scope = wk_scope_begin();
    wk_model *model = wk_model_load(argv[1], WK_AUTO, NULL);
    wk_tokenizer *tokenizer = wk_tokenizer_open(wk_model_path(model));
    wk_tensor *vectors = wk_embed(model, tokenizer, (const char *const *)argv + 2, (size_t)argc - 2, NULL);
    vectors = wk_normalize(vectors, 2, WK_DIMS(1), 1e-12);
    wk_tensor *cosines = wk_matmul(vectors, wk_select(vectors, 0, 0));

    /* A failure in any of the calls above arrives here. */
    bool failed = wk_failed(cosines);
    if (failed) fprintf(stderr, "%s\n", wk_error_message(cosines));
    for (int i = 1; i < wk_numel(cosines); i++) printf("%.4f %s\n", wk_item(wk_select(cosines, 0, i)), argv[2 + i]);
    wk_scope_end(scope);
    return failed;
}
