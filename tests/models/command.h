/* Running the wick command, whose path is in WICK_COMMAND, with an empty cache of the hub and no network. */
#pragma once
#include "models/tiny.h"
#include <sys/types.h>

#define ARGUMENTS(...) ((const char *[]){"wick", __VA_ARGS__, NULL})
#define WICK(...) run(ARGUMENTS(__VA_ARGS__), "", 0)

typedef struct {
    int status;
    const char *out, *err;
    size_t out_length;
} outcome;

/* Starts the command with its standard output on `output`, which it closes here. */
pid_t start(const char **arguments, const char *input, size_t length, int output);

/* Reads `output` to its end, unless it is -1, and waits for the command. */
outcome finish(pid_t child, int output);

pid_t start_piped(const char **arguments, const char *input, size_t length, int *output);

outcome run(const char **arguments, const char *input, size_t length);

void assert_holds(const char *text, const char *part);

/* Nothing on standard output, and one line on standard error. */
void assert_complaint(outcome result, int status, const char *part);

wk_config *json_of(outcome result, int status);
