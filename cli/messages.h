/* The user's messages, from standard input: one for each line that is not blank. A line that ends with a backslash goes
 * on in the next, and at a terminal so do lines that arrive together, as pasted ones do. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    bool on_terminal;
    bool failed; /* it has complained, and gives no more */
    bool ended;
    char *message;
    char *lines, *next; /* from a pipe or a file: what has been decoded, and the part of it that is not yet taken */
    size_t line_number;
} message_reader;

message_reader messages_open(void);
void messages_close(message_reader *self);

/* The next message, valid until the next call; NULL after the last. At a terminal Ctrl-C discards what was typed. */
const char *messages_next(message_reader *self);
