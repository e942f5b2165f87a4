/* HTTP requests through libcurl, which is loaded on first use. */
#pragma once
#include "base/failure.h"

/* Keeps connections open between requests. Start from {0}. */
typedef struct {
    void *curl;
} http_client;

typedef enum {
    HTTP_ANSWERED,    /* with any status */
    HTTP_UNREACHABLE, /* no address, no connection or no answer in time */
    HTTP_BROKEN,      /* the connection broke or stalled on the way */
    HTTP_REFUSED,     /* a certificate, an address or a redirect that trying again would not mend */
    HTTP_STOPPED,     /* by a callback */
} http_outcome;

/* Start from {0}; it can be used again. Free it with http_response_free. */
typedef struct {
    http_outcome outcome;
    long status;
    char problem[256]; /* unless it was answered */
    buffer headers;    /* name, NUL, value, NUL, ... */
} http_response;

typedef struct {
    const char *url;
    const char *token; /* or NULL; it follows a redirect only within the first URL's scheme, host and port */
    uint64_t from;     /* the first byte to ask for */
    long connect_seconds, stall_seconds;

    /* Takes the body of a 2xx answer. NULL makes it a HEAD request. False stops. */
    bool (*receive)(void *context, const http_response *response, const char *bytes, size_t length);
    void *context;

    bool (*is_final)(const http_response *response); /* whether a redirect is the answer; may be NULL */
    bool (*tick)(void *context);                     /* called about once a second or more; false stops */
    void *tick_context;
} http_request;

/* Gives a failure of `op` only for lack of memory or of libcurl. All else is in the response. */
void *http_perform(http_client *client, const http_request *request, http_response *response, const char *op);

/* The value of a header, with any control character as a space; or NULL. */
const char *http_header(const http_response *response, const char *name);

void http_response_free(http_response *response);
void http_client_close(http_client *client);

/* Appends text with all but unreserved characters, and with `keep_slashes` those, percent-encoded. */
void http_encode(buffer *url, const char *text, bool keep_slashes);
