/* Chat templates. An input is a template, a message's content, and the JSON of variables, which may be empty. */
#include "base/memory.h"
#include "fuzz/fuzz.h"
#include "fuzz/parts.h"

enum { SPECIAL_IDS = 5 }; /* the tokenizer's first, each of which starts with "<" */
static wk_tokenizer *tokenizer;

/* Before the first input, which may leave no handle behind. */
__attribute__((constructor)) static void open_tokenizer(void) {
    tokenizer = wk_tokenizer_open(FIXTURES "/text/families/roberta.json");
}

static void seed_template(span source, const char *variables) {
    buffer input = {0};
    buffer_append_span(&input, source);
    buffer_format(&input, NEXT_PART " Hé, <s>{{ n }}\"</s>\n" NEXT_PART "%s", variables);
    seed(input.data, input.length);
    buffer_free(&input);
}

static span read_file(const char *path) {
    wk_text *text = wk_text_read(path);
    require(succeeded(text));
    return span_of_text(text);
}

static void seed_lines(const char *path, const char *variables) {
    for (const char *line = read_file(path).data, *end; (end = strchr(line, '\n')); line = end + 1)
        if (*line != '#') seed_template((span){line, (size_t)(end - line)}, variables);
}

void write_seeds(void) {
    static const char values[] =
        "{\"s\":\" Héllo, wörld\\n\",\"n\":7,\"xs\":[3,1,2],\"d\":{\"b\":1,\"A\":[1.5,null,true]},"
        "\"people\":[{\"name\":\"bo\",\"age\":9},{\"name\":\"Al\",\"age\":30}]}";
    static const char tools[] =
        "{\"bos_token\":\"<s>\",\"messages\":[{\"role\":\"user\",\"content\":\"a\"},{\"role\":\"assistant\","
        "\"content\":"
        "\"\",\"reasoning\":\"b\",\"tool_calls\":[{\"function\":{\"name\":\"f\",\"arguments\":{\"x\":1}}}]}],\"tools\":"
        "[{\"function\":{\"name\":\"f\",\"parameters\":{\"properties\":{\"x\":{\"type\":\"integer\"}}}}}]}";
    static const char *const models[] = {FIXTURES "/text/brackets.jinja", FIXTURES "/text/headers.jinja",
                                         FIXTURES "/text/reasoning.jinja", FIXTURES "/text/schema.jinja"};
    seed_lines(FIXTURES "/../reference/templates_rendered.txt", values);
    seed_lines(FIXTURES "/../reference/templates_refused.txt", values);
    for (size_t i = 0; i < 2 * COUNT_OF(models); i++) seed_template(read_file(models[i / 2]), i % 2 ? tools : "");
    seed_template(span_of("{% for m in messages %}{% set s = m.content %}{{ s | trim | tojson }}{{ s.split('s') }}"
                          "{{ s.replace('n', '') | upper | lower }}{{ s[::-1][::-1] ~ s * 2 }}{% endfor %}"),
                  "");
}

/* The ids spell the prompt, and no special token is among them unless the template could have written one. */
static void check_ids(const wk_tensor *ids, span prompt, span source) {
    require(span_equal(span_of_text(wk_tokenizer_decode(tokenizer, ids, false)), prompt));
    if (memchr(source.data, '<', source.length) || memchr(source.data, '\\', source.length)) return;
    void *data;
    require(!wk_data(ids, &data));
    for (int64_t i = 0; i < wk_numel(ids); i++) require(((const int64_t *)data)[i] >= SPECIAL_IDS);
}

static bool mentions(span text, const char *word) {
    for (size_t at = 0; at < text.length; at++)
        if (!strncmp(text.data + at, word, strlen(word))) return true;
    return false;
}

void try_input(const uint8_t *bytes, size_t length) {
    span rest = {(const char *)bytes, length};
    span source = take_part(&rest), content = take_part(&rest), variables = take_part(&rest);
    wk_chat_template *chat = wk_chat_template_parse(source.data, source.length);
    if (!succeeded(chat)) return;
    const wk_chat_message messages[] = {{"system", "s>"}, {"user", content.data}, {"assistant", content.data}};
    size_t count = mentions(variables, "\"messages\"") ? 0 : COUNT_OF(messages);
    const char *json = variables.length ? variables.data : NULL;
    wk_text *prompt = wk_chat_template_render(chat, messages, count, true, json);
    if (!succeeded(prompt)) return;
    require(utf8_is_valid(span_of_text(prompt)));
    /* A long prompt only takes time, and one with the time in it may change. */
    if (wk_text_length(prompt) > 10000 || mentions(source, "strftime_now")) return;
    wk_tensor *ids = wk_chat_prompt_ids(chat, tokenizer, messages, count, json);
    if (!succeeded(ids)) require(wk_error_kind_of(ids) == WK_ERROR_LIMIT);
    else if (!json) check_ids(ids, span_of_text(prompt), source);
}
