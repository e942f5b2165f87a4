/* Reading text as people save it. */
#pragma once
#include <stddef.h>

/* All of standard input as UTF-8, to be freed; or NULL, after a complaint. A byte-order mark is dropped, UTF-16 and
 * UTF-32 with one are converted, and line ends become "\n". Those at the very end are dropped, as by the shell's $().
 */
char *read_standard_input(void);

/* The same for its next line, which has this `number`, and must be UTF-8. */
char *read_input_line(size_t number);
