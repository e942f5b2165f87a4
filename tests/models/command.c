/* Running the wick command. */
#define _XOPEN_SOURCE 700
#include "models/command.h"
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

pid_t start(const char **arguments, const char *input, size_t length, int output) {
    const char *command = getenv("WICK_COMMAND");
    if (!command) fail_msg("WICK_COMMAND is not set");
    write_whole(scratch_path("in"), input, length);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, scratch_path("in"), O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, scratch_path("err"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    setenv("HF_HUB_CACHE", scratch_path("hub"), 1);
    setenv("HF_HUB_OFFLINE", "1", 1);
    pid_t child;
    assert_int_equal(posix_spawn(&child, command, &actions, NULL, (char **)arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(output);
    return child;
}

outcome finish(pid_t child, int output) {
    buffer out = {0};
    char bytes[4096];
    for (ssize_t count; output >= 0 && (count = read(output, bytes, sizeof bytes)) > 0;)
        buffer_append(&out, bytes, (size_t)count);
    if (output >= 0) close(output);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    wk_text *text = buffer_to_text(&out);
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), wk_text_data(text),
                     wk_text_data(read_whole(scratch_path("err"))), wk_text_length(text)};
}

pid_t start_piped(const char **arguments, const char *input, size_t length, int *output) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fcntl(*output = ends[0], F_SETFD, FD_CLOEXEC);
    return start(arguments, input, length, ends[1]);
}

outcome run(const char **arguments, const char *input, size_t length) {
    int output;
    pid_t child = start_piped(arguments, input, length, &output);
    return finish(child, output);
}

void assert_holds(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("\"%s\" is not in: %s", part, text);
}

void assert_complaint(outcome result, int status, const char *part) {
    assert_holds(result.err, part);
    assert_int_equal(result.status, status);
    assert_string_equal(result.out, "");
    assert_ptr_equal(strchr(result.err, '\n'), result.err + strlen(result.err) - 1);
}

wk_config *json_of(outcome result, int status) {
    if (result.status != status) fail_msg("the status is %d: %s", result.status, result.err);
    wk_config *json = wk_config_parse(result.out, result.out_length);
    assert_ok(json);
    return json;
}
