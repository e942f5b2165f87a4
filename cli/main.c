/* The wick command: finds the verb and runs it. */
#include "arguments.h"
#include "json.h"
#include "output.h"
#include "verbs.h"
#include <signal.h>
#include <string.h>

static const struct {
    const char *name, *summary;
    int (*run)(int count, char **arguments);
} verbs[] = {
    {"run", "generate text with a language model", verb_run},
    {"chat", "hold a conversation with a chat model", verb_chat},
    {"embed", "turn texts into vectors", verb_embed},
    {"classify", "label texts or images", verb_classify},
    {"finetune", "train a language model, or adapters for it, on a file", verb_finetune},
    {"eval", "measure a language model's loss and perplexity on a file", verb_eval},
    {"bench", "measure how fast a language model runs", verb_bench},
    {"convert", "write a model or a file of tensors as GGUF, safetensors or NumPy arrays", verb_convert},
    {"inspect", "list the tensors in a weights file", verb_inspect},
    {"check", "check a model's weights and the memory it needs, without reading the data", verb_check},
    {"devices", "list the devices", verb_devices},
};

static void print_help(FILE *stream) {
    fputs("usage: wick VERB [OPTIONS]\n\nVerbs:\n", stream);
    for (size_t i = 0; i < COUNT_OF(verbs); i++) fprintf(stream, "  %-9s %s\n", verbs[i].name, verbs[i].summary);
    fputs("\n`wick VERB --help` describes a verb, and `wick --version` gives the version.\n", stream);
}

static int print_version(int count, char **arguments) {
    bool json = false;
    const option options[] = {JSON_OPTION(&json)};
    const syntax version = {"--version", NULL, "Prints wick's version.", options, COUNT_OF(options)};
    int status;
    if (!parse_arguments(&version, count, arguments, NULL, &status)) return status;
    if (json) {
        json_begin_object(NULL);
        json_string("version", wk_version());
        json_end_object();
    } else {
        printf("wick %s\n", wk_version());
    }
    return STATUS_OK;
}

static int dispatch(const char *verb, int count, char **arguments) {
    if (strcmp(verb, "--version") == 0) return print_version(count, arguments);
    if (is_help(verb) || strcmp(verb, "help") == 0) {
        if (count == 0 || is_help(arguments[0])) {
            print_help(stdout);
            return STATUS_OK;
        }
        static char help[] = "--help", *only_help[] = {help};
        verb = arguments[0];
        arguments = only_help;
        count = 1;
    }
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strcmp(verb, verbs[i].name) == 0) return verbs[i].run(count, arguments);
    complain("unknown verb \"%s\"", verb);
    print_help(stderr);
    return STATUS_USAGE;
}

static void log_warning(const char *message, void *user) {
    (void)user;
    complain("warning: %s", message);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    signal(SIGPIPE, SIG_IGN); /* flush_output tells a closed pipe from a full disk */
    wk_set_log_function(log_warning, NULL);
    wk_scope scope = wk_scope_begin();
    int status = dispatch(argv[1], argc - 2, argv + 2);
    wk_scope_end(scope);
    return finish_output(status);
}
