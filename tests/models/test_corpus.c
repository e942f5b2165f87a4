/* Reading users' text data. Examples are shown as their text, with what is predicted in brackets. */
#include "models/tiny.h"

#define USER(text) "{\"role\": \"user\", \"content\": \"" text "\"}"
#define ASSISTANT(text) "{\"role\": \"assistant\", \"content\": \"" text "\"}"
#define CHAT(messages) "{\"messages\": [" messages "]}"
#define GREETING CHAT(USER("hi") ", " ASSISTANT("yo \xF0\x9F\x98\x80"))
#define ASKED "<|start|>user\nhi<|stop|>\n<|start|>assistant\n"
#define FIRST "{\"text\": \"a \\\"}\\\\\"}"
#define BOTH_SHOWN "a[ \"}\\<|stop|>]/" ASKED "[yo \xF0\x9F\x98\x80<|stop|>\n]/"

static wk_tokenizer *tokenizer(void) { return wk_tokenizer_open(tiny_folder("llama")); }

static const char *put(const char *name, const void *bytes, size_t length) {
    write_whole(scratch_path(name), bytes, length);
    return scratch_path(name);
}

static wk_dataset *open_with(const char *path, const wk_chat_template *chat, int64_t max_length) {
    wk_corpus_options options = WK_CORPUS_DEFAULTS;
    options.max_length = max_length;
    return wk_corpus_open(path, tiny_model("llama"), tokenizer(), chat, &options);
}

static wk_dataset *cut_corpus(const char *name, const char *text, int64_t max_length) {
    return open_with(put(name, text, strlen(text)), wk_chat_template_open(tiny_folder("llama"), NULL), max_length);
}

static wk_dataset *corpus(const char *name, const char *text) { return cut_corpus(name, text, 512); }

static const char *shown(const wk_dataset *data) {
    assert_ok(data);
    wk_loader *loader = wk_loader_new(data, NULL);
    wk_tokenizer *words = tokenizer();
    buffer out = {0};
    for (wk_list *batch; (batch = wk_loader_next(loader)); buffer_append_byte(&out, '/')) {
        wk_tensor *row = wk_select(wk_list_get(batch, 0), 0, 0);
        int64_t ids[512], labels[512], count = wk_numel(row);
        assert_ok(wk_read(row, ids, (size_t)count, WK_I64));
        assert_ok(wk_read(wk_list_get(batch, 1), labels, (size_t)count, WK_I64));
        for (int64_t start = 0, end = 0; start < count; start = end) {
            bool labelled = labels[start] != WK_NO_LABEL;
            for (; end < count && (labels[end] != WK_NO_LABEL) == labelled; end++)
                if (labelled) assert_int_equal(labels[end], ids[end]);
            buffer_format(&out, labelled ? "[%s]" : "%s",
                          wk_text_data(wk_tokenizer_decode(words, wk_narrow(row, 0, start, end - start), false)));
        }
    }
    return wk_text_data(buffer_to_text(&out));
}

static int64_t counted(const wk_dataset *data, const char *key) { return wk_config_int(wk_corpus_summary(data), key); }

TEST(text_is_decoded_from_every_unicode_encoding) {
#define BYTES(literal)                                                                                                 \
    { literal, sizeof(literal) - 1 }
    static const struct {
        const char *bytes;
        size_t length;
    } forms[] = {BYTES("\xC3\xA9\n\xF0\x9F\x98\x80\n"),
                 BYTES("\xEF\xBB\xBF\xC3\xA9\r\n\xF0\x9F\x98\x80\r"),
                 BYTES("\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\x00\xDE\n\0"),
                 BYTES("\xFE\xFF\0\xE9\0\n\xD8\x3D\xDE\x00\0\r\0\n"),
                 BYTES("\xFF\xFE\0\0\xE9\0\0\0\n\0\0\0\x00\xF6\x01\0\n\0\0\0"),
                 BYTES("\0\0\xFE\xFF\0\0\0\xE9\0\0\0\n\0\x01\xF6\x00\0\0\0\n")};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_string_equal(wk_text_data(wk_text_read(put("text", forms[i].bytes, forms[i].length))), forms[0].bytes);
    assert_ok(wk_text_decode(NULL, 0, NULL));
    assert_refused(wk_text_decode("a\r\nb\xE9 c", 7, "it"), WK_ERROR_FORMAT, "it is not valid UTF-8", "line 2");
    assert_refused(wk_text_decode("\xFF\xFE\x3D\xD8-\0", 6, "it"), WK_ERROR_FORMAT, "not valid UTF-16 at byte 2");
    assert_refused(wk_text_decode("\xFF\xFE-\0-", 5, "it"), WK_ERROR_FORMAT, "not valid UTF-16 at byte 4");
    assert_refused(wk_text_decode("a\0b\0", 4, "it"), WK_ERROR_FORMAT, "without a byte-order mark");
    assert_refused(wk_text_decode("PAR1\x15\0", 6, "it"), WK_ERROR_FORMAT, "Parquet");
    assert_refused(wk_text_read(scratch_path("absent")), WK_ERROR_IO, "absent");
}

TEST(records_are_the_same_however_they_are_laid_out) {
    static const char *const layouts[] = {
        FIRST "\n" GREETING "\n",
        FIRST "\n" GREETING,
        "\xEF\xBB\xBF\r\n" FIRST " \r\n\r\n\t\r\n" GREETING "\r\n\r\n",
        "[" FIRST "," GREETING "]",
        "[\n  " FIRST ",\n  " GREETING "\n]\n",
        "[" FIRST "]\n\xEF\xBB\xBF[" GREETING "]\n",
        "{\n \"id\": [1, {}],\n \"messages\": null,\n \"text\": \"a \\\"}\\u005c\"\n}\n" GREETING};
    static const char *const names[] = {"data.jsonl", "data.jsonl.txt", "data"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        assert_string_equal(shown(corpus(names[i % COUNT_OF(names)], layouts[i])), BOTH_SHOWN);
    assert_string_equal(shown(corpus("DATA.JSON", "[\"1 2\", \"3<|stop|>\"]")), "1[ 2<|stop|>]/3[<|stop|>]/");
    assert_string_equal(shown(corpus("d", "{\"prompt\": \"1+1=\", \"completion\": \"2\"}")), "1+1=[2<|stop|>]/");
}

TEST(a_bad_record_is_refused_with_its_line) {
    static const char *const cases[][2] = {
        {"{\"text\": \"a\",}", "line 3, column 14"},
        {"  {\"text\": 'a'}", "line 3, column 12"},
        {"{\"text\": \"a}", "not valid JSON at line 3"},
        {"{\"text\": \"a\"", "not valid JSON"},
        {"prose", "not valid JSON"},
        {"7", "a number, not an object"},
        {"{\"text\": null}", "\"text\" is null"},
        {"{\"Text\": \"a\", \"id\": 1}", "but has \"Text\", \"id\""},
        {"{\"completion\": \"a\"}", "no \"prompt\""},
        {"{\"messages\": \"hi\"}", "a string, not a list"},
        {CHAT(USER("hi")), "no answer"},
        {CHAT(USER("hi") ", \"yo\""), "message 2 is a string"},
        {CHAT(USER("hi") ", {\"role\": \"asistant\", \"content\": \"a\"}"), "\"asistant\""},
        {CHAT(USER("hi") ", {\"role\": \"assistant\"}"), "message 2 has no \"content\""},
        {CHAT(USER("hi") ", {\"role\": \"assistant\", \"content\": \"a\", \"weight\": 0.5}"), "neither 0 nor 1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(corpus("d.jsonl", formatted("%s\r\n\r\n%s\r\n%s\r\n", FIRST, cases[i][0], FIRST)),
                       WK_ERROR_FORMAT, "d.jsonl, line 3: ", cases[i][1]);
    assert_refused(corpus("d.json", "[" FIRST ", " FIRST ", {}]"), WK_ERROR_FORMAT, "line 1 (record 3)");
    assert_refused(corpus("d.json", "[" FIRST ",\n" FIRST), WK_ERROR_FORMAT, "cut short");
    assert_refused(corpus("d.jsonl", "\n \n"), WK_ERROR_FORMAT, "no text");
    assert_refused(corpus("d.txt", "\n \n"), WK_ERROR_FORMAT, "no text");
    assert_refused(corpus("d.csv", "text\na\n"), WK_ERROR_FORMAT, "a table");
    assert_refused(cut_corpus("d.txt", "abc", 1), WK_ERROR_ARGUMENT, "max_length");
    assert_refused(wk_corpus_summary(wk_dataset_from_tensors(WK_LIST(TENSOR(WK_F32, WK_DIMS(1), 1)))),
                   WK_ERROR_ARGUMENT, "not from wk_corpus_open");
}

TEST(only_the_assistants_turns_are_predicted) {
    const char *path = formatted("%s", scratch_path("d"));
    const char *chat = CHAT(USER("hi") "," ASSISTANT("1") "," USER("2") "," ASSISTANT("3") "," USER("4"));
    assert_string_equal(shown(corpus("d", chat)),
                        ASKED "[1<|stop|>\n]<|start|>user\n2<|stop|>\n<|start|>assistant\n[3<|stop|>\n]/");

    /* Templates that write the last turn differently, that open an answer with more than it has, and that move text. */
    wk_chat_template *rewrites = template_of(
        "{% for m in messages %}{{ m.role[0] }}:{{ '?' if loop.last and m.role == 'assistant' }}{{ m.content }};"
        "{% endfor %}{{ 'a:' if add_generation_prompt }}");
    assert_string_equal(shown(open_with(path, rewrites, 99)), "u:hi;a:1;u:2;a:[?3;]/u:hi;a:[?1;]/");
    wk_chat_template *opens = template_of(
        "{% for m in messages %}{{ m.role[0] }}:{{ m.content }};{% endfor %}{{ 'a:?' if add_generation_prompt }}");
    assert_string_equal(shown(open_with(path, opens, 99)), "u:hi;a:[1;]u:2;a:[3;]/");
    wk_chat_template *moves = template_of("{{ messages | length }}{% for m in messages %}{{ m.content }}{% endfor %}");
    assert_refused(open_with(path, moves, 99), WK_ERROR_FORMAT, "line 1", "changes the earlier turns");
    assert_refused(open_with(path, template_of("{{ raise_exception('no users') }}"), 99), WK_ERROR_ARGUMENT, "line 1",
                   "no users");
    assert_refused(open_with(path, NULL, 99), WK_ERROR_ARGUMENT, "line 1", "chat template");

    corpus("d", CHAT(USER("hi") ", {\"role\": \"assistant\", \"content\": \"1\", \"weight\": 0}," ASSISTANT("2")));
    assert_string_equal(shown(open_with(path, opens, 99)), "u:hi;a:1;a:[2;]/");
    /* A template that wick cannot read is no reason to refuse plain texts. */
    assert_ok(open_with(put("d", FIRST, strlen(FIRST)), template_of("{% bad %}"), 99));
}

/* Each digit is one token. */
TEST(long_examples_are_cut_and_counted) {
    wk_dataset *data = cut_corpus("d",
                                  "{\"text\": \"123456\"}\n{\"text\": \"123\"}\n{\"text\": \"\"}\n"
                                  "{\"prompt\": \"1234\", \"completion\": \"5\"}\n{\"text\": \"1\"}",
                                  4);
    assert_string_equal(shown(data), "1[234]/1[23<|stop|>]/1[<|stop|>]/");
    const char *keys[] = {"records", "examples", "tokens", "labels", "cut", "cut_tokens", "skipped", "max_length"};
    const int64_t counts[] = {5, 3, 10, 7, 2, 5, 2, 4};
    for (size_t i = 0; i < COUNT_OF(keys); i++) assert_int_equal(counted(data, keys[i]), counts[i]);
    assert_int_equal(counted(cut_corpus("d", FIRST, 9999), "max_length"), 600);
    assert_refused(cut_corpus("d", GREETING, 4), WK_ERROR_LIMIT, "within 4 tokens");

    wk_loader_options options = WK_LOADER_DEFAULTS;
    options.batch_size = 3;
    wk_tensor *labels = wk_list_get(wk_loader_next(wk_loader_new(data, &options)), 1);
    assert_values(wk_ne(labels, wk_int(WK_NO_LABEL)), 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 0, 0);
}

TEST(plain_text_is_split_so_that_each_token_is_predicted_once) {
    assert_string_equal(shown(cut_corpus("d.txt", "\r\n123\r\n\r\n45\r\n\r\n", 4)), "1[23\n]/\n[\n45]/5[<|stop|>]/");
    assert_string_equal(shown(corpus("d", "[1] {x}")), "[[1] {x}<|stop|>]/");
    wk_corpus_options options = WK_CORPUS_DEFAULTS;
    options.format = WK_CORPUS_TEXT;
    assert_string_equal(
        shown(wk_corpus_open(put("d.json", "{\"1\"}", 5), tiny_model("llama"), tokenizer(), NULL, &options)),
        "{[\"1\"}<|stop|>]/");

    /* With a tokenizer that starts every text with <|start|>, every piece has it. */
    const char *source = wk_text_data(read_whole(formatted("%s/tokenizer.json", tiny_folder("llama"))));
    const char *marking = formatted(
        "%.*s, \"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": [{\"SpecialToken\": {\"id\": \"s\", "
        "\"type_id\": 0}}, {\"Sequence\": {\"id\": \"A\", \"type_id\": 0}}], \"pair\": [], \"special_tokens\": {\"s\": "
        "{\"id\": \"s\", \"ids\": [1], \"tokens\": [\"<|start|>\"]}}}}",
        (int)(strrchr(source, '}') - source), source);
    options.max_length = 4;
    assert_string_equal(shown(wk_corpus_open(put("d", "123456", 6), tiny_model("llama"),
                                             wk_tokenizer_parse(marking, strlen(marking)), NULL, &options)),
                        "<|start|>[123]/<|start|>3[45]/<|start|>5[6<|stop|>]/");
}

typedef struct {
    const char *path;
    wk_model *model;
    wk_tokenizer *tokenizer;
    wk_chat_template *chat;
    int64_t labels;
} reading;

static const void *read_corpus(void *context) {
    const reading *self = context;
    wk_corpus_options options = WK_CORPUS_DEFAULTS;
    options.max_length = 20;
    wk_config *summary =
        wk_corpus_summary(wk_corpus_open(self->path, self->model, self->tokenizer, self->chat, &options));
    if (!wk_failed(summary)) assert_int_equal(wk_config_int(summary, "labels"), self->labels);
    return summary;
}

TEST(no_failed_allocation_or_read_loses_data_silently) {
    const char *texts[] = {FIRST GREETING "{\"prompt\": \"1\", \"completion\": \"2\"}", "0123456789012345678901234"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        reading self = {scratch_path("d"), tiny_model("llama"), tokenizer(),
                        wk_chat_template_open(tiny_folder("llama"), NULL),
                        counted(cut_corpus("d", texts[i], 20), "labels")};
        assert_true(sweep_faults(FAULT_ALLOCATE, read_corpus, &self) > 10);
        assert_true(sweep_faults(FAULT_READ, read_corpus, &self) > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(text_is_decoded_from_every_unicode_encoding),
        CASE(records_are_the_same_however_they_are_laid_out),
        CASE(a_bad_record_is_refused_with_its_line),
        CASE(only_the_assistants_turns_are_predicted),
        CASE(long_examples_are_cut_and_counted),
        CASE(plain_text_is_split_so_that_each_token_is_predicted_once),
        CASE(no_failed_allocation_or_read_loses_data_silently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
