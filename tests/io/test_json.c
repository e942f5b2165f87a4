/* The JSON scanner and writer. Expected values are those of Python's json module. */
#include "files.h"
#include "io/json.h"

static json_document document;

static void *parse_bytes(const char *text, size_t length) {
    json_free(&document);
    return json_parse(&document, text, length, "x.json", "op");
}

static void *try_parse(const char *text) { return parse_bytes(text, strlen(text)); }

static const json *parse(const char *text) {
    assert_ok(try_parse(text));
    return document.root;
}

static const char *written(const json *value) {
    buffer text = {0};
    json_write(&text, value);
    return wk_text_data(buffer_to_text(&text));
}

TEST(nested_values_are_walked_in_order) {
    const json *root = parse(" {\"a\": [1, [2, {}], {\"b\": null}, []],\r\n\t\"c\": true, \"\": false} ");
    assert_string_equal(written(root), "{\"a\":[1,[2,{}],{\"b\":null},[]],\"c\":true,\"\":false}");
    assert_int_equal(json_count(root), 3);
    assert_int_equal(json_count(json_get(root, "a")), 4);
    assert_string_equal(written(json_at(json_get(root, "a"), 2)), "{\"b\":null}");
    assert_string_equal(json_string(json_at(root, 1)), "c");
    assert_null(json_at(root, 3));
    assert_null(json_next(root));
    assert_true(json_is_true(json_get(root, "c")));
    assert_true(json_is(json_get(root, ""), JSON_BOOL) && !json_is_true(json_get(root, "")));
    assert_null(json_get(json_get(json_get(root, "none"), "deeper"), "still"));
    assert_string_equal(written(json_get(parse("{\"k\": 1, \"k\": 2}"), "k")), "2");
}

TEST(strings_have_lengths_and_every_escape) {
    const json *text = parse("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0000\\u00e9\\u20AC\\ud83d\\ude00é\"");
    const char expected[] = "\"\\/\b\f\n\r\t\0é€😀é";
    assert_int_equal(json_length(text), sizeof expected - 1);
    assert_memory_equal(json_string(text), expected, sizeof expected);
    assert_string_equal(written(text), "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u0000é€😀é\"");
    const json *members = parse("{\"a\\u0000b\": 1}");
    assert_null(json_get(members, "a"));
    assert_int_equal(json_length(json_first(members)), 3);
}

TEST(bytes_that_are_not_utf8_are_replaced_when_written) {
    buffer text = {0};
    json_write_string(&text, "a\xff\x1f\xe2\x82", 5);
    assert_string_equal(wk_text_data(buffer_to_text(&text)), "\"a\xEF\xBF\xBD\\u001f\xEF\xBF\xBD\xEF\xBF\xBD\"");
}

TEST(numbers_keep_their_digits) {
    int64_t integer = 7;
    double real = 0;
    const char *huge = "1000000000000000019884624838656";
    assert_string_equal(written(parse(huge)), huge);
    assert_true(json_real(document.root, &real) && real == 1e30);
    const char *not_integers[] = {huge, "9223372036854775808", "-9223372036854775809", "1.0", "1e3", "NaN", "\"1\""};
    for (size_t i = 0; i < COUNT_OF(not_integers); i++) assert_false(json_integer(parse(not_integers[i]), &integer));
    assert_int_equal(integer, 7);
    assert_true(json_integer(parse("9223372036854775807"), &integer) && integer == INT64_MAX);
    assert_true(json_integer(parse("-9223372036854775808"), &integer) && integer == INT64_MIN);
    assert_true(json_integer(parse("-0"), &integer) && integer == 0);
    assert_true(json_real(json_first(parse("[-1.5E-05,2]")), &real) && real == -1.5e-5);
    assert_true(json_real(parse("NaN"), &real) && isnan(real));
    assert_true(json_real(parse("Infinity"), &real) && real == INFINITY);
    assert_true(json_real(parse("-Infinity"), &real) && real == -INFINITY);
}

TEST(bad_json_is_refused_with_its_place) {
    static const char *const cases[][2] = {
        {"{\n  \"a\": 1,\n}", "line 3, column 1: there must be no comma after"},
        {"{ // note\n}", "column 3: JSON has no comments"},
        {"```json\n{}", "Markdown fence"},
        {"{\"a\\n\\n\" 1}", "line 1, column 10: expected ':'"},
        {"[1 2]", "column 4: expected ',' or ']'"},
        {"[1,,]", "column 4: expected a value"},
        {"{\"a\": 1]", "expected ',' or '}'"},
        {"{\"a\": True}", "column 7: expected a value"},
        {"{'a': 1}", "double quotes"},
        {"[01]", "column 3"},
        {"[1.]", "expected a digit"},
        {"[-]", "expected a digit"},
        {"[1e+]", "expected a digit"},
        {"{} {}", "more after the end"},
        {"[\"a\nb\"]", "closing quote"},
        {"\"C:\\models\"", "column 4: a backslash"},
        {"\"\\u12\"", "a backslash"},
        {"\"\\ud83d\"", "surrogate"},
        {"\"\\ude00\\ud83d\"", "surrogate"},
        {"\"caf\xe9\"", "column 5: the text is not UTF-8"},
        {"\"\xc0\x80\"", "not UTF-8"},
        {"\"\xed\xa0\x80\"", "not UTF-8"},
        {"\"\xf4\x90\x80\x80\"", "not UTF-8"},
        {"", "is empty"},
        {"\xff\xfe{", "UTF-16"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
        {"<!DOCTYPE html>", "web page"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(try_parse(cases[i][0]), WK_ERROR_FORMAT, "x.json", cases[i][1]);
    assert_refused(parse_bytes("{}\0{}", 5), WK_ERROR_FORMAT, "more after the end");
}

TEST(a_byte_order_mark_is_skipped) { assert_string_equal(written(parse("\xEF\xBB\xBF[1]")), "[1]"); }

TEST(depth_is_capped) {
    char text[2 * (JSON_MAX_DEPTH + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    assert_refused(parse_bytes(text, sizeof text), WK_ERROR_LIMIT, "128 deep");
    assert_ok(parse_bytes(text + 1, sizeof text - 2));
}

static const char sample_text[] =
    "{\"a\": [1.5e3, -Infinity, \"\\ud83d\\ude00é\\n\"], \"b\": {\"c\": [true, null, {}]}}";

TEST(every_cut_is_refused) {
    for (size_t length = 0; length < sizeof sample_text - 1; length++)
        assert_refused(parse_bytes(sample_text, length), WK_ERROR_FORMAT, "x.json");
}

TEST(whatever_scans_after_damage_can_be_written_and_scanned_again) {
    uint64_t random = 1;
    int scanned = 0;
    for (int round = 0; round < 20000; round++) {
        wk_scope scope = wk_scope_begin();
        char text[sizeof sample_text];
        memcpy(text, sample_text, sizeof text);
        for (int i = 0; i <= round % 3; i++)
            text[next_random(&random) % (sizeof text - 1)] = "{}[]\",:\\u0e1 \xf0"[next_random(&random) % 15];
        if (!parse_bytes(text, sizeof text - 1)) {
            const char *once = written(document.root);
            assert_string_equal(written(parse(once)), once);
            scanned++;
        }
        wk_scope_end(scope);
    }
    assert_in_range(scanned, 100, 10000);
}

static const void *read_file(void *path) {
    json_free(&document);
    return json_read_file(&document, path, "op");
}

TEST(faults_give_clean_errors) {
    void *path = (void *)put_text("x.json", sample_text);
    assert_true(sweep_faults(FAULT_ALLOCATE, read_file, path) >= 2);
    assert_true(sweep_faults(FAULT_READ, read_file, path) >= 1);
    json_free(&document);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(nested_values_are_walked_in_order),
        CASE(strings_have_lengths_and_every_escape),
        CASE(bytes_that_are_not_utf8_are_replaced_when_written),
        CASE(numbers_keep_their_digits),
        CASE(bad_json_is_refused_with_its_place),
        CASE(a_byte_order_mark_is_skipped),
        CASE(depth_is_capped),
        CASE(every_cut_is_refused),
        CASE(whatever_scans_after_damage_can_be_written_and_scanned_again),
        CASE(faults_give_clean_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
