/* Reading text as people save it. */
#pragma once

/* All of standard input as UTF-8, to be freed; or NULL, after a complaint. A byte-order mark is dropped, UTF-16 and
 * UTF-32 with one are converted, and line ends become "\n". Those at the very end are dropped, as by the shell's $().
 */
char *read_standard_input(void);
