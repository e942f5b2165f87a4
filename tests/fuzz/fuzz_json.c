/* JSON, through wk_config. */
#include "fuzz/fuzz.h"

void write_seeds(void) { seed_file(FIXTURES "/models/llama/config.json"); }

void try_input(const uint8_t *bytes, size_t length) {
    wk_config *config = wk_config_parse((const char *)bytes, length);
    if (succeeded(config)) require(succeeded(wk_config_to_text(config, NULL)));
}
