/* The chat API: folders and errors. tests/reference/test_chat_template.py holds the language against Jinja. */
#include "base/file.h"
#include "support/support.h"
#include "text/inputs.h"
#include "text/unicode.h"
#include <pthread.h>
#include <sys/stat.h>

static const wk_chat_message question[] = {{"system", "Be brief."}, {"user", "Why?"}};

static wk_text *render(const char *source, const char *variables) {
    return wk_chat_template_render(template_of(source), question, 2, true, variables);
}

static void assert_prompt(const wk_text *text, const char *expected) {
    assert_ok(text);
    assert_string_equal(wk_text_data(text), expected);
}

static const char *write_file(const char *name, const char *content) {
    const char *path = scratch_path(name);
    assert_ok(file_write_all(path, content, strlen(content), "test"));
    return scratch_path("");
}

static wk_text *render_folder(const char *folder, const char *name, const char *variables) {
    return wk_chat_template_render(wk_chat_template_open(folder, name), question, 2, true, variables);
}

static const char turns[] = "{% for m in messages %}\n"
                            "  {% if m.content %}\n"
                            "<{{ m.role }}>{{ m['content'] | trim }}\n"
                            "  {% endif %}\n"
                            "{% endfor %}\n"
                            "{{- '<assistant>' if add_generation_prompt }}\n";

TEST(blocks_are_trimmed_and_stripped) {
    wk_chat_template *chat = template_of(turns);
    assert_prompt(wk_chat_template_render(chat, question, 2, true, NULL), "<system>Be brief.\n<user>Why?\n<assistant>");
    assert_prompt(wk_chat_template_render(chat, question, 1, false, NULL), "<system>Be brief.\n");
}

TEST(messages_and_variables_are_only_data) {
    wk_chat_message message = {"user", "{{ raise_exception('x') }}{% for %}{# %s"};
    assert_prompt(wk_chat_template_render(template_of(turns), &message, 1, false, NULL),
                  "<user>{{ raise_exception('x') }}{% for %}{# %s\n");
    assert_prompt(render("{{ a }} {{ a | tojson }}", "{\"a\": \"{{ 1 }}\\\"\"}"), "{{ 1 }}\" \"{{ 1 }}\\\"\"");
}

TEST(tojson_escapes_as_python_does) {
    const char *variables = "{\"a\": \"\\\"\\\\/\\n\\r\\t\\b\\f\\u0000\\u001b\\u007f<é😀\"}";
    assert_prompt(render("{{ a | tojson }}", variables), "\"\\\"\\\\/\\n\\r\\t\\b\\f\\u0000\\u001b\x7F<é😀\"");
    assert_prompt(render("{{ {a[:2]: a[-4:]} | tojson(true) }}", variables),
                  "{\"\\\"\\\\\": \"\\u007f<\\u00e9\\ud83d\\ude00\"}");
}

/* The lines of a list of templates, in which ⏎ is a newline, each rendered with the variables of the fixtures. */
static wk_text *render_next(const char **list) {
    while (!strncmp(*list, "# ", 2)) *list = strchr(*list, '\n') + 1;
    if (!**list) return NULL;
    buffer source = {0};
    while (**list != '\n') {
        bool is_newline = !strncmp(*list, "⏎", strlen("⏎"));
        buffer_append(&source, is_newline ? "\n" : *list, 1);
        *list += is_newline ? strlen("⏎") : 1;
    }
    ++*list;
    wk_chat_template *chat = template_of(wk_text_data(buffer_to_text(&source)));
    return wk_chat_template_render(chat, NULL, 0, false, wk_text_data(wk_text_read(FIXTURES "/text/variables.json")));
}

TEST(the_language_renders_as_in_transformers) {
    json_document texts;
    assert_ok(json_read_file(&texts, FIXTURES "/text/rendered.json", "test"));
    const char *list = wk_text_data(wk_text_read(FIXTURES "/../reference/templates_rendered.txt"));
    for (const json *expected = json_first(texts.root); expected; expected = json_next(expected)) {
        wk_text *text = render_next(&list);
        assert_non_null(text);
        if (!UNICODE_HAS_TABLES && strstr(wk_error_message(text), "needs utf8proc")) continue;
        assert_ok(text);
        if (!json_present(expected)) continue; /* it tells the time */
        assert_string_equal(wk_text_data(text), json_string(expected));
        assert_int_equal(wk_text_length(text), json_length(expected));
        assert_memory_equal(wk_text_data(text), json_string(expected), json_length(expected));
    }
    assert_null(render_next(&list));
    json_free(&texts);
}

TEST(what_transformers_refuses_is_refused_with_its_line) {
    const char *list = wk_text_data(wk_text_read(FIXTURES "/../reference/templates_refused.txt"));
    int count = 0;
    for (wk_text *text; (text = render_next(&list)); count++)
        assert_non_null(strstr(wk_error_message(text), "line 1: "));
    assert_true(count > 50);
}

TEST(richer_messages_come_as_json) {
    wk_chat_template *chat = template_of("{{ messages }} {{ tools | tojson }} {{ documents }} {{ n }}");
    const char *variables = "{\"messages\": [{\"role\": \"a\", \"content\": null, \"calls\": [1e100, true]}], "
                            "\"tools\": [{\"f\": null}], \"n\": 7.120236347223045e-307}";
    assert_prompt(wk_chat_template_render(chat, NULL, 0, false, variables),
                  "[{'role': 'a', 'calls': [1e+100, True]}] [{\"f\": null}] None 7.120236347223045e-307");
    assert_refused(wk_chat_template_render(chat, question, 2, false, variables), WK_ERROR_ARGUMENT, "given twice");
}

TEST(bad_arguments_are_refused) {
    wk_chat_template *chat = template_of(turns);
    assert_refused(wk_chat_template_render(chat, NULL, 0, true, NULL), WK_ERROR_ARGUMENT, "no messages");
    assert_refused(wk_chat_template_render(chat, NULL, 1, true, NULL), WK_ERROR_ARGUMENT, "messages is NULL");
    assert_refused(wk_chat_template_render(chat, &(wk_chat_message){"user", NULL}, 1, true, NULL), WK_ERROR_ARGUMENT,
                   "the content of message 0 is NULL");
    assert_refused(wk_chat_template_render(chat, &(wk_chat_message){"user", "caf\xE9"}, 1, true, NULL),
                   WK_ERROR_ARGUMENT, "the content of message 0 is not UTF-8", "offset 3");
    assert_refused(render("", "[]"), WK_ERROR_ARGUMENT, "JSON object");
    assert_refused(render("", "{"), WK_ERROR_FORMAT, "variables");
    assert_refused(render("", "{\"tools\": [1]}"), WK_ERROR_ARGUMENT, "\"tools\" must be a list of objects");
    assert_refused(render("", "{\"add_generation_prompt\": false}"), WK_ERROR_ARGUMENT, "add_generation_prompt");
    assert_refused(render(NULL, NULL), WK_ERROR_ARGUMENT, "source is NULL");
    assert_refused(render("\n{{ raise_exception('Roles must ' ~ 'alternate') }}", NULL), WK_ERROR_ARGUMENT, "line 2",
                   "Roles must alternate");
    assert_in_range(strlen(wk_error_message(render("{{ raise_exception('é' * 9999) }}", NULL))), 1000, 1100);
}

TEST(what_is_unsupported_or_wrong_is_named_with_its_line) {
    static const char *const cases[][2] = {
        {"\n{% include 'x' %}", "line 2: the tag 'include' is not supported"},
        {"{% call m() %}{% endcall %}", "line 1: the tag 'call' is not supported"},
        {"{% for x in [] recursive %}{% endfor %}", "recursive loops"},
        {"\r\n\r\n{{ 1\n| round }}", "line 4: the filter 'round' is not supported"},
        {"{{ 'a' | safe + '<' }}", "the filter 'safe'"},
        {"{{ 'a' is lower }}", "the test 'lower' is not supported"},
        {"{{ 'a'.zfill(3) }}", "zfill() is not supported"},
        {"{{ cycler(1) }}", "cycler() is not supported"},
        {"{{ '%d' % 1 }}", "formatting a string with %"},
        {"{{ '{:3}'.format(1) }}", "{:3}"},
        {"{{ 'a'.find('a', 1) }}", "find is given 2 arguments"},
        {"{{ '1' | int(base=2) }}", "'base'"},
        {"{{ range(*[1]) }}", "unpacking"},
        {"{{ range(2) }}", "type range"},
        {"{{ strftime_now('%c') }}", "%c"},
        {"{# a\nb #}{{ 'a\nb' }}{{ tool.name }}", "line 3: 'tool' is undefined"},
        {"{{ messages[5].role }}", "'item 5 of a list' is undefined"},
        {"{{ '\\ud800' }}", "U+D800 is not a character"},
        {"{{ '\\N{DASH}' }}", "a backslash before N"},
        {"{{ 10.0 ** 400 }}", "no finite value"},
        {"{{ 1 is sameas 1 }}", "sameas is supported only"},
        {"{{ [] | sort(attribute='a,b') }}", "several attributes"},
        {"{{ [1] | map(size=1) }}", "map takes a filter"},
        {"{{ [1] | selectattr }}", "selectattr needs the name"},
        {"{{ dict([1, 2] | map('string')) }}", "needs pairs"},
        {"{% for x in [1] %}{{ loop.cycle() }}{% endfor %}", "cycle needs values"},
        {"{{ 'a' + 1 }}", "+ does not take str and int"},
        {"{% if 1 %}\n\nx", "line 3: expected 'endif', found the end of the template"},
        {"\n{{ 'a }}\n\n", "line 2: this string is never closed"},
        {"caf\xE9", "not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(render(cases[i][0], NULL), WK_ERROR_FORMAT, cases[i][1]);
}

TEST(a_long_conversation_is_within_the_limits) {
    enum { COUNT = 10000, LENGTH = 1000 };
    static wk_chat_message messages[COUNT];
    const char *content = repeated("", "x", LENGTH, "");
    for (size_t i = 0; i < COUNT; i++) messages[i] = (wk_chat_message){"user", content};
    wk_text *prompt = wk_chat_template_render(template_of(turns), messages, COUNT, false, NULL);
    assert_ok(prompt);
    assert_int_equal(wk_text_length(prompt), COUNT * (strlen("<user>\n") + LENGTH));
}

TEST(the_template_file_wins_over_the_config) {
    const char *folder =
        write_file("tokenizer_config.json", "{\"bos_token\": \"<s>\", \"eos_token\": {\"content\": \"</s>\"}, "
                                            "\"chat_template\": \"{{ bos_token }}old\"}");
    assert_prompt(render_folder(folder, NULL, NULL), "<s>old");
    write_file("chat_template.jinja", "\xEF\xBB\xBF{{ bos_token }}new{{ eos_token }}\r\n");
    assert_prompt(render_folder(folder, NULL, NULL), "<s>new</s>");
    assert_prompt(render_folder(folder, NULL, "{\"bos_token\": \"\"}"), "new</s>");
    write_file("chat_template.jinja", "\n{% block a %}");
    assert_refused(wk_chat_template_open(folder, NULL), WK_ERROR_FORMAT, "chat_template.jinja", "line 2", "'block'");
    write_file("chat_template.jinja", "");
    assert_refused(wk_chat_template_open(folder, NULL), WK_ERROR_FORMAT, "chat_template.jinja", "empty");
}

TEST(templates_have_names) {
    const char *folder =
        write_file("tokenizer_config.json", "{\"chat_template\": [{\"name\": \"default\", \"template\": \"a\"}, "
                                            "{\"name\": \"tool_use\", \"template\": \"b\"}]}");
    assert_prompt(render_folder(folder, NULL, NULL), "a");
    assert_prompt(render_folder(folder, NULL, "{\"tools\": []}"), "b");
    assert_prompt(render_folder(folder, "default", "{\"tools\": []}"), "a");
    assert_prompt(render_folder(folder, "tool_use", NULL), "b");
    assert_refused(render_folder(folder, "rag", NULL), WK_ERROR_ARGUMENT, "'rag'", "['default', 'tool_use']");
}

TEST(named_templates_may_be_files_or_an_object) {
    const char *folder =
        write_file("tokenizer_config.json", "{\"chat_template\": {\"default\": \"a\", \"rag\": \"b\"}}");
    assert_prompt(render_folder(folder, "rag", NULL), "b");
    assert_int_equal(mkdir(scratch_path("additional_chat_templates"), 0700), 0);
    write_file("additional_chat_templates/rag.jinja", "c");
    write_file("additional_chat_templates/notes.txt", "d");
    assert_prompt(render_folder(folder, "rag", NULL), "c");
    assert_refused(render_folder(folder, NULL, NULL), WK_ERROR_ARGUMENT, "'default', only ['rag']");
}

TEST(a_model_may_have_no_template) {
    assert_null(wk_chat_template_open(scratch_path(""), NULL));
    const char *folder = write_file("tokenizer_config.json", "{\"chat_template\": null}");
    assert_null(wk_chat_template_open(folder, NULL));
    assert_refused(render_folder(folder, NULL, NULL), WK_ERROR_ARGUMENT, "no chat template");
    assert_refused(wk_chat_template_open(scratch_path("absent"), NULL), WK_ERROR_IO, "absent");
    const char *const damaged[] = {"{\"chat_template\": 1}", "{\"chat_template\": [{\"template\": \"a\"}]}", "[]", "{"};
    for (size_t i = 0; i < COUNT_OF(damaged); i++)
        assert_refused(wk_chat_template_open(write_file("tokenizer_config.json", damaged[i]), NULL), WK_ERROR_FORMAT,
                       "tokenizer_config.json");
}

TEST(case_beyond_ascii_needs_the_tables) {
    assert_prompt(render("{{ 'aB c' | title }} {{ 'é' | trim }}", NULL), "Ab C é");
#ifdef WICK_HAVE_TEXT
    assert_prompt(render("{{ 'straße' | upper }} {{ 'ΟΔΟΣ İ' | lower }}", NULL), "STRASSE οδος i\xCC\x87");
#else
    assert_refused(render("{{ 'straße' | upper }}", NULL), WK_ERROR_FORMAT, "utf8proc");
#endif
}

/* It fills several blocks of memory, and grows every kind of buffer. */
static const char busy[] =
    "{% set n = namespace(all=[]) %}{% macro m(x) %}{{ x | tojson(true, 1) }}{% endmacro %}"
    "{% for i in range(200) if i % 50 == 0 %}{% set n.all = n.all + [m({'k': i / 8})] %}{% endfor %}"
    "{{ (n.all | sort | join).upper().replace('\\n', '').split() }}{{ bos_token }}{{ v[::-1] }}";
static const char busy_prompt[] =
    "['{', '\"K\":', '0.0}{', '\"K\":', '12.5}{', '\"K\":', '18.75}{', '\"K\":', '6.25}']<s>ba";
static const char busy_variables[] = "{\"v\": \"ab\", \"bos_token\": \"<s>\"}";

static const void *open_and_render(void *folder) {
    wk_text *prompt = render_folder(folder, NULL, busy_variables);
    if (!wk_failed(prompt)) assert_prompt(prompt, busy_prompt);
    return prompt;
}

TEST(every_fault_is_an_error) {
    write_file("tokenizer_config.json", "{\"bos_token\": \"<b>\"}");
    void *folder = (void *)write_file("chat_template.jinja", busy);
    assert_true(sweep_faults(FAULT_ALLOCATE, open_and_render, folder) > 30);
    assert_true(sweep_faults(FAULT_OPEN, open_and_render, folder) > 1);
    assert_true(sweep_faults(FAULT_READ, open_and_render, folder) > 1);
}

/* NULL if every prompt was right. */
static void *render_repeatedly(void *chat) {
    bool right = true;
    for (int i = 0; i < 100; i++) {
        wk_text *prompt = wk_chat_template_render(chat, question, 2, true, busy_variables);
        right &= !strcmp(wk_text_data(prompt), busy_prompt);
        wk_release(prompt);
    }
    return right ? NULL : chat;
}

TEST(threads_share_a_template) {
    wk_chat_template *chat = template_of(busy);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, render_repeatedly, chat), 0);
    void *mine = render_repeatedly(chat), *theirs;
    assert_int_equal(pthread_join(other, &theirs), 0);
    assert_null(mine);
    assert_null(theirs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(blocks_are_trimmed_and_stripped),
        CASE(messages_and_variables_are_only_data),
        CASE(tojson_escapes_as_python_does),
        CASE(the_language_renders_as_in_transformers),
        CASE(what_transformers_refuses_is_refused_with_its_line),
        CASE(richer_messages_come_as_json),
        CASE(bad_arguments_are_refused),
        CASE(what_is_unsupported_or_wrong_is_named_with_its_line),
        CASE(a_long_conversation_is_within_the_limits),
        CASE(the_template_file_wins_over_the_config),
        CASE(templates_have_names),
        CASE(named_templates_may_be_files_or_an_object),
        CASE(a_model_may_have_no_template),
        CASE(case_beyond_ascii_needs_the_tables),
        CASE(every_fault_is_an_error),
        CASE(threads_share_a_template),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
