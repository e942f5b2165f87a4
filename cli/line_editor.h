/* Reading lines from the terminal on standard input: with libedit's editing and history where that is installed, and
 * otherwise with the terminal's own. Prompts and echoes go to standard error. */
#pragma once
#include <stdbool.h>

/* Returns whether libedit serves. */
bool line_editor_open(void);
void line_editor_close(void);

/* The next line without its end, valid until the next call. NULL at the end of input, and after a signal. */
const char *line_editor_read(const char *prompt);

/* Adds an entry to the history, which lasts as long as the process. */
void line_editor_remember(const char *text);
