/* image_driver MODEL OUT IMAGE...: writes each image's pixel values as OUT/N.npy; with "-" for MODEL, its pixels. */
#include <stdio.h>
#include <string.h>
#include <wick/wick.h>

int main(int count, char **arguments) {
    if (count < 3) return 2;
    wk_scope scope = wk_scope_begin();
    bool decodes_only = strcmp(arguments[1], "-") == 0;
    wk_image_options options = WK_IMAGE_DEFAULTS;
    wk_error *error = decodes_only ? NULL : wk_image_options_load(&options, arguments[1]);
    for (int i = 3; i < count && !error; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%d.npy", arguments[2], i - 3);
        wk_tensor *image = wk_image_read(arguments[i]);
        wk_weights *file = wk_weights_new(WK_F32, NULL);
        error = wk_weights_set(file, "image", decodes_only ? image : wk_image_preprocess(image, &options));
        if (!error) error = wk_weights_save(file, path);
    }
    if (error) fprintf(stderr, "%s\n", wk_error_message(error));
    wk_scope_end(scope);
    return error != NULL;
}
