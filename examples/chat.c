/* A conversation with a chat model: each line of standard input is answered with the earlier ones in mind.
 *
 *     chat HuggingFaceTB/SmolLM2-135M-Instruct */
#include <stdio.h>
#include <string.h>
#include <wick/wick.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s MODEL\n", argv[0]);
        return 2;
    }
    wk_scope scope = wk_scope_begin();
    wk_model *model = wk_model_load(argv[1], WK_AUTO, NULL);
    const char *folder = wk_model_path(model);
    wk_conversation *conversation =
        wk_conversation_new(model, wk_tokenizer_open(folder), wk_chat_template_open(folder, NULL), NULL);

    wk_error *error = wk_error_of(conversation);
    for (char line[4096]; !error && fgets(line, sizeof line, stdin); puts("")) {
        line[strcspn(line, "\r\n")] = '\0';
        wk_generation *answer = wk_conversation_ask(conversation, line, NULL);
        for (wk_token token; wk_generation_next(answer, &token); fflush(stdout)) fputs(token.text, stdout);
        error = wk_generation_error(answer);
        wk_release(answer);
    }
    bool failed = wk_failed(error);
    if (failed) fprintf(stderr, "%s\n", wk_error_message(error));
    wk_scope_end(scope);
    return failed;
}
