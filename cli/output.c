/* Printing text safely, and reporting failures. */
#include "output.h"
#include "unicode.h"
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

int write_escaped(FILE *stream, const char *text, size_t length, bool keep_layout) {
    int written = 0;
    for (size_t at = 0, size; at < length; at += size) {
        uint32_t code;
        size = utf8_read(text + at, length - at, &code);
        if (size == 0) {
            written += fprintf(stream, "\\x%02x", (unsigned char)text[at]);
            size = 1;
        } else if (is_control(code) && !(keep_layout && (code == '\n' || code == '\t'))) {
            written += fprintf(stream, "\\x%02x", (unsigned)code);
        } else {
            fwrite(text + at, 1, size, stream);
            written++;
        }
    }
    return written;
}

void print_name(const char *name, int width) {
    int written = write_escaped(stdout, name, strlen(name), false);
    printf("%*s", written < width ? width - written : 0, "");
}

void complain(const char *format, ...) {
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    flush_output();
    fputs("wick: ", stderr);
    write_escaped(stderr, message, strlen(message), false);
    fputc('\n', stderr);
}

int report_failure(const void *failed) {
    complain("%s", wk_error_message(failed));
    return wk_error_kind_of(failed) == WK_ERROR_CANCELLED ? STATUS_INTERRUPTED : STATUS_FAILED;
}

static int output_error; /* the errno of the first write that failed */

bool flush_output(void) {
    if (!output_error && (fflush(stdout) != 0 || ferror(stdout))) output_error = errno ? errno : EIO;
    return !output_error;
}

int finish_output(int status) {
    if (flush_output() || output_error == EPIPE) return status;
    complain("cannot write to standard output: %s", strerror(output_error));
    return STATUS_FAILED;
}

label bytes_label(uint64_t bytes) {
    static const char prefixes[] = "kMGTPE";
    label result;
    double value = (double)bytes / 1000;
    const char *prefix = prefixes;
    while (value >= 999.95) {
        value /= 1000;
        prefix++;
    }
    if (bytes < 1000) snprintf(result.text, sizeof result.text, "%" PRIu64 " B", bytes);
    else snprintf(result.text, sizeof result.text, "%.1f %cB", value, *prefix);
    return result;
}

label shape_label(wk_dims shape) {
    if (shape.count < 0) return (label){"?"};
    label result = {"["};
    size_t length = 1;
    for (int i = 0; i < shape.count; i++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64, i ? ", " : "",
                                   shape.at[i]);
    result.text[length] = ']';
    return result;
}
