/* libedit is loaded on first use, so that no other verb waits for it or needs it installed. */
#include "line_editor.h"
#include "arguments.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *line;
static size_t capacity;

static const char *without_end(char *text) {
    size_t length = strlen(text);
    if (length && text[length - 1] == '\n') text[length - 1] = '\0';
    return text;
}

static const char *read_plainly(const char *prompt) {
    fputs(prompt, stderr);
    clearerr(stdin);
    return getline(&line, &capacity, stdin) < 0 || ferror(stdin) ? NULL : without_end(line);
}

static void free_line(void) {
    free(line);
    line = NULL;
    capacity = 0;
}

#ifdef WICK_HAVE_LIBEDIT
#include <dlfcn.h>
#include <histedit.h>
#include <locale.h>
#include <unistd.h>

#define LIBEDIT_FUNCTIONS(X)                                                                                           \
    X(el_init) X(el_end) X(el_set) X(el_gets) X(el_source) X(history_init) X(history_end) X(history)
#define DECLARE_FUNCTION(name) __typeof__(name) *(name);
#define LIST_FUNCTION(name) {#name, &libedit.name},

enum { HISTORY_ENTRIES = 1000 };

static struct { LIBEDIT_FUNCTIONS(DECLARE_FUNCTION) } libedit;
static EditLine *editor;
static History *entries;
static const char *current_prompt;

static bool load_libedit(void) {
    static const char *const names[] = {"libedit.so.2", "libedit.so.0", "libedit.3.dylib", "libedit.so"};
    const struct {
        const char *name;
        void *slot;
    } functions[] = {LIBEDIT_FUNCTIONS(LIST_FUNCTION)};
    void *library = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !library; i++) library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
    for (size_t i = 0; library && i < COUNT_OF(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address) return false;
        memcpy(functions[i].slot, &address, sizeof address);
    }
    return library != NULL;
}

/* In any other locale libedit would drop what is not ASCII, and the text that it gives must be UTF-8 anyway. */
static bool use_utf8(void) { return setlocale(LC_CTYPE, "C.UTF-8") || setlocale(LC_CTYPE, "en_US.UTF-8"); }

static const char *give_prompt(EditLine *asker) {
    (void)asker;
    return current_prompt;
}

bool line_editor_open(void) {
    setvbuf(stdin, NULL, _IONBF, 0); /* so that poll tells whether more is waiting */
    if (!isatty(STDERR_FILENO) || !use_utf8() || !load_libedit()) return false;
    if (!(entries = libedit.history_init()) || !(editor = libedit.el_init("wick", stdin, stderr, stderr))) return false;
    HistEvent event;
    libedit.history(entries, &event, H_SETSIZE, HISTORY_ENTRIES);
    libedit.history(entries, &event, H_SETUNIQUE, 1);
    libedit.el_set(editor, EL_HIST, libedit.history, entries);
    libedit.el_set(editor, EL_PROMPT, give_prompt);
    libedit.el_set(editor, EL_EDITOR, "emacs");
    libedit.el_set(editor, EL_SIGNAL, 1); /* it puts the terminal back before a signal takes effect */
    static const char *const bindings[][2] = {
        {"^I", "ed-insert"},          {"^R", "em-inc-search-prev"},      {"^W", "ed-delete-prev-word"},
        {"\\e[1~", "ed-move-to-beg"}, {"\\e[3~", "ed-delete-next-char"}, {"\\e[4~", "ed-move-to-end"},
        {"\\e[1;5C", "em-next-word"}, {"\\e[1;5D", "ed-prev-word"}};
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        libedit.el_set(editor, EL_BIND, bindings[i][0], bindings[i][1], (char *)NULL);
    libedit.el_source(editor, NULL); /* the user's ~/.editrc */
    return true;
}

void line_editor_close(void) {
    if (editor) libedit.el_end(editor);
    if (entries) libedit.history_end(entries);
    editor = NULL;
    entries = NULL;
    free_line();
}

const char *line_editor_read(const char *prompt) {
    if (!editor) return read_plainly(prompt);
    current_prompt = prompt;
    int count;
    const char *text = libedit.el_gets(editor, &count);
    free_line();
    return text && count > 0 && (line = strdup(text)) ? without_end(line) : NULL;
}

void line_editor_remember(const char *text) {
    HistEvent event;
    if (editor) libedit.history(entries, &event, H_ENTER, text);
}

#else

bool line_editor_open(void) {
    setvbuf(stdin, NULL, _IONBF, 0); /* so that poll tells whether more is waiting */
    return false;
}

void line_editor_close(void) { free_line(); }
const char *line_editor_read(const char *prompt) { return read_plainly(prompt); }
void line_editor_remember(const char *text) { (void)text; }

#endif
