/* Long inputs for the tests of limits. */
#include "text/repeated.h"
#include "base/failure.h"

const char *repeated(const char *start, const char *middle, size_t count, const char *end) {
    buffer text = {0};
    buffer_append_text(&text, start);
    for (size_t i = 0; i < count; i++) buffer_append_text(&text, middle);
    buffer_append_text(&text, end);
    return wk_text_data(buffer_to_text(&text));
}
