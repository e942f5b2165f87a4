/* fine_tuning MODEL takes a few steps of AdamW on all of a model's weights in f32, and prints each step's loss and
 * seconds as JSON. peers/fine_tuning.py does the same with transformers. */
#include "clock.h"
#include <stdio.h>
#include <wick/wick.h>

enum { STEPS = 4, BATCH = 4, LENGTH = 128 };

static wk_error *take_step(const wk_model *model, wk_optimizer *optimizer, const wk_tensor *ids, double *loss) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *mean = wk_model_loss(model, ids, NULL);
    wk_error *error = wk_backward(mean);
    if (!error) error = wk_optimizer_step(optimizer);
    if (!error) error = wk_optimizer_zero_grad(optimizer);
    *loss = wk_item(mean);
    return wk_scope_return(scope, error);
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    wk_model *model = wk_model_load(arguments[1], WK_F32, NULL);
    wk_error *error = wk_weights_set_trainable(wk_model_weights(model), "*", true);
    wk_adamw_options options = WK_ADAMW_DEFAULTS;
    options.lr = 1e-5;
    wk_optimizer *optimizer = wk_adamw(wk_weights_trainable(wk_model_weights(model)), &options);
    wk_tensor *ids = wk_arange(NULL, wk_int(BATCH * LENGTH * 7), wk_int(7), WK_I64, NULL);
    ids = wk_view(ids, WK_DIMS(BATCH, LENGTH));
    printf("{\"steps\": [");
    for (int step = 0; step < STEPS && !error; step++) {
        double start = now(), loss;
        error = take_step(model, optimizer, ids, &loss);
        printf("%s{\"loss\": %.9g, \"seconds\": %g}", step ? ", " : "", loss, now() - start);
    }
    printf("]}\n");
    if (error) fprintf(stderr, "%s\n", wk_error_message(error));
    return error != NULL;
}
