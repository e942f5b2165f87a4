/* The limits of chat templates and tokenizers, and the cost of long texts, under caps on memory and CPU time. */
#include "base/file.h"
#include "io/gguf_folder.h"
#include "support/capped.h"
#include "text/inputs.h"
#include <pthread.h>
#include <unistd.h>

enum { MEGABYTES = 600, SECONDS = 10 };

/* An input, and what its refusal says. */
typedef struct {
    const char *source, *reason;
    const char *text; /* a template's variables, or what a tokenizer that loads is given; or NULL */
} excess;

/* ---- Templates ---- */

static wk_text *render(const char *source, const char *variables) {
    return wk_chat_template_render(template_of(source), &(wk_chat_message){"user", "Why?"}, 1, true, variables);
}

static void refuse_template(const void *context) {
    const excess *self = context;
    assert_refused(render(self->source, self->text), WK_ERROR_LIMIT, self->reason);
}

#define TIMES(count, body) "{% for i in range(" #count ") %}" body "{% endfor %}"
#define GROWING(first, next) "{% set n = namespace(v=" first ") %}" TIMES(500, "{% set n.v = " next " %}")
#define MEGABYTE "{% set s = 'a' * 1000 * 1000 %}"
/* A quick way to use up all steps but a million. */
#define NEAR_THE_END MEGABYTE TIMES(600, "{% if s == s %}{% endif %}")

TEST(a_runaway_template_is_refused) {
    const excess cases[] = {
        {repeated("", "x", (1 << 20) + 1, ""), "longer than 1 MiB"},
        {MEGABYTE TIMES(100000, "{{ s == s }}"), "20000000 steps"},
        {NEAR_THE_END "{{ range(100000) | map(attribute=s) | list }}", "20000000 steps"},
        {NEAR_THE_END TIMES(100000, "{{ [] | sort(attribute=s) }}"), "20000000 steps"},
        {NEAR_THE_END "{{ ('\\x01' * 1000 * 1000) | tojson }}", "20000000 steps"},
        {NEAR_THE_END "{{ ['\\x01' * 1000 * 1000] }}", "20000000 steps"},
        {NEAR_THE_END "{{ [1e300 / 3] * 3000 }}", "20000000 steps"},
        {GROWING("'x'", "n.v ~ n.v"), "longer than 64 MiB"},
        {MEGABYTE TIMES(100, "{{ s }}"), "longer than 64 MiB"},
        {MEGABYTE "{% macro m() %}" TIMES(50, "{{ s }}") "{{ m() }}{% endmacro %}{{ m() }}", "longer than 64 MiB"},
        {MEGABYTE TIMES(1000, "{% set t = s ~ 'b' %}"), "256 MiB"},
        {"{{ range(100001) }}", "100000 items"},
        {"{{ 2 ** 63 }}", "64 bits"},
        {"{{ 9223372036854775808 }}", "64 bits"},
        {"{{ (-9223372036854775807 - 1) // -1 }}", "64 bits"},
        {"", "64 bits", "{\"n\": 18446744073709551615}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) run_capped(refuse_template, &cases[i], MEGABYTES, SECONDS);
}

static void open_long_files(const void *context) {
    (void)context;
    const char *const files[] = {"chat_template.jinja", "vocab.txt"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_ok(file_write_all(scratch_path(files[i]), "", 0, "test"));
        assert_int_equal(truncate(scratch_path(files[i]), ((off_t)(i ? 32 : 1) << 20) + 1), 0);
    }
    assert_refused(wk_chat_template_open(scratch_path(""), NULL), WK_ERROR_LIMIT, "chat_template.jinja");
#ifdef WICK_HAVE_TEXT
    assert_refused(wk_tokenizer_open(scratch_path("")), WK_ERROR_LIMIT, "vocab.txt");
#endif
}

TEST(a_long_file_is_refused_unread) { run_capped(open_long_files, NULL, 10, SECONDS); }

/* ---- The stack ---- */

static void nest_deeply(void) {
    const char *deepest_json = repeated(repeated("{\"v\": ", "[", 126, ""), "]", 126, "}");
    const excess cases[] = {
        {repeated("{{ ", "(", 5000, ""), "64 levels"},
        {repeated("{{ ", "x is in [", 5000, ""), "64 levels"},
        {repeated("{{ ", "1 if 1 else ", 5000, ""), "64 levels"},
        {repeated("{% set ", "(", 5000, ""), "64 levels"},
        {repeated("", "{% if 1 %}", 5000, ""), "64 levels"},
        {repeated("{{ ", "not ", 5000, "1 }}"), "256 levels"},
        {repeated("{{ 1", " + 1", 5000, " }}"), "256 levels"},
        {repeated("{{ 'a' | map(", "'map', ", 1000, "'upper') | list }}"), "256 levels"},
        {"{% macro m(a=m()) %}{% endmacro %}{{ m() }}", "256 levels"},
        {"{% macro m() %}{% for x in [1] if m() %}{% endfor %}{% endmacro %}{{ m() }}", "256 levels"},
        {"{% macro m() %}{{ [v | tojson, 0.1] }}{{ m() }}{% endmacro %}{{ m() }}", "256 levels", deepest_json},
        {GROWING("[]", "[n.v]") "{{ n.v }}", "256 levels"},
        {GROWING("{}", "{1: n.v}") "{{ n.v | tojson }}", "256 levels"},
        {GROWING("[]", "[n.v]") "{{ n.v == n.v }}", "256 levels"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) refuse_template(&cases[i]);
}

typedef struct {
    void (*run)(void);
} thread_work;

static void *run_in_scope(void *work) {
    wk_scope scope = wk_scope_begin();
    ((thread_work *)work)->run();
    wk_scope_end(scope);
    return NULL;
}

/* Half of what macOS gives a thread. A sanitizer's frames are several times as large. */
static void on_small_stack(const void *work) {
    pthread_attr_t small;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&small), 0);
    assert_int_equal(pthread_attr_setstacksize(&small, UNDER_SANITIZER ? 2 << 20 : 256 << 10), 0);
    assert_int_equal(pthread_create(&thread, &small, run_in_scope, (void *)work), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&small);
}

TEST(a_deep_template_is_refused_on_a_small_stack) {
    run_capped(on_small_stack, &(thread_work){nest_deeply}, MEGABYTES, SECONDS);
}

#ifdef WICK_HAVE_TEXT

/* ---- Tokenizers ---- */

#define MODEL "{'model': {'vocab': {'a': 0, 'b': 1}, 'merges': []}, "
#define SPLIT(regex) "{'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '" regex "'}}"
#define SPLITTING MODEL "'pre_tokenizer': {'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '"
#define DOUBLING "{'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aa'}"

/* A tokenizer whose `part` is the step `count` times. */
static const char *sequence(const char *part, const char *list, const char *step, size_t count) {
    buffer start = {0};
    buffer_format(&start, MODEL "'%s': {'type': 'Sequence', '%s': [%s", part, list, step);
    return repeated(wk_text_data(buffer_to_text(&start)), repeated(", ", step, 1, ""), count - 1, "]}}");
}

static void refuse_tokenizer(const void *context) {
    const excess *self = context;
    wk_tokenizer *tokenizer = tokenizer_of(self->source);
    if (self->text) assert_ok(tokenizer);
    assert_refused(self->text ? (void *)wk_tokenizer_decode(tokenizer, encode(tokenizer, self->text), false)
                              : tokenizer,
                   WK_ERROR_LIMIT, self->reason);
}

TEST(a_tokenizer_past_a_limit_is_refused) {
    const excess cases[] = {
        {repeated("{'model': {'merges': [], 'vocab': {'", "x", 65537, "': 0}}}"), "65536 bytes"},
        {repeated("{'model': {'type': 'Unigram', 'vocab': [['", "x", 1025, "', 0]]}}"), "1024 bytes"},
        {repeated("{'model': {'type': 'WordPiece', 'vocab': {'", "x", 1025, "': 0}}}"), "1024 bytes"},
        {repeated(MODEL "'added_tokens': [{'content': '", "x", 1025, "'}]}"), "1024 bytes"},
        {repeated(MODEL "'normalizer': " DOUBLING ", 'added_tokens': [{'content': '", "a", 513, "'}]}"), "1024 bytes"},
        {"{'model': {'merges': [], 'vocab': {'a': 1073741825}}}", "from 0 to 1073741824"},
        {sequence("normalizer", "normalizers", "{'type': 'NFC'}", 33), "32 steps"},
        {repeated(MODEL "'post_processor': {'type': 'TemplateProcessing', 'single': [{'SpecialToken': {'id': 's'}}], "
                        "'special_tokens': {'s': {'ids': [",
                  "0, ", 1024, "0]}}}}"),
         "1024 tokens"},
        {repeated(SPLITTING, "a", 8193, "'}}}"), "more than 8192 bytes"},
        {SPLITTING "a{9000}'}}}", "more than 8192 bytes"},
        {SPLITTING "(?:(?:a|b){1,500}){1,500}'}}}", "too large"},
        {repeated(repeated(SPLITTING, "(", 33, ""), ")", 33, "'}}}"), "too deeply nested"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) run_capped(refuse_tokenizer, &cases[i], 10, SECONDS);
}

TEST(a_text_that_steps_blow_up_is_refused) {
    const char *letters = repeated("", "a", 100000, "");
    const char *replacing = repeated("{'type': 'Replace', 'pattern': {'Regex': ''}, 'content': '", letters, 1, "'}");
    const char *marking = "{'type': 'Metaspace', 'replacement': '.'}, {'type': 'Punctuation'}, "
                          "{'type': 'Metaspace', 'replacement': ','}, {'type': 'Punctuation'}";
    const excess cases[] = {
        {sequence("normalizer", "normalizers", DOUBLING, 32), "normalizer makes a text more than 32 times", "a"},
        {sequence("normalizer", "normalizers", replacing, 1), "normalizer makes", letters},
        {sequence("pre_tokenizer", "pretokenizers", "{'type': 'ByteLevel', 'add_prefix_space': false}", 32),
         "pre_tokenizer makes", "é"},
        {sequence("pre_tokenizer", "pretokenizers", marking, 8), "pre_tokenizer makes", "a"},
        {sequence("decoder", "decoders", DOUBLING, 32), "decoder makes", "a"},
        {sequence("decoder", "decoders", replacing, 2), "decoder makes", "a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) run_capped(refuse_tokenizer, &cases[i], 50, SECONDS);
}

TEST(the_most_that_real_steps_grow_is_allowed) {
    wk_tokenizer *tokenizer =
        tokenizer_of("{'model': {'vocab': {'Ġ': 0}, 'merges': []}, 'normalizer': {'type': 'NFKC'}, "
                     "'pre_tokenizer': {'type': 'ByteLevel', 'add_prefix_space': false}}");
    assert_int_equal(wk_numel(encode(tokenizer, repeated("", "\xEF\xB7\xBA", 1000, ""))), 3000); /* four words each */
}

TEST(a_costly_pattern_is_refused) {
    const char *letters = repeated("", "a", 100000, "");
    const excess cases[] = {
        {SPLITTING "(?:a+)+\\\\d'}}}", "20000000 steps", repeated("", "a", 60, "b1")},
        {SPLITTING "(?:a|a){16}b|a'}}}", "20000000 steps", letters}, /* a little at each place */
        {SPLITTING "a(?=a*+b)|a'}}}", "20000000 steps", letters},    /* with no step back */
        {SPLITTING "(?:a|b)*'}}}", "256 MiB", repeated("", letters, 30, "")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) run_capped(refuse_tokenizer, &cases[i], MEGABYTES, SECONDS);
}

/* The most steps, each one call deeper, and the patterns that take PCRE2 deepest. */
static void split_deeply(void) {
    const char *const sources[] = {
        sequence("pre_tokenizer", "pretokenizers", SPLIT("(?:a|b)+"), 32),
        repeated(repeated(SPLITTING, "(?:b|", 32, "a"), ")?", 32, "'}}}"),
        SPLITTING "(?:a|b){1,1500}'}}}",
        SPLITTING "(?:a|b){1,1500}?'}}}",
        SPLITTING "(?:a?){1500}'}}}",
        repeated(SPLITTING, "(a?)", 2000, "'}}}"),
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        wk_tensor *ids = encode(tokenizer_of(sources[i]), repeated("", "a", 5000, ""));
        assert_ok(ids);
        assert_int_equal(wk_numel(ids), 5000);
    }
}

TEST(a_deep_tokenizer_fits_a_small_stack) {
    run_capped(on_small_stack, &(thread_work){split_deeply}, MEGABYTES, SECONDS);
}

/* ---- Long texts. Each would take minutes if its cost were quadratic. ---- */

enum { RUN_BYTES = UNDER_SANITIZER ? 50000 : 1000000 };

typedef struct {
    const char *file, *special;
    const char *decoded[4]; /* of each run, or NULL if it comes back whole */
} family;

static void check_decoded(const wk_tokenizer *tokenizer, const char *text, const char *expected) {
    wk_scope scope = wk_scope_begin();
    wk_text *back = wk_tokenizer_decode(tokenizer, encode(tokenizer, text), true);
    assert_ok(back);
    assert_true(strcmp(wk_text_data(back), expected ? expected : text) == 0);
    wk_scope_end(scope);
}

static const char *run_of(const char *unit, size_t bytes) { return repeated("a", unit, bytes / strlen(unit), " a"); }

static void encode_long_texts(const void *context) {
    const family *self = context;
    wk_tokenizer *tokenizer = wk_tokenizer_open(self->file);
    check_decoded(tokenizer, run_of(" the cats.", (size_t)10 * RUN_BYTES), NULL);
    const char *const units[] = {"at", " ", "7", "\xCC\x81\xCC\xA3"};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        check_decoded(tokenizer, run_of(units[i], RUN_BYTES), self->decoded[i]);
    check_decoded(tokenizer, repeated("", self->special, RUN_BYTES / strlen(self->special), "a"), "a");
}

TEST(each_family_takes_long_texts) {
#define FAMILIES FIXTURES "/text/families/"
    static const family families[] = {
        {FAMILIES "roberta.json", "</s>"},
        {FAMILIES "llama.json", "</s>"},
        {FAMILIES "bert.json", "[SEP]", {"a", "a a", "a", "a a"}},
        {FAMILIES "t5.json", "</s>", {NULL, "a a", "a a", "a a"}},
    };
    for (size_t i = 0; i < COUNT_OF(families); i++) run_capped(encode_long_texts, &families[i], MEGABYTES, 3 * SECONDS);
}

static void split_long_runs(const void *pattern) {
    buffer source = {0};
    buffer_append_text(&source, "{\"model\": {\"vocab\": {}, \"merges\": []}, \"pre_tokenizer\": {\"type\": \"Split\", "
                                "\"behavior\": \"Isolated\", \"pattern\": {\"Regex\": ");
    json_write_string(&source, pattern, strlen(pattern));
    buffer_append_text(&source, "}}}");
    wk_tokenizer *tokenizer = wk_tokenizer_parse(source.data, source.length);
    buffer_free(&source);
    const char *const units[] = {"a", "A", " ", "7", "\xCC\x81", "\n", "' "};
    for (size_t i = 0; i < COUNT_OF(units); i++) assert_ok(encode(tokenizer, run_of(units[i], RUN_BYTES / 10)));
}

TEST(the_patterns_of_real_models_are_within_the_limits) {
    for (const gguf_splitter *each = gguf_splitters; each->names[0]; each++)
        run_capped(split_long_runs, each->patterns[0], MEGABYTES, SECONDS);
}

static void encode_odd_runs(const void *context) {
    (void)context;
    /* NFC puts all the dots below before all the accents above. */
    check_decoded(wk_tokenizer_open(FIXTURES "/text"), repeated("", "\xCC\x81\xCC\xA3", RUN_BYTES / 4, ""),
                  repeated(repeated("", "\xCC\xA3", RUN_BYTES / 4, ""), "\xCC\x81", RUN_BYTES / 4, ""));
    check_decoded(
        tokenizer_of("{'model': {'vocab': {'at': 0, '##at': 1}, 'unk_token': '?', 'max_input_chars_per_word': "
                     "1000000, 'continuing_subword_prefix': '##'}, 'decoder': {'type': 'WordPiece', 'prefix': '##'}}"),
        repeated("", "at", RUN_BYTES / 2, ""), NULL);
    /* Every tab takes all the spaces after it. */
    wk_tokenizer *stripping = tokenizer_of(MODEL "'post_processor': {'type': 'ByteLevel'}, 'added_tokens': "
                                                 "[{'content': ' '}, {'content': '\\t', 'rstrip': true}]}");
    wk_encode_batch_options options = WK_ENCODE_BATCH_DEFAULTS;
    options.offsets = WK_OFFSETS_BYTES;
    wk_list *batch =
        wk_tokenizer_encode_batch(stripping, &(wk_text_pair){repeated("", "\t ", RUN_BYTES / 2, "")}, 1, &options);
    assert_values(wk_select(wk_select(wk_list_get(batch, 3), 0, 0), 0, 2), RUN_BYTES, RUN_BYTES);
}

TEST(so_do_marks_long_words_and_stripped_spaces) { run_capped(encode_odd_runs, NULL, MEGABYTES, SECONDS); }

static void open_many_special_tokens(const void *context) {
    (void)context;
    enum { COUNT = RUN_BYTES / 10 };
    buffer settings = {0};
    buffer_append_text(&settings, "{\"added_tokens_decoder\": {\"0\": \"x\"");
    for (int i = 0; i < COUNT; i++) buffer_format(&settings, ", \"%d\": {\"content\": \"<%d>\"}", 4 + i, i);
    buffer_append_text(&settings, repeated("}, \"extra_special_tokens\": [", "\"<0>\", ", COUNT, "\"<1>\"]}"));
    assert_ok(file_write_all(scratch_path("tokenizer_config.json"), settings.data, settings.length, "test"));
    buffer_free(&settings);
    assert_ok(file_write_all(scratch_path("vocab.txt"), "x\n[UNK]\n[CLS]\n[SEP]", 19, "test"));
    wk_tokenizer *tokenizer = wk_tokenizer_open(scratch_path(""));
    assert_values(encode(tokenizer, "<0><1><2>"), 2, 4, 5, 6, 3);
    check_decoded(tokenizer, "<0><1><2>", "<2>");
}

/* Plain Fibonacci hashing would put all of these ids at the start of their table. */
static void open_colliding_ids(const void *context) {
    (void)context;
    enum { COUNT = RUN_BYTES / 6, SLOTS = 1 << 18 };
    buffer file = {0};
    buffer_append_text(&file, "{\"model\": {\"merges\": [], \"vocab\": {\"a\": 0");
    for (uint64_t id = 1, count = 0; count < COUNT; id++)
        if ((id * 0x9E3779B97F4A7C15u >> 32) % SLOTS < SLOTS / 32)
            buffer_format(&file, ", \"%d\": %d", (int)count++, (int)id);
    buffer_append_text(&file, "}}}");
    assert_values(encode(wk_tokenizer_parse(file.data, file.length), "a"), 0);
    buffer_free(&file);
}

TEST(and_ids_that_are_chosen_to_collide) { run_capped(open_colliding_ids, NULL, MEGABYTES, SECONDS); }

TEST(and_settings_with_many_tokens) { run_capped(open_many_special_tokens, NULL, MEGABYTES, SECONDS); }
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_runaway_template_is_refused),
        CASE(a_long_file_is_refused_unread),
        CASE(a_deep_template_is_refused_on_a_small_stack),
#ifdef WICK_HAVE_TEXT
        CASE(a_tokenizer_past_a_limit_is_refused),
        CASE(a_text_that_steps_blow_up_is_refused),
        CASE(the_most_that_real_steps_grow_is_allowed),
        CASE(a_costly_pattern_is_refused),
        CASE(a_deep_tokenizer_fits_a_small_stack),
        CASE(each_family_takes_long_texts),
        CASE(the_patterns_of_real_models_are_within_the_limits),
        CASE(so_do_marks_long_words_and_stripped_spaces),
        CASE(and_ids_that_are_chosen_to_collide),
        CASE(and_settings_with_many_tokens),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
