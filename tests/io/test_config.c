/* wk_config: typed getters, and the one check at the end. */
#include "files.h"

/* A ' stands for a ". */
static wk_config *config_of(const char *text) {
    char json[512];
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++) json[i] = text[i] == '\'' ? '"' : text[i];
    return wk_config_parse(json, length);
}

TEST(settings_are_read_by_type) {
    wk_config *config = config_of("{'n': 576, 'whole': 1e5, 'eps': 1e-05, 'tie': true, 'act': 'silu', 'none': null}");
    assert_int_equal(wk_config_int(config, "n"), 576);
    assert_int_equal(wk_config_int_or(config, "whole", 1), 100000);
    assert_true(wk_config_float(config, "eps") == 1e-5 && wk_config_float_or(config, "n", 1) == 576);
    assert_true(wk_config_bool_or(config, "tie", false));
    assert_string_equal(wk_config_string(config, "act"), "silu");
    assert_int_equal(wk_config_kind_of(config, "act"), WK_CONFIG_STRING);
    assert_string_equal(wk_config_key_at(config, NULL, 2), "eps");
    assert_null(wk_config_key_at(config, NULL, 6));
    const char *absent[] = {"none", "other"};
    for (size_t i = 0; i < COUNT_OF(absent); i++) {
        assert_false(wk_config_has(config, absent[i]));
        assert_int_equal(wk_config_kind_of(config, absent[i]), WK_CONFIG_ABSENT);
        assert_int_equal(wk_config_int_or(config, absent[i], 3), 3);
        assert_true(wk_config_float_or(config, absent[i], 0.5) == 0.5 && wk_config_bool_or(config, absent[i], true));
        assert_null(wk_config_string_or(config, absent[i], NULL));
        assert_int_equal(wk_config_int_or(wk_config_sub(config, absent[i]), "inner", 4), 4);
        assert_int_equal(wk_config_count(config, absent[i]), 0);
    }
    assert_ok(wk_config_check(config));
}

TEST(both_spellings_of_infinity_are_numbers) {
    wk_config *config =
        config_of("{'old': [0.0, Infinity], 'new': [{'__float__': '-Infinity'}, {'__float__': 'NaN'}]}");
    assert_true(wk_config_float(wk_config_at(config, "old", 1), NULL) == INFINITY);
    assert_true(wk_config_float(wk_config_at(config, "new", 0), NULL) == -INFINITY);
    assert_true(isnan(wk_config_float(wk_config_at(config, "new", 1), NULL)));
    assert_int_equal(wk_config_kind_of(wk_config_at(config, "new", 0), NULL), WK_CONFIG_NUMBER);
    assert_ok(wk_config_check(config));
}

#define assert_noted(config, call, ...)                                                                                \
    ((void)(call), assert_refused(wk_config_check(config), WK_ERROR_FORMAT, __VA_ARGS__))

TEST(a_wrong_type_is_never_a_fall_back) {
    wk_config *c = config_of("{'s': '576', 'f': 4.5, 'one': 1, 'big': 1000000000000000019884624838656, 'nul': "
                             "'a\\u0000b', 'list': [1, 'x'], 'rope': {'factor': true}, 'none': null}");
    assert_int_equal(wk_config_int_or(c, "s", 9), 0);
    assert_refused(wk_config_check(c), WK_ERROR_FORMAT, "s is \"576\", but it must be an integer");
    assert_noted(c, wk_config_int_or(c, "f", 9), "f is 4.5");
    assert_noted(c, wk_config_int_or(c, "big", 9), "64 bits");
    assert_noted(c, wk_config_float_or(c, "s", 9), "a number");
    assert_noted(c, wk_config_bool_or(c, "one", true), "true or false");
    assert_noted(c, wk_config_string_or(c, "one", ""), "a string");
    assert_noted(c, wk_config_string(c, "nul"), "no NUL");
    assert_noted(c, wk_config_int(c, "absent"), "absent is missing");
    assert_noted(c, wk_config_int(c, "none"), "none is null");
    assert_noted(c, wk_config_count(c, "s"), "a list or an object");
    assert_noted(c, wk_config_at(c, "rope", 0), "rope is {\"factor\":true}, but it must be a list");
    assert_noted(c, wk_config_float_or(wk_config_sub(c, "rope"), "factor", 1), "rope.factor is true");
    assert_noted(c, wk_config_float_or(wk_config_sub(c, "s"), "factor", 1), "s is \"576\", but it must be an object");
    assert_noted(c, wk_config_int(wk_config_sub(c, "absent"), "n"), "absent.n is missing");
    assert_noted(c, wk_config_int(wk_config_at(c, "list", 1), NULL), "list[1] is \"x\"");
    assert_noted(c, wk_config_refuse(c, "one", "it must be even"), "one is 1, but it must be even");
    wk_config *list = config_of("[1]");
    assert_noted(list, wk_config_int_or(list, "n", 1), "the whole is [1]");
}

TEST(the_first_failure_is_the_one_reported) {
    put_text("config.json", "{}");
    wk_config *config = wk_config_open(scratch_path(""));
    wk_config_int(config, "first");
    wk_config_int(config, "second");
    assert_refused(wk_config_check(config), WK_ERROR_FORMAT, "/config.json: first is missing");
    assert_ok(wk_config_check(config));
}

TEST(a_long_value_is_cut_between_characters) {
    buffer text = {0};
    for (int i = 0; i < 40; i++) buffer_append_text(&text, i ? "\xC3\xA9" : "\"\xC3\xA9");
    buffer_append_byte(&text, '"');
    wk_config *config = wk_config_parse(text.data, text.length);
    buffer_free(&text);
    wk_config_int(config, NULL);
    assert_refused(wk_config_check(config), WK_ERROR_FORMAT, "\xC3\xA9..., but it must be an integer");
}

TEST(a_large_object_is_searched_like_a_small_one) {
    buffer text = {0};
    for (int i = 0; i < 100; i++) buffer_format(&text, "%c\"k%d\":[%d]", i ? ',' : '{', i * 7 % 50, i);
    buffer_append_byte(&text, '}');
    wk_config *config = wk_config_parse(text.data, text.length);
    for (int i = 50; i < 100; i++) { /* each key comes twice, and the last wins */
        buffer_truncate(&text, 0);
        buffer_format(&text, "k%d", i * 7 % 50);
        assert_string_equal(wk_config_key_at(config, NULL, (size_t)i), text.data);
        assert_int_equal(wk_config_int(wk_config_at(config, text.data, 0), NULL), i);
    }
    buffer_free(&text);
    assert_false(wk_config_has(config, "") || wk_config_has(config, "k50") || wk_config_has(config, "z"));
    assert_null(wk_config_key_at(config, NULL, 100));
}

TEST(an_unchecked_failure_is_logged) {
    const char *warnings = capture_warnings();
    wk_config *config = config_of("{}");
    wk_config_int(config, "width");
    wk_release(config);
    assert_contains(warnings, "width is missing");
}

TEST(a_failed_config_reaches_the_check) {
    wk_config *config = wk_config_open(scratch_path("none.json"));
    assert_int_equal(wk_config_int(wk_config_sub(config, "a"), "b"), 0);
    assert_string_equal(wk_config_string(config, "a"), "");
    assert_refused(wk_config_check(config), WK_ERROR_IO, "none.json");
    assert_refused(wk_config_check(NULL), WK_ERROR_ARGUMENT, "config");
    assert_refused(wk_config_open(NULL), WK_ERROR_ARGUMENT, "NULL");
}

TEST(a_choice_lists_the_known_names) {
    const char *const names[] = {"gelu", "silu"};
    wk_config *c = config_of("{'act': 'silu', 'odd': 'mish'}");
    assert_int_equal(wk_config_choice(c, "act", names, 2, "gelu"), 1);
    assert_int_equal(wk_config_choice(c, "absent", names, 2, "silu"), 1);
    assert_ok(wk_config_check(c));
    assert_noted(c, wk_config_choice(c, "odd", names, 2, "silu"), "odd is \"mish\", but it must be one of: gelu, silu");
    assert_noted(c, wk_config_choice(c, "absent", names, 2, NULL), "absent is missing");
}

TEST(integers_come_alone_or_in_a_list) {
    wk_config *c = config_of("{'one': 2, 'many': [5, 6, 7], 'bad': [1, null]}");
    int64_t ids[3];
    assert_true(wk_config_ints(c, "one", ids, 3) == 1 && ids[0] == 2);
    assert_true(wk_config_ints(c, "many", ids, 3) == 3 && ids[0] == 5 && ids[2] == 7);
    assert_int_equal(wk_config_ints(c, "absent", ids, 3), 0);
    assert_string_equal(wk_text_data(wk_config_to_text(c, "many")), "[5,6,7]");
    assert_ok(wk_config_check(c));
    assert_noted(c, wk_config_ints(c, "many", ids, 2), "at most 2 integers");
    assert_noted(c, wk_config_ints(c, "bad", ids, 3), "a list of integers");
}

/* Whatever fails, the check fails or the values are right. */
static const void *read_nested(void *path) {
    wk_config *config = wk_config_open(path);
    int64_t value = wk_config_int_or(wk_config_at(wk_config_sub(config, "a"), "b", 0), "c", -1);
    wk_error *error = wk_config_check(config);
    if (!error) assert_int_equal(value, 5);
    return error;
}

TEST(lack_of_memory_is_never_a_fall_back) {
    assert_true(sweep_faults(FAULT_ALLOCATE, read_nested, (void *)put_text("x", "{\"a\": {\"b\": [{\"c\": 5}]}}")) > 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(settings_are_read_by_type),
        CASE(both_spellings_of_infinity_are_numbers),
        CASE(a_wrong_type_is_never_a_fall_back),
        CASE(the_first_failure_is_the_one_reported),
        CASE(an_unchecked_failure_is_logged),
        CASE(a_failed_config_reaches_the_check),
        CASE(a_choice_lists_the_known_names),
        CASE(integers_come_alone_or_in_a_list),
        CASE(lack_of_memory_is_never_a_fall_back),
        CASE(a_long_value_is_cut_between_characters),
        CASE(a_large_object_is_searched_like_a_small_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
