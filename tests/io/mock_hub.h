/* A small hub on the loopback interface. It serves one repository, org/model, and like the real one it redirects
 * weights to a store, which listens on a second port. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define COMMIT_ONE "1111111111111111111111111111111111111111"
#define COMMIT_TWO "2222222222222222222222222222222222222222"

enum { MOCK_FILES = 12 };

typedef struct {
    const char *name, *content;
    const char *etag; /* NULL for the true checksum */
} mock_file;

/* Change it only between calls of the library. */
typedef struct {
    const char *commit; /* NULL leaves the header out */
    mock_file files[MOCK_FILES];
    const char *token; /* if set, a request to the hub without it gets a 401 */
    bool is_mirror;    /* no redirects, and a 404 with no headers */
    bool ignores_range;
    size_t cut_after; /* if not 0, the next `cuts` bodies from the store break off after so many bytes */
    int cuts;
    const char *refusals[8]; /* answers, from the status on, to the next requests whose line holds `refused` */
    const char *refused;
    char log[16384]; /* a line for each request: "hub HEAD /path token range" */
} mock_state;

extern mock_state mock;

/* Starts it empty, and points HF_ENDPOINT at it. After a stop HF_ENDPOINT refuses connections. */
void mock_start(void);
void mock_stop(void);

/* How many times the log holds this text. */
int mock_count(const char *text);
