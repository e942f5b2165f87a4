/* Reading and filling options structs of any release's size. */
#include "base/options.h"
#include "base/failure.h"
#include <string.h>

static size_t size_field(const void *options) {
    size_t size;
    memcpy(&size, options, sizeof size);
    return size;
}

void *options_read(void *options, size_t size, const void *given, const char *op) {
    if (!given) return NULL;
    size_t given_size = size_field(given);
    if (given_size <= sizeof given_size)
        return fail(WK_ERROR_ARGUMENT, op, "the options have no size: start them from their DEFAULTS macro");
    if (given_size > size)
        return fail(WK_ERROR_ARGUMENT, op,
                    "the options claim %zu bytes, but wick " WK_VERSION " knows %zu: start them from their DEFAULTS "
                    "macro, and run with a library as new as the headers",
                    given_size, size);
    memcpy(options, given, given_size);
    return NULL;
}

void options_init(void *options, size_t size, const void *defaults) {
    if (!options || size < sizeof size) return;
    size_t known = size_field(defaults);
    memset(options, 0, size);
    memcpy(options, defaults, size < known ? size : known);
    memcpy(options, &size, sizeof size);
}
