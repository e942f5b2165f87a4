/* Asks a chat model one question and prints the answer as it comes.
 *
 *     generate HuggingFaceTB/SmolLM2-135M-Instruct "What is gravity?" */
#include <stdio.h>
#include <wick/wick.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s MODEL QUESTION\n", argv[0]);
        return 2;
    }
    wk_scope scope = wk_scope_begin();
    wk_model *model = wk_model_load(argv[1], WK_AUTO, NULL);
    wk_tokenizer *tokenizer = wk_tokenizer_open(wk_model_path(model));
    wk_chat_template *chat = wk_chat_template_open(wk_model_path(model), NULL);

    wk_chat_message question = {"user", argv[2]};
    wk_generation *answer =
        wk_generate(model, tokenizer, wk_chat_prompt_ids(chat, tokenizer, &question, 1, NULL), NULL);
    for (wk_token token; wk_generation_next(answer, &token); fflush(stdout)) fputs(token.text, stdout);

    /* A failure in any of the calls above arrives here. */
    wk_error *error = wk_generation_error(answer);
    bool failed = wk_failed(error);
    fprintf(failed ? stderr : stdout, "%s\n", wk_error_message(error));
    wk_scope_end(scope);
    return failed;
}
