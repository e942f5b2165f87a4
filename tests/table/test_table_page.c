/* The table against the headers, and docs/operations.md against the table. */
#include "table/table.h"
#include <stdio.h>
#include <stdlib.h>

#define ROOT FIXTURES "/../../"

static const char *const headers[] = {"creation",    "random",     "elementwise", "comparison", "activation",
                                      "reduction",   "shape",      "rearrange",   "indexing",   "products",
                                      "convolution", "functional", "losses"};

/* Valid until the scope ends. A file that is not there is empty. */
static const char *text_of(const char *path) {
    enum { LARGEST = 1 << 18 };
    void *text;
    assert_ok(wk_data(wk_zeros(WK_DIMS(LARGEST), WK_U8, NULL), &text));
    FILE *stream = fopen(path, "rb");
    if (!stream) return text;
    size_t length = fread(text, 1, LARGEST, stream);
    fclose(stream);
    assert_true(length < LARGEST);
    return text;
}

typedef struct {
    char text[64]; /* without wk_ */
} function_name;

enum { MOST_FUNCTIONS = 256 };

static bool is_operation(const char *name) {
    return !strstr(name, "_options_init") && !strstr(name, "generator_") && strcmp(name, "manual_seed") != 0;
}

static int operations_in(const char *header, function_name *names) {
    char path[1024];
    snprintf(path, sizeof path, ROOT "include/wick/%s.h", header);
    int count = 0;
    for (const char *at = text_of(path); (at = strstr(at, "\nWK_API "));) {
        const char *end = strchr(at, '('), *start = end;
        while (start[-1] != ' ' && start[-1] != '*') start--;
        assert_true(count < MOST_FUNCTIONS);
        snprintf(names[count].text, sizeof names[count].text, "%.*s", (int)(end - start - 3), start + 3);
        count += is_operation(names[count].text);
        at = end;
    }
    if (!count) fail_msg("%s declares no operation", path);
    return count;
}

/* The first row that calls the function, or NULL. */
static const row *row_for(const char *name) {
    for (const row *r = rows; r < rows + row_count; r++) {
        size_t length = strlen(r->name);
        if (strncmp(r->name, name, length) != 0) continue;
        if (name[length] ? r->in_place && strcmp(name + length, "_") == 0 : r->plain != NULL) return r;
    }
    return NULL;
}

TEST(each_declared_operation_has_a_row) {
    function_name names[MOST_FUNCTIONS];
    for (size_t h = 0; h < COUNT_OF(headers); h++)
        for (int i = 0, count = operations_in(headers[h], names); i < count; i++)
            if (!row_for(names[i].text))
                fail_msg("wk_%s of %s.h has no row in tests/table/rows", names[i].text, headers[h]);
}

static const char *cell(const outcome *got) { return got->failure ? "error" : wk_dtype_name(wk_dtype_of(got->at[0])); }

typedef struct {
    char text[160];
} cells;

static cells results_of(const row *r) {
    cells all = {""};
    signature forms = signature_of(r, small_extents);
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        arguments given = make_arguments(r, dtype, small_extents);
        if (forms.count == 1) given.at[0] = make_operand(&forms.at[0], dtype, 0); /* even if it is an index */
        outcome got = run(r, &given);
        size_t used = strlen(all.text);
        snprintf(all.text + used, sizeof all.text - used, " %s |", cell(&got));
    }
    return all;
}

static void write_heading(buffer *page, const char *title, const char *corner) {
    buffer_format(page, "\n## %s\n\n| %s |", title, corner);
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) buffer_format(page, " %s |", wk_dtype_name(dtype));
    buffer_append_text(page, "\n|---|");
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) buffer_append_text(page, "---|");
    buffer_append_text(page, "\n");
}

/* Operations with the same results share a line. A form in place is listed only if it has no plain one. */
static void write_family(buffer *page, const char *header) {
    static function_name names[MOST_FUNCTIONS];
    static cells results[MOST_FUNCTIONS];
    int count = operations_in(header, names);
    for (int i = 0; i < count; i++) {
        const row *r = row_for(names[i].text);
        results[i] = r && (!r->plain || strcmp(r->name, names[i].text) == 0) ? results_of(r) : (cells){""};
    }
    write_heading(page, header, "Operations");
    for (int i = 0; i < count; i++) {
        cells shared = results[i];
        for (int j = i; j < count && shared.text[0]; j++) {
            if (strcmp(results[j].text, shared.text) != 0) continue;
            buffer_format(page, "%s%s", j == i ? "| `" : ", `", names[j].text);
            buffer_append_text(page, "`");
            results[j].text[0] = '\0';
        }
        if (shared.text[0]) buffer_format(page, " |%s\n", shared.text);
    }
}

static void write_pairs(buffer *page, const char *title, const char *name) {
    const row *r = row_for(name);
    write_heading(page, title, name);
    for (wk_dtype left = WK_BOOL; left <= WK_F64; left++) {
        buffer_format(page, "| **%s** |", wk_dtype_name(left));
        for (wk_dtype right = WK_BOOL; right <= WK_F64; right++) {
            arguments given = make_arguments(r, left, small_extents);
            given.at[1] = wk_cast(given.at[1], right);
            outcome got = run(r, &given);
            buffer_format(page, " %s |", cell(&got));
        }
        buffer_append_text(page, "\n");
    }
}

static const char introduction[] =
    "# Operations and dtypes\n\n"
    "The dtype of each operation's result, for operands (or a dtype argument) of each dtype, beside any integer\n"
    "indices and bool masks. \"error\" is a `WK_ERROR_DTYPE` whose message says why. In C each name has the prefix\n"
    "`wk_`, and is declared in the header that its section names. A form in place, such as `add_`, keeps its target's\n"
    "dtype, and refuses a result of a higher kind: a float into integers, or an integer into bools.\n\n"
    "Each line shows one typical call, and the headers say where an argument changes the answer. `interpolate` is\n"
    "shown as bilinear, `interpolate_by` as trilinear, `div_rounded` with truncation, `round_decimals` with one place\n"
    "and `embedding_with` with a `max_norm`.\n\n"
    "This page is made by running the table in `tests/table`: `WICK_REWRITE=1 build/release/tests/test_table_page`.\n";

TEST(the_page_is_up_to_date) {
    buffer page = {0};
    buffer_append_text(&page, introduction);
    for (size_t h = 0; h < COUNT_OF(headers); h++) write_family(&page, headers[h]);
    write_pairs(&page, "Two dtypes in an elementwise operation", "add");
    write_pairs(&page, "Two dtypes in a product", "matmul");

    const char *path = ROOT "docs/operations.md";
    FILE *stream = getenv("WICK_REWRITE") ? fopen(path, "wb") : NULL;
    if (stream) {
        fputs(buffer_text(&page), stream);
        fclose(stream);
    }
    bool current = strcmp(text_of(path), buffer_text(&page)) == 0;
    buffer_free(&page);
    if (!current) fail_msg("docs/operations.md is out of date; to rewrite it, run this test with WICK_REWRITE=1");
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(each_declared_operation_has_a_row), CASE(the_page_is_up_to_date)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
