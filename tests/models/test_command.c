/* The wick command, run as a user would run it: on pipes, files and a terminal. */
#define _XOPEN_SOURCE 700
#include "models/command.h"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static wk_tensor *ids_in(const wk_config *json, const char *key) {
    int64_t ids[1024];
    return wk_from_data(ids, WK_DIMS((int64_t)wk_config_ints(json, key, ids, COUNT_OF(ids))), WK_I64, NULL);
}

static bool has_control(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if ((byte < 0x20 && !(byte && strchr("\n\r\t", byte))) || byte == 0x7F) return true;
        if (byte == 0xC2 && (unsigned char)text[i + 1] < 0xA0) return true;
    }
    return false;
}

TEST(run_gives_the_output_of_transformers) {
    const char *llama = tiny_folder("llama");
    wk_config *json =
        json_of(WICK("run", llama, "--prompt", TINY_PROMPT, "--system=be brief", "--max-tokens=24", "--json"), 0);
    assert_close(ids_in(json, "prompt_ids"), expected("llama", "chat_prompt_ids"), 0);
    assert_close(ids_in(json, "output_ids"), expected("llama", "chat_greedy_ids"), 0);
    assert_string_equal(wk_config_string(json, "finish_reason"), "max_tokens");
    assert_true(wk_config_float(json, "prefill_tokens_per_second") > 0);
    assert_true(wk_config_float(json, "decode_tokens_per_second") > 0);

    json = json_of(WICK("run", "--raw", "--prompt", TINY_PROMPT, "--max-tokens", "24", "--repetition-penalty", "1.7",
                        "--dtype", "f64", "--threads", "2", "--device", "cpu", "--json", "--", llama),
                   0);
    assert_close(ids_in(json, "output_ids"), expected("llama", "penalized_ids"), 0);

    /* It has no chat template, so it runs raw. */
    outcome plain = WICK("run", tiny_folder("gpt2"), "--prompt", TINY_PROMPT, "--max-tokens", "24");
    assert_int_equal(plain.status, 0);
    assert_close(wk_from_data(plain.out, WK_DIMS((int64_t)plain.out_length - 1), WK_U8, NULL),
                 expected("gpt2", "greedy_text"), 0);
    assert_holds(plain.err, "decode: 23 tokens");
}

static wk_config *sampled(const char *option, const char *value) {
    return json_of(WICK("run", tiny_folder("llama"), "--raw", "--prompt", TINY_PROMPT, "--max-tokens", "24",
                        "--temperature", "3", "--json", option, value),
                   0);
}

TEST(sampling_options_take_effect) {
    wk_config *first = sampled("--top-k", "0"), *second = sampled("--top-k", "0");
    assert_string_not_equal(wk_text_data(wk_config_to_text(first, "output_ids")),
                            wk_text_data(wk_config_to_text(second, "output_ids")));
    assert_close(ids_in(sampled("--seed", wk_text_data(wk_config_to_text(first, "seed"))), "output_ids"),
                 ids_in(first, "output_ids"), 0);
    assert_close(ids_in(sampled("--top-k", "1"), "output_ids"), expected("llama", "greedy_ids"), 0);
    assert_close(ids_in(sampled("--top-p", "0"), "output_ids"), expected("llama", "greedy_ids"), 0);
}

#define PIPED(bytes) run(ARGUMENTS("run", tiny_folder("gpt2"), "--max-tokens", "1", "--json"), bytes, sizeof(bytes) - 1)

TEST(standard_input_is_read_as_people_save_it) {
    const char clean[] = "a\n\xC3\xA9\xF0\x9F\x90\x88";
    wk_tensor *ids = wk_tokenizer_encode(wk_tokenizer_open(tiny_folder("gpt2")), clean, sizeof clean - 1, NULL);
    const outcome same[] = {
        PIPED(clean),
        PIPED("\xEF\xBB\xBF\x61\r\n\xC3\xA9\xF0\x9F\x90\x88\r\n"),
        PIPED("a\r\xC3\xA9\xF0\x9F\x90\x88\n\n"),
        PIPED("\xFF\xFE\x61\0\r\0\n\0\xE9\0\x3D\xD8\x08\xDC"),
        PIPED("\xFE\xFF\0a\0\n\0\xE9\xD8\x3D\xDC\x08\0\n"),
        PIPED("\xFF\xFE\0\0a\0\0\0\n\0\0\0\xE9\0\0\0\x08\xF4\x01\0"),
    };
    for (size_t i = 0; i < COUNT_OF(same); i++) assert_close(ids_in(json_of(same[i], 0), "prompt_ids"), ids, 0);
    assert_complaint(PIPED("caf\xE9 au lait"), 1, "not valid UTF-8 at byte 3");
    assert_complaint(PIPED("a\0b\0"), 1, "UTF-16 without a byte-order mark");
    assert_complaint(PIPED("\xFF\xFE\x3D\xD8\x61\0"), 1, "not valid UTF-16");
    assert_complaint(PIPED("\xEF\xBB\xBF\n"), 2, "no prompt");
}

TEST(bad_input_gets_one_message_and_status_1) {
    const char *cut = tiny_copy("llama", NULL), *bare = tiny_copy("llama", NULL), *mute = tiny_copy("llama", NULL);
    assert_int_equal(truncate(formatted("%s/model.safetensors", cut), 20000), 0);
    assert_int_equal(remove(formatted("%s/model.safetensors", bare)), 0);
    assert_int_equal(remove(formatted("%s/tokenizer.json", mute)), 0);
    const struct {
        const char *model, *named;
    } cases[] = {{scratch_path("absent"), "absent"},
                 {"nobody/not-cached", "nobody/not-cached"},
                 {cut, "model.safetensors"},
                 {bare, "model.safetensors"},
                 {tiny_copy("llama", "\"model_type\": \"mamba\""), "mamba"},
                 {tiny_copy("llama", "\"rope_scaling\": {\"type\": \"longrope\"}"), "longrope"},
                 {tiny_copy("llama", "oops"), "config.json"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_complaint(WICK("run", cases[i].model, "--prompt", "a", "--json"), 1, cases[i].named);
        assert_complaint(WICK("bench", cases[i].model), 1, cases[i].named);
        assert_complaint(WICK("check", cases[i].model), 1, cases[i].named);
        if (i < 4) assert_complaint(WICK("inspect", cases[i].model), 1, cases[i].named);
    }
    const char *gpt2 = tiny_folder("gpt2");
    assert_complaint(WICK("run", mute, "--prompt", "a"), 1, "tokenizer.json");
    assert_complaint(WICK("run", gpt2, "--prompt", formatted("%065d", 0)), 1,
                     "65 tokens, more than the model's context of 64");
    assert_complaint(WICK("run", gpt2, "--prompt", ""), 1, "empty");
    assert_complaint(WICK("run", gpt2, "--prompt", "\xFF"), 1, "UTF-8");
    assert_complaint(WICK("run", gpt2, "--prompt", "a", "--system", "b"), 1, "chat template");
    assert_complaint(WICK("run", gpt2, "--prompt", "a", "--device", "tpu"), 1, "cpu");
    assert_complaint(WICK("run", gpt2, "--prompt", "a", "--device", "meta"), 1, "wick check");
    assert_complaint(WICK("bench", gpt2, "--prompt-tokens", "65"), 1, "context of 64");
}

TEST(wrong_usage_gets_status_2) {
    assert_complaint(WICK("run"), 2, "MODEL is missing");
    assert_complaint(WICK("run", "a", "b"), 2, "unexpected argument \"b\"");
    assert_complaint(WICK("run", "a", "--promt=x"), 2, "unknown option --promt;");
    assert_complaint(WICK("run", "a", "--prompt"), 2, "needs a value");
    assert_complaint(WICK("run", "a", "--raw=1"), 2, "takes no value");
    assert_complaint(WICK("run", "a", "--raw", "--system", "b"), 2, "--raw");
    assert_complaint(WICK("run", "a", "--max-tokens", "1.5"), 2, "whole number");
    assert_complaint(WICK("run", "a", "--max-tokens", "-1"), 2, "--max-tokens");
    assert_complaint(WICK("run", "a", "--seed", "99999999999999999999"), 2, "--seed");
    assert_complaint(WICK("run", "a", "--temperature", "nan"), 2, "--temperature");
    assert_complaint(WICK("run", "a", "--top-p", ""), 2, "--top-p");
    assert_complaint(WICK("run", "a", "--dtype", "i8"), 2, "bf16");
    assert_complaint(WICK("bench", "a", "--runs", "0"), 2, "--runs");
    assert_complaint(WICK("devices", "a"), 2, "unexpected");
    assert_int_equal(WICK("fly").status, 2);
    assert_int_equal(WICK(NULL).status, 2);
}

TEST(there_is_help_and_a_version) {
    const char *const verbs[] = {"run", "bench", "inspect", "check", "devices"};
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        outcome help = WICK(verbs[i], "--help");
        assert_int_equal(help.status, 0);
        assert_holds(help.out, formatted("usage: wick %s ", verbs[i]));
        assert_holds(help.out, "--json");
        assert_holds(WICK("--help").out, verbs[i]);
    }
    assert_holds(WICK("help", "run").out, "--top-p");
    assert_string_equal(WICK("--version").out, "wick " WK_VERSION "\n");
    assert_string_equal(wk_config_string(json_of(WICK("--version", "--json"), 0), "version"), WK_VERSION);
}

TEST(bench_devices_and_inspect_report) {
    wk_config *json = json_of(WICK("bench", tiny_folder("gpt2"), "--new-tokens", "5", "--runs", "2", "--json"), 0);
    assert_int_equal(wk_config_int(json, "prompt_tokens"), 64);
    assert_int_equal(wk_config_count(json, "decode_runs"), 2);
    assert_true(wk_config_float(json, "prefill_tokens_per_second") > 0);
    assert_true(wk_config_float(json, "decode_tokens_per_second") > 0);
    assert_holds(WICK("bench", tiny_folder("gpt2"), "--prompt-tokens", "0", "--runs", "1").out, "decode     64 tokens");

    json = json_of(WICK("devices", "--json"), 0);
    assert_string_equal(wk_config_string(wk_config_at(json, "devices", 0), "name"), "cpu");
    assert_holds(WICK("devices").out, "meta");

    /* 288 * 24 + 24 + 2 * (2 * 24 + 2 * 24 * 24 + 2 * 12 * 24 + 3 * 24 * 40) */
    json = json_of(WICK("inspect", formatted("%s/model.safetensors", tiny_folder("llama")), "--json"), 0);
    assert_int_equal(wk_config_int(json, "parameters"), 16248);
    assert_int_equal(wk_config_int(json, "bytes"), 2 * 16248);
    wk_config *first = wk_config_at(json, "tensors", 0);
    assert_string_equal(wk_config_string(first, "name"), "model.embed_tokens.weight");
    assert_string_equal(wk_config_string(first, "dtype"), "bf16");
    assert_values(ids_in(first, "shape"), 288, 24);
    outcome table = WICK("inspect", tiny_folder("llama"));
    assert_holds(table.out, "  bf16  [288, 24]   13.8 kB\n");
    assert_holds(table.out, "20 tensors, 16248 parameters, 32.5 kB\n");
}

static int64_t checked_weight_bytes(outcome ran) {
    wk_config *memory = wk_config_sub(json_of(ran, 0), "memory");
    return wk_config_int(memory, "weights_bytes") + wk_config_int(memory, "converted_bytes");
}

TEST(check_counts_quantized_weights_and_adapters) {
    const char *llama3 = FIXTURES "/decoders/llama3", *llama = tiny_folder("llama");
    const char *adapter = FIXTURES "/adapters/llama", *unfit = FIXTURES "/adapters/gpt2";
    const int64_t embedding = 40 * 32, layers = 2 * (5 * 32 * 32 + 2 * 16 * 32), norm_bytes = 2 * 5 * 32;
    assert_int_equal(checked_weight_bytes(WICK("check", llama3, "--quantize", "q4_0", "--json")),
                     embedding / 32 * 34 + layers / 32 * 18 + norm_bytes);
    assert_true(checked_weight_bytes(WICK("check", llama, "--adapter", adapter, "--json")) >
                checked_weight_bytes(WICK("check", llama, "--json")));
    assert_complaint(WICK("check", llama, "--adapter", unfit), 1, "c_attn");
}

TEST(check_passes_over_a_buffer_that_follows_from_the_settings) {
    const char *folder = tiny_copy("llama", NULL);
    edit_weights(folder,
                 (weight_edit){.added = "model.rotary_emb.inv_freq", .tensor = wk_ones(WK_DIMS(6), WK_F32, NULL)});
    assert_int_equal(wk_config_count(json_of(WICK("check", folder, "--json"), 0), "unused"), 0);
}

TEST(check_reports_every_problem_and_the_memory) {
    wk_config *json = json_of(WICK("check", tiny_folder("llama"), "--tokens", "128", "--json"), 0);
    wk_config *memory = wk_config_sub(json, "memory");
    assert_true(wk_config_bool(json, "ok"));
    assert_int_equal(wk_config_count(json, "unused"), 0);
    assert_int_equal(wk_config_int(memory, "weights_bytes"), 2 * 16248);
    int64_t cached = (int64_t)sizeof(float) * 128 * 2 * 2 * 12; /* keys and values of two layers */
    assert_in_range(wk_config_int(memory, "cache_bytes"), cached, cached * 3 / 2);
    assert_int_equal(wk_config_int(memory, "converted_bytes"), 0);
    assert_true(wk_config_int(memory, "working_bytes") >= (int64_t)sizeof(float) * 128 * 40);

    memory = wk_config_sub(json_of(WICK("check", tiny_folder("llama"), "--dtype", "f64", "--json"), 0), "memory");
    assert_int_equal(wk_config_int(memory, "converted_bytes"), 8 * 16248);

    const char *folder = tiny_copy("llama", NULL);
    wk_tensor *odd = wk_ones(WK_DIMS(5), WK_F32, NULL);
    edit_weights(folder, (weight_edit){.added = "stray", .tensor = odd});
    assert_holds(WICK("check", folder).out, "unused      stray: the file has f32[5]\n");
    assert_int_equal(WICK("check", folder).status, 0);
    edit_weights(folder, (weight_edit){.dropped = "k_proj", .added = "model.norm.weight", .tensor = odd});
    json = json_of(WICK("check", folder, "--json"), 1);
    assert_false(wk_config_bool(json, "ok"));
    assert_int_equal(wk_config_count(json, "missing"), 2);
    assert_values(ids_in(wk_config_at(json, "misshapen", 0), "expected_shape"), 24);
    outcome text = WICK("check", folder);
    assert_holds(text.out, "missing     model.layers.1.self_attn.k_proj.weight: the model asks for [12, 24]\n");
    assert_holds(text.out, "misshapen   model.norm.weight: the file has f32[5], the model asks for [24]\n");
    assert_holds(text.err, "3 missing, misshapen");
}

/* A model that never stops by itself. */
static const char *endless_model(void) {
    const char *folder = tiny_copy("llama", "\"eos_token_id\": null, \"max_position_embeddings\": 10000000");
    put_file(folder, "generation_config.json", "{\"do_sample\": true, \"temperature\": 100}");
    return folder;
}

TEST(control_characters_reach_no_terminal_and_break_no_json) {
    const char *model = endless_model();
    const char **arguments = ARGUMENTS("run", model, "--prompt", "a", "--seed", "1", "--max-tokens", "400");
    outcome piped = run(arguments, "", 0);
    assert_true(has_control(piped.out, piped.out_length));

    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    outcome shown = finish(start(arguments, "", 0, open(ptsname(terminal), O_WRONLY | O_NOCTTY)), terminal);
    assert_holds(shown.out, "\\x0");
    assert_false(has_control(shown.out, shown.out_length));

    outcome json = WICK("run", model, "--prompt", "a", "--seed", "1", "--max-tokens", "400", "--json");
    assert_int_equal(wk_config_count(json_of(json, 0), "output_ids"), 400);
    assert_false(has_control(json.out, json.out_length));

    const char *name = "\"a\\\x1b[2J\xC2\x9B\n";
    edit_weights(model, (weight_edit){.added = name, .tensor = wk_ones(WK_DIMS(1), WK_F32, NULL)});
    const char *escaped = "\"a\\\\x1b[2J\\x9b\\x0a";
    assert_holds(WICK("inspect", model).out, escaped);
    assert_holds(WICK("check", model).out, escaped);
    assert_holds(WICK("run", model, "--prompt", "a", "--max-tokens", "1").err, escaped);
    wk_config *unused = wk_config_at(json_of(WICK("check", model, "--json"), 0), "unused", 0);
    assert_string_equal(wk_config_string(unused, "name"), name);
}

TEST(ctrl_c_and_a_closed_pipe_stop_it) {
    const char **arguments = ARGUMENTS("run", endless_model(), "--prompt", "a", "--max-tokens", "9000000");
    int output;
    char byte;
    pid_t child = start_piped(arguments, "", 0, &output);
    assert_int_equal(read(output, &byte, 1), 1);
    kill(child, SIGINT);
    outcome interrupted = finish(child, output);
    assert_int_equal(interrupted.status, 130);
    assert_int_equal(interrupted.out[interrupted.out_length - 1], '\n');
    assert_holds(interrupted.err, "interrupted");

    child = start_piped(arguments, "", 0, &output);
    assert_int_equal(read(output, &byte, 1), 1);
    close(output);
    outcome abandoned = finish(child, -1);
    assert_int_equal(abandoned.status, 0);
    assert_string_equal(abandoned.err, "");

    assert_complaint(finish(start(arguments, "", 0, open("/dev/null", O_RDONLY)), -1), 1, "cannot write");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(run_gives_the_output_of_transformers),
        CASE(sampling_options_take_effect),
        CASE(standard_input_is_read_as_people_save_it),
        CASE(bad_input_gets_one_message_and_status_1),
        CASE(wrong_usage_gets_status_2),
        CASE(there_is_help_and_a_version),
        CASE(bench_devices_and_inspect_report),
        CASE(check_counts_quantized_weights_and_adapters),
        CASE(check_passes_over_a_buffer_that_follows_from_the_settings),
        CASE(check_reports_every_problem_and_the_memory),
        CASE(control_characters_reach_no_terminal_and_break_no_json),
        CASE(ctrl_c_and_a_closed_pipe_stop_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
