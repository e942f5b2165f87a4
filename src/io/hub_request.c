/* Talking to the hub: asking about a file, trying again, and explaining a refusal. */
#include "base/clock.h"
#include "base/memory.h"
#include "io/hub_repository.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OP HUB_OP

enum { MOST_ATTEMPTS = 5, LONGEST_WAIT_SECONDS = 60, TIMEOUT_SECONDS = 10, HURRIED_SECONDS = 2 };

/* ---- Progress ---- */

bool repository_report(repository *self, bool at_once) {
    if (self->cancelled || !self->options.progress) return !self->cancelled;
    double now = clock_seconds();
    if (!at_once && now - self->reported_at < 0.5) return true;
    self->reported_at = now;
    self->cancelled = !self->options.progress(&self->progress, self->options.user);
    return !self->cancelled;
}

bool repository_sleep(repository *self, double seconds) {
    for (double end = clock_seconds() + seconds; clock_seconds() < end && repository_report(self, false);)
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    return !self->cancelled;
}

void *repository_fail_cancelled(const repository *self) {
    return fail(WK_ERROR_CANCELLED, OP, "the download of %s from %s was cancelled", self->progress.file, self->name);
}

/* ---- Requests ---- */

char *repository_url(const repository *self, const char *file) {
    buffer url = {0};
    buffer_format(&url, "%s/%s/resolve/", self->endpoint, self->name);
    http_encode(&url, *self->commit ? self->commit : self->revision, false);
    buffer_append_byte(&url, '/');
    http_encode(&url, file, true);
    if (!url.failed) return url.data;
    buffer_free(&url);
    return NULL;
}

static bool is_hurried(const repository *self) { return self->in_a_hurry && !self->has_answered; }

static bool keep_waiting(void *self) { return repository_report(self, false); }

void *repository_request(repository *self, http_request *request, http_response *response) {
    void *failure = self->has_read_token ? NULL : repository_read_token(self);
    if (failure) return failure;
    self->has_read_token = true;
    request->token = self->token;
    request->tick = keep_waiting;
    request->tick_context = self;
    request->connect_seconds = request->stall_seconds = HURRIED_SECONDS;
    if (!is_hurried(self)) {
        request->connect_seconds = TIMEOUT_SECONDS;
        request->stall_seconds =
            setting_seconds(request->receive ? "HF_HUB_DOWNLOAD_TIMEOUT" : "HF_HUB_ETAG_TIMEOUT", TIMEOUT_SECONDS);
    }
    failure = http_perform(&self->client, request, response, OP);
    return !failure && self->cancelled ? repository_fail_cancelled(self) : failure;
}

static bool has_error_code(const http_response *response, const char *code) {
    const char *given = http_header(response, "X-Error-Code");
    return given && strcmp(given, code) == 0;
}

static void *explain(const repository *self, const char *file, const http_response *response) {
    const char *name = self->name, *hub = self->endpoint, *message = http_header(response, "X-Error-Message");
    long status = response->status;
    if (response->outcome != HTTP_ANSWERED && !self->has_answered)
        return fail(WK_ERROR_IO, OP, "%s of %s is not in the cache (%s), and %s cannot be reached: %s", file, name,
                    self->folder, hub, response->problem);
    if (response->outcome != HTTP_ANSWERED)
        return fail(WK_ERROR_IO, OP, "the download of %s from %s failed: %s; trying again resumes it", file, name,
                    response->problem);
    if (has_error_code(response, "RevisionNotFound"))
        return fail(WK_ERROR_IO, OP, "%s has no revision %s", name, *self->commit ? self->commit : self->revision);
    if (has_error_code(response, "GatedRepo"))
        return fail(WK_ERROR_IO, OP, "%s is gated; ask for access at %s/%s, and %s", name, hub, name,
                    self->token ? "use a token of the account that has it" : "set HF_TOKEN");
    if (!self->has_answered && (status == 401 || status == 404 || has_error_code(response, "RepoNotFound")))
        return fail(WK_ERROR_IO, OP,
                    "%s is not a file or folder here, and %s does not give its %s (HTTP %ld); check the name, and if "
                    "the model is private %s",
                    name, hub, file, status, self->token ? "check your token" : "set HF_TOKEN");
    return fail(WK_ERROR_IO, OP, "%s answered HTTP %ld for %s of %s%s%.300s", hub, status, file, name,
                message ? ": " : "", message ? message : "");
}

void *repository_retry(repository *self, const char *file, const http_response *response, int failures) {
    long status = response->status;
    bool may_pass = response->outcome == HTTP_BROKEN || (response->outcome == HTTP_UNREACHABLE && self->has_answered) ||
                    (response->outcome == HTTP_ANSWERED && (status == 408 || status == 429 || status / 100 == 5));
    const char *asked = http_header(response, "Retry-After");
    double wait = fmax(ldexp(0.25, failures), asked ? (double)strtol(asked, NULL, 10) : 0);
    if (!may_pass || failures + 1 >= MOST_ATTEMPTS || is_hurried(self) || wait > LONGEST_WAIT_SECONDS)
        return explain(self, file, response);
    return repository_sleep(self, wait) ? NULL : repository_fail_cancelled(self);
}

/* ---- A file's facts ---- */

/* For a large file the hub gives the facts with a redirect to storage that does not know them. */
static bool has_facts(const http_response *response) {
    return http_header(response, "X-Repo-Commit") &&
           (http_header(response, "X-Linked-Etag") || http_header(response, "X-Linked-Size"));
}

/* The commit and the etag become paths, so nothing but a plain name is taken. */
static void *learn_commit(repository *self, const http_response *response) {
    const char *commit = http_header(response, "X-Repo-Commit");
    if (!commit || !is_hexadecimal(commit, COMMIT_DIGITS))
        return fail(WK_ERROR_IO, OP,
                    "%s does not answer like the hub: it gives %s X-Repo-Commit; check HF_ENDPOINT and "
                    "any proxy",
                    self->endpoint, commit ? "a malformed" : "no");
    if (!*self->commit) memcpy(self->commit, commit, sizeof self->commit);
    return NULL;
}

static bool read_etag(const http_response *response, char *etag) {
    const char *text = http_header(response, "X-Linked-Etag");
    if (!text && !(text = http_header(response, "ETag"))) return false;
    if (strncmp(text, "W/", 2) == 0) text += 2;
    text += *text == '"';
    size_t length = strlen(text) - path_ends_with(text, "\"");
    if (length > MOST_ETAG_BYTES || !path_stays_inside(text, length) || memchr(text, '/', length)) return false;
    memcpy(etag, text, length);
    etag[length] = '\0';
    return true;
}

static void *read_facts(repository *self, const char *file, const http_response *response, remote_file *remote) {
    void *failure = learn_commit(self, response);
    if (failure) return failure;
    if (!read_etag(response, remote->etag))
        return fail(WK_ERROR_IO, OP, "%s gives no usable ETag for %s of %s", self->endpoint, file, self->name);
    const char *size = http_header(response, "X-Linked-Size");
    if (!size && response->status == 200 && !http_header(response, "Content-Encoding"))
        size = http_header(response, "Content-Length");
    remote->exists = true;
    remote->has_size = size && *size && size[strspn(size, "0123456789")] == '\0';
    if (remote->has_size) remote->size = strtoull(size, NULL, 10);
    return NULL;
}

/* A mirror may give a bare 404, which is about the file only if the repository is known to exist. */
static bool says_absent(const repository *self, const http_response *response) {
    if (response->outcome != HTTP_ANSWERED || response->status != 404) return false;
    if (http_header(response, "X-Error-Code")) return has_error_code(response, "EntryNotFound");
    return *self->commit || http_header(response, "X-Repo-Commit");
}

static bool says_present(const http_response *response) {
    return response->outcome == HTTP_ANSWERED &&
           (response->status == 200 || (response->status / 100 == 3 && has_facts(response)));
}

void *repository_ask(repository *self, const char *file, remote_file *remote) {
    *remote = (remote_file){0};
    self->progress = (wk_hub_progress){.file = file};
    self->reported_at = clock_seconds(); /* a quick answer needs no progress bar */
    char *url = repository_url(self, file);
    http_request request = {.url = url, .is_final = has_facts};
    http_response response = {0};
    void *failure = url ? NULL : fail_out_of_memory();
    for (int failures = 0; !failure; failures++) {
        failure = repository_request(self, &request, &response);
        if (failure || says_present(&response) || says_absent(self, &response)) break;
        failure = repository_retry(self, file, &response, failures);
    }
    if (!failure && says_present(&response)) failure = read_facts(self, file, &response, remote);
    else if (!failure && !*self->commit && http_header(&response, "X-Repo-Commit"))
        failure = learn_commit(self, &response);
    remote->is_sure = has_error_code(&response, "EntryNotFound");
    self->has_answered |= !failure;
    http_response_free(&response);
    memory_free(url);
    return failure;
}
