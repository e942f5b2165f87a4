/* Digests by which a resumed run knows that it has the model and the data that it began with. */
#pragma once
#include <wick/wick.h>

/* Each gives hexadecimal digits, or a failure. Neither depends on where the files lie, or on the device. */
wk_text *model_fingerprint(const wk_model *model);
wk_text *dataset_fingerprint(const wk_dataset *data);
