/* Standard input, as plain UTF-8. */
#include "input.h"
#include "output.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_INPUT = 16 << 20 };

static char *decode(const char *bytes, size_t length, const char *name) {
    wk_text *decoded = wk_text_decode(bytes, length, name);
    if (wk_failed(decoded)) {
        complain("%s", wk_error_reason(decoded));
        return NULL;
    }
    size_t kept = wk_text_length(decoded);
    while (kept && wk_text_data(decoded)[kept - 1] == '\n') kept--;
    char *text = strndup(wk_text_data(decoded), kept);
    if (!text) complain("out of memory");
    wk_release(decoded);
    return text;
}

char *read_standard_input(void) {
    char *bytes = malloc(LONGEST_INPUT + 1), *text = NULL;
    size_t length = bytes ? fread(bytes, 1, LONGEST_INPUT + 1, stdin) : 0;
    if (!bytes) complain("out of memory");
    else if (ferror(stdin)) complain("cannot read standard input: %s", strerror(errno));
    else if (length > LONGEST_INPUT) complain("standard input is longer than %d MiB", LONGEST_INPUT >> 20);
    else text = decode(bytes, length, "standard input");
    free(bytes);
    return text;
}

char *read_input_line(size_t number) {
    char *bytes = NULL, *text = NULL, name[64];
    size_t capacity = 0;
    ssize_t length = getline(&bytes, &capacity, stdin);
    snprintf(name, sizeof name, "standard input from line %zu on", number);
    if (length < 0) complain("cannot read standard input: %s", strerror(errno));
    else text = decode(bytes, (size_t)length, name);
    free(bytes);
    return text;
}
