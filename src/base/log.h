/* Warnings, which go to the user's log function. */
#pragma once
#include "base/buffer.h"

void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, unless this process has already given this very text. */
void log_warning_once(const char *format, ...) PRINTF_LIKE(1, 2);
