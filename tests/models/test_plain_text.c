/* Text from a user, a model or a file stays text: in messages, on a terminal, in JSON and in the plot. */
#define _XOPEN_SOURCE 700
#include "base/log.h"
#include "base/utf8.h"
#include "models/command.h"
#include "models/tiny_encoders.h"
#include <fcntl.h>
#include <stdlib.h>

/* An escape sequence, a return, DEL, the one-character CSI, and what would end a string or begin a tag. */
#define NASTY "\x1b[2J\r\x7f\xc2\x9b\"\\<b>"
#define NASTY_IN_JSON "\\u001b[2J\\r\\u007f\\u009b\\\"\\\\<b>"
#define NASTY_SHOWN "\\x1b[2J\\x0d\\x7f\\x9b\"\\<b>"

static void assert_printable_lines(const char *text) {
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        if (!text_is_printable(formatted("%.*s", (int)length, text))) fail_msg("a line is not printable");
    }
}

TEST(messages_and_warnings_are_printable) {
    wk_set_error_path("a\tb");
    void *failure = wk_fail(WK_ERROR_IO, "mine\n", NASTY "\xff\xc2 \xc3\xa9");
    assert_string_equal(wk_error_message(failure), "mine\\x0a: " NASTY_SHOWN "\\xff\\xc2 \xc3\xa9 [in a\\x09b]");
    assert_string_equal(wk_error_reason(failure), NASTY_SHOWN "\\xff\\xc2 \xc3\xa9");
    assert_refused(wk_model_load(tiny_copy("llama", "\"model_type\": \"" NASTY_IN_JSON "\""), WK_AUTO, NULL),
                   WK_ERROR_FORMAT, "\\x7f\\x9b");
    const char *folder = tiny_copy("llama", NULL), *warnings = gather_warnings();
    edit_weights(folder, (weight_edit){.added = NASTY, .tensor = wk_ones(WK_DIMS(1), WK_F32, NULL)});
    assert_ok(wk_model_load(folder, WK_AUTO, NULL));
    assert_holds(warnings, "such as " NASTY_SHOWN "\n");
}

/* The text is shown escaped, and with --json it comes back whole from `path`, a list of keys and "0"s. */
static void check_verb(const char *const *words, const char *const *path) {
    const char *arguments[12] = {"wick"};
    size_t count = 1;
    while (*words) arguments[count++] = *words++;
    outcome plain = run(arguments, "", 0);
    assert_printable_lines(plain.out);
    assert_printable_lines(plain.err);
    assert_holds(plain.out, "\\x7f\\x9b");
    arguments[count] = "--json";
    outcome json = run(arguments, "", 0);
    assert_printable_lines(json.out);
    wk_config *found = json_of(json, 0);
    for (; *path; path++) found = **path == '0' ? wk_config_at(found, NULL, 0) : wk_config_sub(found, *path);
    assert_holds(wk_config_string(found, NULL), NASTY);
}

#define LIST(...) ((const char *[]){__VA_ARGS__, NULL})

TEST(names_labels_and_metadata_reach_no_terminal_raw) {
    const char *folder = tiny_copy("llama", NULL);
    edit_weights(folder, (weight_edit){.added = NASTY, .tensor = wk_ones(WK_DIMS(1), WK_F32, NULL)});
    check_verb(LIST("check", folder), LIST("unused", "0", "name"));

    static const char header[] = "{\"__metadata__\": {\"note\": \"NaN " NASTY_IN_JSON "\"}, \"" NASTY_IN_JSON
                                 "\": {\"dtype\": \"U8\", \"shape\": [0], \"data_offsets\": [0, 0]}}";
    char bytes[8 + sizeof header] = {(char)(sizeof header - 1)};
    memcpy(bytes + 8, header, sizeof header);
    const char *file = scratch_path("a.safetensors");
    write_whole(file, bytes, sizeof bytes - 1);
    check_verb(LIST("inspect", file), LIST("tensors", "0", "name"));
    check_verb(LIST("inspect", file, "--metadata"), LIST("note"));
    assert_holds(WICK("inspect", file, "--metadata", "--json").out, "\"NaN ");
    check_verb(LIST("convert", file, "--out", scratch_path(NASTY ".npz")), LIST("path"));

    folder = tiny_copy(DISTILBERT, "\"id2label\": {\"0\": \"" NASTY_IN_JSON "\", \"1\": \"" NASTY_IN_JSON
                                   "\", \"2\": \"" NASTY_IN_JSON "\"}");
    check_verb(LIST("classify", folder, "--text", "cat"), LIST("results", "0", "labels", "0", "label"));
    check_verb(LIST("classify", tiny_folder(DISTILBERT), "--text", NASTY), LIST("results", "0", "input"));
}

TEST(metadata_that_is_not_finite_is_null) {
    static const char gguf[] = "GGUF\3\0\0\0"
                               "\0\0\0\0\0\0\0\0"
                               "\1\0\0\0\0\0\0\0"
                               "\1\0\0\0\0\0\0\0x"
                               "\6\0\0\0\0\0\x80\xff"; /* no tensors, and the f32 key x = -infinity */
    write_whole(scratch_path("a.gguf"), gguf, sizeof gguf - 1);
    assert_string_equal(WICK("inspect", scratch_path("a.gguf"), "--metadata", "--json").out, "{\"x\":null}\n");
}

/* At a high temperature the tiny model writes any byte. */
TEST(a_models_output_reaches_a_terminal_escaped) {
    const char **arguments = ARGUMENTS("run", tiny_folder("llama"), "--prompt", "a", "--temperature", "1000", "--seed",
                                       "1", "--max-tokens", "100");
    assert_true(strpbrk(run(arguments, "", 0).out, "\1\2\3\4\5\6\a\b\v\f\x0e\x0f\x10\x11\x12\x13\x1b") != NULL);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    outcome shown = finish(start(arguments, "", 0, open(ptsname(terminal), O_WRONLY | O_NOCTTY)), terminal);
    assert_int_equal(shown.status, 0);
    assert_holds(shown.out, "\\x");
    for (const char *at = shown.out; at < shown.out + shown.out_length; at++)
        assert_true((unsigned char)*at >= ' ' || *at == '\t' || *at == '\n' || (*at == '\r' && at[1] == '\n'));
}

static wk_tensor *parameter;

static wk_tensor *loss_with_metric(const wk_list *batch, wk_metrics *metrics, void *name) {
    wk_metrics_add(metrics, name, wk_int(1));
    return wk_mul(wk_list_get(batch, 0), parameter);
}

static wk_config *fit_with_metric(const char *name) {
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    parameter = wk_weights_get(weights, "w", WK_DIMS(1));
    wk_optimizer *optimizer = wk_sgd(WK_LIST(parameter), NULL);
    wk_dataset *data = wk_dataset_from_tensors(WK_LIST(wk_ones(WK_DIMS(2), WK_F32, NULL)));
    wk_fit_options options = WK_FIT_DEFAULTS;
    options.validation = wk_loader_new(data, NULL);
    options.monitor = options.description = name;
    options.log_path = scratch_path("log");
    options.plot_path = scratch_path("plot");
    options.display = WK_DISPLAY_NONE;
    return wk_fit(weights, optimizer, wk_loader_new(data, NULL), loss_with_metric, (void *)name, &options);
}

TEST(a_metrics_name_is_data_in_the_log_and_stays_out_of_the_plot) {
    const char *name = "\"}</text><script>&";
    assert_ok(fit_with_metric(name));
    const char *log = wk_text_data(read_whole(scratch_path("log")));
    assert_int_equal(wk_config_int(wk_config_parse(log, strcspn(log, "\n")), name), 1);
    const char *plot = wk_text_data(read_whole(scratch_path("plot")));
    assert_true(strstr(plot, "</svg>") && !strstr(plot, "script"));
    assert_refused(fit_with_metric(NASTY), WK_ERROR_ARGUMENT, "printable", NASTY_SHOWN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(messages_and_warnings_are_printable),
        CASE(names_labels_and_metadata_reach_no_terminal_raw),
        CASE(metadata_that_is_not_finite_is_null),
        CASE(a_models_output_reaches_a_terminal_escaped),
        CASE(a_metrics_name_is_data_in_the_log_and_stays_out_of_the_plot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
