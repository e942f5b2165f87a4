/* Warnings. */
#include "base/log.h"
#include "base/locks.h"
#include "base/utf8.h"
#include <stdio.h>
#include <wick/error.h>

enum { REMEMBERED = 4096 };

/* Guarded by LOCK_LOG. */
static void (*log_function)(const char *message, void *user);
static void *log_user;
static uint64_t given[REMEMBERED]; /* hashes of warnings, by open addressing; 0 is free */

void wk_set_log_function(void (*log)(const char *message, void *user), void *user) {
    lock_take(LOCK_LOG);
    log_function = log;
    log_user = user;
    lock_give(LOCK_LOG);
}

/* Once the table is full, a new warning takes the place of an old one, which may then be given again. */
static bool is_new(const char *message) {
    uint64_t hash = 0xcbf29ce484222325u; /* FNV-1a */
    for (const char *at = message; *at; at++) hash = (hash ^ (unsigned char)*at) * 0x100000001b3u;
    hash |= (uint64_t)1 << 63;

    lock_take(LOCK_LOG);
    size_t slot = hash % REMEMBERED;
    for (int i = 0; i < REMEMBERED && given[slot] && given[slot] != hash; i++) slot = (slot + 1) % REMEMBERED;
    bool fresh = given[slot] != hash;
    given[slot] = hash;
    lock_give(LOCK_LOG);
    return fresh;
}

static void PRINTF_LIKE(2, 0) warn(bool once, const char *format, va_list arguments) {
    buffer raw = {0}, text = {0};
    buffer_format_list(&raw, format, arguments);
    buffer_append_printable(&text, buffer_text(&raw));
    const char *message = raw.failed || text.failed ? "a warning was lost for lack of memory" : buffer_text(&text);
    if (!once || is_new(message)) {
        lock_take(LOCK_LOG);
        void (*function)(const char *, void *) = log_function;
        void *user = log_user;
        lock_give(LOCK_LOG);
        if (function) function(message, user);
        else fprintf(stderr, "wick: warning: %s\n", message);
    }
    buffer_free(&raw);
    buffer_free(&text);
}

void log_warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    warn(false, format, arguments);
    va_end(arguments);
}

void log_warning_once(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    warn(true, format, arguments);
    va_end(arguments);
}
