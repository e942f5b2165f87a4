/* Text that the library returns, and text files as people save them. */
#pragma once
#include <wick/handle.h>

WK_BEGIN_DECLARATIONS

/** The bytes of a text, followed by a NUL; valid as long as the handle. A failed or NULL text gives "". */
WK_API const char *wk_text_data(const wk_text *text);

/** The length of a text in bytes, which may include NULs. A failed or NULL text gives 0. */
WK_API size_t wk_text_length(const wk_text *text);

/** `length` bytes of a text file as UTF-8 with "\n" line ends. A byte-order mark is dropped, and UTF-16 and UTF-32 that
 * start with one are converted. Refuses any other encoding, and a NUL, with the line; `name` is what the message calls
 * the bytes. */
WK_API wk_text *wk_text_decode(const void *bytes, size_t length, const char *name);

/** wk_text_decode of a whole file, which may be gzipped. A pipe is read only as /dev/stdin or /dev/fd/N. */
WK_API wk_text *wk_text_read(const char *path);

WK_END_DECLARATIONS
