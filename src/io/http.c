/* HTTP through libcurl. Redirects are followed here, because older versions of libcurl give a token to another port or
 * scheme of the same host. */
#include "io/http.h"
#include "base/memory.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *http_header(const http_response *response, const char *name) {
    const buffer *headers = &response->headers;
    for (size_t at = 0; !headers->failed && at < headers->length;) {
        const char *key = headers->data + at, *value = key + strlen(key) + 1;
        if (strcasecmp(key, name) == 0) return value;
        at = (size_t)(value - headers->data) + strlen(value) + 1;
    }
    return NULL;
}

void http_response_free(http_response *response) { buffer_free(&response->headers); }

void http_encode(buffer *url, const char *text, bool keep_slashes) {
    for (; *text; text++) {
        bool is_letter = (*text | 0x20) >= 'a' && (*text | 0x20) <= 'z';
        if (is_letter || strchr("0123456789-._~", *text) || (keep_slashes && *text == '/'))
            buffer_append_byte(url, *text);
        else buffer_format(url, "%%%02X", (unsigned char)*text);
    }
}

#ifndef WICK_HAVE_HUB

void *http_perform(http_client *client, const http_request *request, http_response *response, const char *op) {
    (void)client;
    (void)response;
    return fail(WK_ERROR_IO, op, "cannot download %s: this wick was built with WICK_HUB=OFF", request->url);
}

void http_client_close(http_client *client) { (void)client; }

#else

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>

enum { MOST_REDIRECTS = 10, MOST_HEADER_BYTES = 1 << 20 };

/* ---- Loading libcurl ---- */

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror) \
    X(easy_cleanup) X(slist_append) X(slist_free_all) X(url) X(url_set) X(url_get) X(url_cleanup) X(free)
/* clang-format on */
#define DECLARE_FUNCTION(name) __typeof__(curl_##name) *(name);
#define LIST_FUNCTION(name) {"curl_" #name, &curl.name},

static struct {
    CURL_FUNCTIONS(DECLARE_FUNCTION)
    const char *problem;
} curl;

static void load_curl(void) {
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"};
    const struct {
        const char *name;
        void *slot;
    } functions[] = {CURL_FUNCTIONS(LIST_FUNCTION)};
    void *library = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !library; i++) library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
    if (!library) curl.problem = "it is not installed (on Debian, the package is libcurl4)";
    for (size_t i = 0; i < COUNT_OF(functions) && !curl.problem; i++) {
        void *address = dlsym(library, functions[i].name);
        memcpy(functions[i].slot, &address, sizeof address);
        if (!address) curl.problem = "it is older than 7.62";
    }
    if (!curl.problem && curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) curl.problem = "it could not be started";
}

/* ---- One exchange ---- */

typedef struct {
    const http_request *request;
    http_response *response;
} exchange;

static bool is_redirect(long status) { return status >= 300 && status < 400; }

static void add_header(buffer *headers, const char *line, size_t length) {
    const char *colon = memchr(line, ':', length), *end = line + length;
    if (!colon || memchr(line, '\0', length)) return;
    buffer_append(headers, line, (size_t)(colon - line));
    buffer_append_byte(headers, '\0');
    const char *value = colon + 1;
    while (value < end && (unsigned char)*value <= ' ') value++;
    while (end > value && (unsigned char)end[-1] <= ' ') end--;
    for (; value < end; value++) buffer_append_byte(headers, (unsigned char)*value < ' ' ? ' ' : *value);
    buffer_append_byte(headers, '\0');
}

static size_t on_header(char *line, size_t size, size_t count, void *context) {
    http_response *response = ((exchange *)context)->response;
    size_t length = size * count;
    const char *space = length > 5 && memcmp(line, "HTTP/", 5) == 0 ? memchr(line, ' ', length) : NULL;
    if (space) { /* a new answer, after a proxy's or a provisional one */
        buffer_truncate(&response->headers, 0);
        response->status = 0;
        for (const char *digit = space + 1; digit < line + length && digit < space + 4; digit++)
            response->status = response->status * 10 + (*digit - '0');
    } else if (response->headers.length < MOST_HEADER_BYTES) add_header(&response->headers, line, length);
    return response->headers.failed ? 0 : length;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context) {
    const exchange *self = context;
    size_t length = size * count;
    if (self->response->status / 100 != 2 || !self->request->receive) return length;
    return self->request->receive(self->request->context, self->response, bytes, length) ? length : 0;
}

static int on_tick(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const http_request *request = ((exchange *)context)->request;
    return !request->tick(request->tick_context);
}

/* The curl command reads these variables, but its library does not. */
static void set_certificates(CURL *easy) {
    const char *bundle = getenv("CURL_CA_BUNDLE"), *folder = getenv("SSL_CERT_DIR");
    if (!bundle || !*bundle) bundle = getenv("SSL_CERT_FILE");
    if (bundle && *bundle) curl.easy_setopt(easy, CURLOPT_CAINFO, bundle);
    if (folder && *folder) curl.easy_setopt(easy, CURLOPT_CAPATH, folder);
}

static void set_options(CURL *easy, exchange *self) {
    const http_request *request = self->request;
    set_certificates(easy);
    curl.easy_setopt(easy, CURLOPT_USERAGENT, "wick/" WK_VERSION);
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(easy, CURLOPT_NOBODY, (long)!request->receive);
    curl.easy_setopt(easy, CURLOPT_BUFFERSIZE, 256L << 10);
    curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, request->connect_seconds);
    curl.easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, request->stall_seconds);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, self->response->problem);
    curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl.easy_setopt(easy, CURLOPT_HEADERDATA, self);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, self);
    curl.easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl.easy_setopt(easy, CURLOPT_XFERINFODATA, self);
    curl.easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
}

_Static_assert(sizeof((http_response){0}.problem) >= CURL_ERROR_SIZE, "libcurl writes its message there");

static http_outcome outcome_of(CURLcode code, long status) {
    switch (code) {
    case CURLE_OK: return HTTP_ANSWERED;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR: return HTTP_UNREACHABLE;
    case CURLE_OPERATION_TIMEDOUT: return status ? HTTP_BROKEN : HTTP_UNREACHABLE;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM: return HTTP_BROKEN;
    case CURLE_WRITE_ERROR:
    case CURLE_ABORTED_BY_CALLBACK: return HTTP_STOPPED;
    default: return HTTP_REFUSED;
    }
}

/* False without memory. */
static bool exchange_once(CURL *easy, exchange *self, const char *url, const char *token) {
    buffer line = {0};
    if (token) buffer_format(&line, "Authorization: Bearer %s", token);
    struct curl_slist *headers = token && !line.failed ? curl.slist_append(NULL, line.data) : NULL;
    buffer_free(&line);
    if (token && !headers) return false;
    char range[24];
    snprintf(range, sizeof range, "%" PRIu64 "-", self->request->from);
    curl.easy_reset(easy);
    set_options(easy, self);
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    CURLcode code = curl.easy_setopt(easy, CURLOPT_URL, url);
    if (!code && self->request->from) code = curl.easy_setopt(easy, CURLOPT_RANGE, range);
    if (!code) code = curl.easy_perform(easy);
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, NULL);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, NULL);
    curl.slist_free_all(headers);
    http_response *response = self->response;
    response->outcome = outcome_of(code, response->status);
    if (code && !response->problem[0])
        snprintf(response->problem, sizeof response->problem, "%s", curl.easy_strerror(code));
    return code != CURLE_OUT_OF_MEMORY && !response->headers.failed;
}

/* ---- Redirects ---- */

/* Appends "scheme host port ". False unless the URL is a sound http or https one. */
static bool origin_of(const char *url, buffer *origin) {
    static const CURLUPart parts[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
    CURLU *parsed = curl.url();
    bool sound = parsed && curl.url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    for (size_t i = 0; i < COUNT_OF(parts) && sound; i++) {
        char *part = NULL;
        sound = curl.url_get(parsed, parts[i], &part, CURLU_DEFAULT_PORT) == CURLUE_OK;
        if (sound) buffer_format(origin, "%s ", part);
        if (sound && parts[i] == CURLUPART_SCHEME) sound = strcmp(part, "http") == 0 || strcmp(part, "https") == 0;
        curl.free(part);
    }
    curl.url_cleanup(parsed);
    return sound;
}

static void refuse(http_response *response, const char *problem) {
    response->outcome = HTTP_REFUSED;
    snprintf(response->problem, sizeof response->problem, "%s", problem);
}

/* Asks for `url`, and leaves there the URL to ask for next, or nothing. False without memory. */
static bool take_step(CURL *easy, exchange *self, buffer *url, const buffer *home) {
    http_response *response = self->response;
    buffer_truncate(&response->headers, 0);
    *response = (http_response){.headers = response->headers};
    buffer origin = {0};
    bool sound = origin_of(buffer_text(url), &origin), has_memory = !origin.failed && !home->failed && !url->failed;
    const char *token = strcasecmp(buffer_text(&origin), buffer_text(home)) == 0 ? self->request->token : NULL;
    buffer_free(&origin);
    if (!sound) refuse(response, "the address, or one that it redirects to, is not an http or https URL");
    else if (has_memory) has_memory = exchange_once(easy, self, buffer_text(url), token);
    buffer_truncate(url, 0);
    if (!has_memory || response->outcome != HTTP_ANSWERED || !is_redirect(response->status)) return has_memory;
    char *next = NULL;
    if (!self->request->is_final || !self->request->is_final(response))
        curl.easy_getinfo(easy, CURLINFO_REDIRECT_URL, &next);
    if (next) buffer_append_text(url, next);
    return !url->failed;
}

void *http_perform(http_client *client, const http_request *request, http_response *response, const char *op) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_curl);
    if (curl.problem) return fail(WK_ERROR_IO, op, "downloading %s needs libcurl, but %s", request->url, curl.problem);
    if (!client->curl && !(client->curl = curl.easy_init())) return fail_out_of_memory();
    buffer url = {0}, home = {0};
    buffer_append_text(&url, request->url);
    origin_of(request->url, &home);
    exchange self = {request, response};
    bool has_memory = !url.failed;
    for (int step = 0; has_memory && url.length > 0 && step <= MOST_REDIRECTS; step++)
        has_memory = take_step(client->curl, &self, &url, &home);
    if (url.length > 0) refuse(response, "there are too many redirects");
    buffer_free(&url);
    buffer_free(&home);
    return has_memory ? NULL : fail_out_of_memory();
}

void http_client_close(http_client *client) {
    if (client->curl) curl.easy_cleanup(client->curl);
    client->curl = NULL;
}

#endif
