/* Gathering lines into messages. */
#include "messages.h"
#include "input.h"
#include "interrupt.h"
#include "line_editor.h"
#include "output.h"
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

message_reader messages_open(void) {
    message_reader self = {isatty(STDIN_FILENO)};
    if (self.on_terminal && !line_editor_open() && isatty(STDERR_FILENO))
        complain("libedit is not available, so there is no history and little editing");
    return self;
}

void messages_close(message_reader *self) {
    line_editor_close();
    free(self->message);
    free(self->lines);
}

/* ---- Pipes and files ---- */

/* It reads no further than it must, since the writer may be waiting for the answer. But UTF-16 and UTF-32, whose marks
 * start with these bytes, cannot be cut at a newline byte, and are read whole. */
static char *read_more(message_reader *self) {
    int first = ungetc(getchar(), stdin);
    char *text = NULL;
    if (first == EOF && !ferror(stdin)) return NULL;
    if (self->line_number++ == 0 && (first == 0xFF || first == 0xFE || first == 0)) text = read_standard_input();
    else text = read_input_line(self->line_number);
    self->failed = !text;
    return text;
}

static const char *next_piped_line(message_reader *self) {
    if (!self->next) {
        free(self->lines);
        if (!(self->next = self->lines = read_more(self))) return NULL;
    }
    char *line = self->next;
    if ((self->next = strchr(line, '\n'))) *self->next++ = '\0';
    return line;
}

/* ---- Messages ---- */

static bool more_is_waiting(void) {
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    return poll(&input, 1, 0) > 0 && input.revents == POLLIN;
}

static void discard(message_reader *self) {
    free(self->message);
    self->message = NULL;
}

static void append_line(message_reader *self, const char *line, size_t length) {
    size_t start = self->message ? strlen(self->message) + 1 : 0;
    char *grown = realloc(self->message, start + length + 1);
    if (!grown) {
        complain("out of memory");
        self->failed = true;
        return;
    }
    if (start) grown[start - 1] = '\n';
    memcpy(grown + start, line, length);
    grown[start + length] = '\0';
    self->message = grown;
}

static const char *next_typed_line(message_reader *self) {
    for (;;) {
        forget_interrupt();
        const char *line = line_editor_read(self->message ? "... " : "> ");
        if (line) return line;
        fputc('\n', stderr);
        if (!was_interrupted()) return NULL;
        fputs("(Ctrl-D or /exit ends the chat)\n", stderr);
        discard(self);
    }
}

static void gather(message_reader *self) {
    for (bool goes_on = true; goes_on && !self->failed;) {
        const char *line = self->on_terminal ? next_typed_line(self) : next_piped_line(self);
        if ((self->ended = !line)) return;
        size_t length = strlen(line);
        bool is_pasted = self->on_terminal && more_is_waiting(), is_open = length && line[length - 1] == '\\';
        append_line(self, line, length - (is_open && !is_pasted));
        goes_on = is_open || is_pasted;
    }
}

const char *messages_next(message_reader *self) {
    while (!self->ended && !self->failed) {
        discard(self);
        gather(self);
        if (self->failed || !self->message || !self->message[strspn(self->message, " \t\n")]) continue;
        if (self->on_terminal) line_editor_remember(self->message);
        return self->message;
    }
    return NULL;
}
