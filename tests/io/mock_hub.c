/* The mock hub: one thread, and one request for each connection. It allocates nothing, so injected faults miss it. */
#include "mock_hub.h"
#include "io/digest.h"
#include "support/support.h"
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

mock_state mock;

enum { HUB, STORE, STOP };

static struct pollfd waiting[3];
static int ports[2], stop_writer = -1;
static pthread_t thread;

typedef struct {
    int connection, server;
    char method[8], path[256], token[64];
    size_t from;
} request;

static void begin_answer(const request *self, const char *status) {
    dprintf(self->connection, "HTTP/1.1 %s\r\nConnection: close\r\n", status);
}

static void answer_empty(const request *self, const char *status) {
    begin_answer(self, status);
    dprintf(self->connection, "Content-Length: 0\r\n\r\n");
}

static bool is_large(const mock_file *file) { return strcmp(strrchr(file->name, '.'), ".safetensors") == 0; }

static const char *etag_of(const mock_file *file, char *text) {
    if (file->etag) return file->etag;
    digest sum = digest_begin(is_large(file) ? DIGEST_SHA256 : DIGEST_SHA1);
    if (!is_large(file)) digest_add(&sum, text, (size_t)sprintf(text, "blob %zu", strlen(file->content)) + 1);
    digest_add(&sum, file->content, strlen(file->content));
    digest_finish(&sum, text);
    return text;
}

static void send_content(const request *self, const mock_file *file, const char *headers) {
    size_t size = strlen(file->content), from = mock.ignores_range ? 0 : self->from, sent = size - from;
    begin_answer(self, from ? "206 Partial Content" : "200 OK");
    if (from) dprintf(self->connection, "Content-Range: bytes %zu-%zu/%zu\r\n", from, size - 1, size);
    dprintf(self->connection, "%sContent-Length: %zu\r\n\r\n", headers, sent);
    if (strcmp(self->method, "HEAD") == 0) return;
    if (self->server == STORE && sent > mock.cut_after && mock.cuts > 0) {
        mock.cuts--;
        sent = mock.cut_after;
    }
    dprintf(self->connection, "%.*s", (int)sent, file->content + from);
}

static const mock_file *file_named(const char *name) {
    for (const mock_file *file = mock.files; file->name; file++)
        if (strcmp(file->name, name) == 0) return file;
    return NULL;
}

static void answer_as_hub(const request *self) {
    char revision[64], name[128], commit[80] = "", text[512], etag[80];
    if (sscanf(self->path, "/org/model/resolve/%63[^/]/%127s", revision, name) != 2 ||
        (mock.token && strcmp(mock.token, self->token) != 0)) {
        answer_empty(self, "401 Unauthorized");
        return;
    }
    if (mock.commit) snprintf(commit, sizeof commit, "X-Repo-Commit: %s\r\n", mock.commit);
    const mock_file *file = file_named(name);
    if (strcmp(revision, "main") != 0 && strcmp(revision, "refs%2Fpr%2F1") != 0 && !strstr(commit, revision))
        snprintf(text, sizeof text, "404 Not Found\r\nX-Error-Code: RevisionNotFound");
    else if (!file && mock.is_mirror) snprintf(text, sizeof text, "404 Not Found");
    else if (!file) snprintf(text, sizeof text, "404 Not Found\r\n%sX-Error-Code: EntryNotFound", commit);
    else if (is_large(file) && !mock.is_mirror)
        snprintf(text, sizeof text,
                 "302 Found\r\n%sETag: \"pointer\"\r\nX-Linked-Etag: \"%s\"\r\nX-Linked-Size: %zu\r\n"
                 "Location: http://127.0.0.1:%d/%s",
                 commit, etag_of(file, etag), strlen(file->content), ports[STORE], name);
    else {
        snprintf(text, sizeof text, "%setag: W/\"%s\"\r\n", commit, etag_of(file, etag));
        send_content(self, file, text);
        return;
    }
    answer_empty(self, text);
}

static void serve(int server) {
    request self = {.connection = accept(waiting[server].fd, NULL, NULL), .server = server, .token = "-"};
    char text[4096] = "", line[512];
    for (ssize_t length = 0, got = 1; got > 0 && !strstr(text, "\r\n\r\n"); length += got)
        got = read(self.connection, text + length, sizeof text - 1 - (size_t)length);
    const char *token = strstr(text, "Authorization: Bearer "), *range = strstr(text, "Range: bytes=");
    sscanf(text, "%7s %255s", self.method, self.path);
    if (token) sscanf(token, "Authorization: Bearer %63s", self.token);
    if (range) self.from = strtoul(range + strlen("Range: bytes="), NULL, 10);
    snprintf(line, sizeof line, "%s %s %s %s %zu\n", server == HUB ? "hub" : "store", self.method, self.path,
             self.token, self.from);
    if (strlen(mock.log) + strlen(line) < sizeof mock.log) memcpy(mock.log + strlen(mock.log), line, strlen(line) + 1);
    if (mock.refusals[0] && strstr(line, mock.refused)) {
        const char *refusal = mock.refusals[0];
        memmove(mock.refusals, mock.refusals + 1, sizeof mock.refusals - sizeof *mock.refusals);
        answer_empty(&self, refusal);
    } else if (server == HUB) answer_as_hub(&self);
    else send_content(&self, file_named(self.path + 1), "");
    close(self.connection);
}

static void *run(void *unused) {
    while (poll(waiting, COUNT_OF(waiting), -1) > 0 && !waiting[STOP].revents)
        serve(waiting[HUB].revents ? HUB : STORE);
    return unused;
}

static int bound_socket(int *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int bound = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(bound, (struct sockaddr *)&address, size) || getsockname(bound, (struct sockaddr *)&address, &size))
        fail_msg("cannot bind to the loopback interface");
    *port = ntohs(address.sin_port);
    return bound;
}

static void point_at(int port) {
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "http://127.0.0.1:%d/", port);
    setenv("HF_ENDPOINT", endpoint, 1);
}

void mock_start(void) {
    mock_stop();
    mock = (mock_state){.commit = COMMIT_ONE, .refused = ""};
    signal(SIGPIPE, SIG_IGN);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    stop_writer = ends[1];
    for (int i = HUB; i <= STOP; i++)
        waiting[i] = (struct pollfd){i == STOP ? ends[0] : bound_socket(&ports[i]), POLLIN};
    assert_true(listen(waiting[HUB].fd, 16) == 0 && listen(waiting[STORE].fd, 16) == 0);
    assert_int_equal(pthread_create(&thread, NULL, run, NULL), 0);
    point_at(ports[HUB]);
    setenv("no_proxy", "127.0.0.1", 1);
}

/* The endpoint becomes a port that is held but not listened on, so that no other program can come to own it. */
void mock_stop(void) {
    static int deaf_port;
    if (!deaf_port) bound_socket(&deaf_port);
    point_at(deaf_port);
    if (stop_writer < 0) return;
    close(stop_writer);
    stop_writer = -1;
    pthread_join(thread, NULL);
    for (int i = HUB; i <= STOP; i++) close(waiting[i].fd);
}

int mock_count(const char *text) {
    int count = 0;
    for (const char *at = mock.log; (at = strstr(at, text)); at++) count++;
    return count;
}
