/* One repository on the hub, and its folder in the cache that Python's huggingface_hub also uses:
 *
 *     CACHE/models--ORG--NAME/refs/REVISION            the commit that a branch or tag named
 *                             snapshots/COMMIT/FILE    a link to the blob
 *                             blobs/ETAG               the content; ETAG.incomplete until it is whole
 *                             .no_exist/COMMIT/FILE    marks a file that the commit lacks
 *     CACHE/.locks/models--ORG--NAME/ETAG.lock
 *
 * A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "base/file.h"
#include "io/http.h"
#include <wick/hub.h>

#define HUB_OP "hub"

enum { COMMIT_DIGITS = 40, MOST_ETAG_BYTES = 128 };

typedef struct {
    wk_hub_options options; /* `offline` includes HF_HUB_OFFLINE */
    char *name, *revision, *endpoint;
    const char *gguf_file; /* the one that the model's name ends with, or NULL; it lies after `name` */
    char *folder, *lock_folder;
    char commit[COMMIT_DIGITS + 1]; /* "" until it is known */

    http_client client;
    char *token; /* read before the first request */
    bool has_read_token;
    bool has_answered; /* the hub was reached, so a later loss of the network is worth waiting out */
    bool in_a_hurry;   /* the cache would do, so until the hub has answered it gets one short chance */
    wk_hub_progress progress;
    double reported_at;
    bool cancelled;
} repository;

/* ---- hub_settings.c ---- */

/* `model` is "org/name" or "org/name/file.gguf", with or without "@revision". Close the repository also after a
 * failure. */
void *repository_open(repository *self, const char *model, const wk_hub_options *options);
void repository_close(repository *self);

/* Sets `token`, which stays NULL if there is none. */
void *repository_read_token(repository *self);

/* The number in an environment variable, at most a day; or `fallback`. */
long setting_seconds(const char *variable, long fallback);

bool is_hexadecimal(const char *text, size_t digits);

/* ---- hub_request.c ---- */

/* What the hub says of a file. */
typedef struct {
    bool exists;
    bool is_sure; /* that it does not exist: the hub said so itself, and it was no bare 404 */
    bool has_size;
    uint64_t size;
    char etag[MOST_ETAG_BYTES + 1]; /* safe as a file's name */
} remote_file;

/* Asks for a file's facts, and learns the commit if it was not known. */
void *repository_ask(repository *self, const char *file, remote_file *remote);

/* The file's URL at the commit or, while that is not known, at the revision; NULL without memory. */
char *repository_url(const repository *self, const char *file);

/* Adds the token, timeouts and ticks, and performs the request once. A cancellation is a failure. */
void *repository_request(repository *self, http_request *request, http_response *response);

/* After a response that was no good, and `failures` such before it: waits and gives NULL if another attempt may go
 * better, or else gives the failure that explains the response. */
void *repository_retry(repository *self, const char *file, const http_response *response, int failures);

/* Each tells the caller's progress function, if that is due, and returns false once it has cancelled. */
bool repository_report(repository *self, bool at_once);
bool repository_sleep(repository *self, double seconds);

void *repository_fail_cancelled(const repository *self);

/* ---- hub_download.c ---- */

/* Makes sure that the file's blob is in the cache, whole and checked. */
void *repository_download(repository *self, const char *file, const remote_file *remote);
