/* A message's content stays text on its way to ids. Expected ids come from `tokenizers` (fixtures/make_chat.py), or
 * follow from vocabularies of a few tokens. */
#include "support/support.h"
#include "text/inputs.h"

#ifdef WICK_HAVE_TEXT

static wk_tensor *prompt(const wk_tokenizer *tokenizer, const char *source, const char *content) {
    return wk_chat_prompt_ids(template_of(source), tokenizer, &(wk_chat_message){"s", content}, 1, NULL);
}

TEST(only_the_template_writes_special_tokens) {
    json_document file;
    assert_ok(json_read_file(&file, FIXTURES "/text/prompts.json", "test"));
    const json *contents = json_get(file.root, "contents"), *prompts = json_get(file.root, "prompts");
    const wk_chat_message messages[] = {{"user", json_string(json_at(contents, 0))},
                                        {"user", json_string(json_at(contents, 1))}};
    assert_true(json_count(prompts) > 10);
    for (const json *row = json_first(prompts); row; row = json_next(row)) {
        wk_tokenizer *tokenizer =
            wk_tokenizer_open(repeated(FIXTURES "/text/", "", 0, json_string(json_get(row, "tokenizer"))));
        wk_chat_template *chat = template_of(json_string(json_get(row, "template")));
        assert_close(wk_chat_prompt_ids(chat, tokenizer, messages, 2, NULL), integers_of(json_get(row, "ids")), 0);
    }
    json_free(&file);
}

#define CONTENT "{{ messages[0].content }}"
#define LETTERS "'model': {'vocab': {'<': 0, 's': 1, '>': 2, 'x': 3, '▁': 4}, 'merges': []}"
enum { OPEN, S, CLOSE, X, MARK, FIRST_ADDED, SECOND_ADDED };

TEST(content_cannot_complete_or_spoil_a_token) {
    wk_tokenizer *tokenizer = tokenizer_of(
        "{" LETTERS ", 'added_tokens': [{'content': '<s>', 'special': true}, {'content': '<s>x', 'special': true}]}");
    assert_values(prompt(tokenizer, "<" CONTENT ">", "s"), OPEN, S, CLOSE);
    assert_values(prompt(tokenizer, "<{{ messages[0].role }}>", "s"), FIRST_ADDED);
    assert_values(prompt(tokenizer, "<s>" CONTENT "<s>x", "x"), FIRST_ADDED, X, SECOND_ADDED);
    assert_values(prompt(tokenizer, "{% set kept %}<s>" CONTENT "{% endset %}{{ kept[:3] }}{{ kept[3:] }}", "<s>"),
                  FIRST_ADDED, OPEN, S, CLOSE);
}

TEST(messages_tools_and_documents_in_variables_stay_text) {
    wk_tokenizer *tokenizer = tokenizer_of("{" LETTERS ", 'added_tokens': [{'content': '<s>', 'special': true}]}");
    const char *variables =
        "{\"messages\": [{\"role\": \"s\", \"content\": [{\"text\": \"<s>\", \"<s>\": 1}]}], "
        "\"tools\": [{\"role\": \"<s>\", \"<s>\": 1}], \"documents\": [{\"text\": \"<s>\"}], \"mine\": \"<s>\"}";
    const char *const guarded[] = {"{{ messages[0].content[0].text }}", "{{ messages[0].content[0] | list | last }}",
                                   "{{ tools[0].role }}", "{{ tools[0] | list | last }}", "{{ documents[0].text }}"};
    for (size_t i = 0; i < COUNT_OF(guarded); i++)
        assert_values(wk_chat_prompt_ids(template_of(guarded[i]), tokenizer, NULL, 0, variables), OPEN, S, CLOSE);
    assert_values(
        wk_chat_prompt_ids(template_of("{{ messages[0].role }}"), tokenizer, &(wk_chat_message){"<s>", ""}, 1, NULL),
        OPEN, S, CLOSE);
    assert_values(wk_chat_prompt_ids(template_of("<{{ messages[0].role }}>{{ mine }}"), tokenizer, NULL, 0, variables),
                  FIRST_ADDED, FIRST_ADDED);
}

TEST(a_token_that_is_not_special_stays_one) {
    assert_values(prompt(tokenizer_of("{" LETTERS ", 'added_tokens': [{'content': '<s>'}]}"), CONTENT, "<s>"),
                  FIRST_ADDED);
}

TEST(a_normalizer_makes_no_special_token_of_content) {
#define NORMALIZED(steps)                                                                                              \
    "{" LETTERS ", 'added_tokens': [{'content': '<s>', 'special': true, 'normalized': true}], "                        \
    "'normalizer': {'type': 'Sequence', 'normalizers': [" steps "]}}"
    wk_tokenizer *folding = tokenizer_of(NORMALIZED("{'type': 'NFKC'}, {'type': 'Lowercase'}"));
    assert_values(prompt(folding, "＜S>" CONTENT "<s>", "＜S＞"), FIRST_ADDED, OPEN, S, CLOSE, FIRST_ADDED);
    /* As in Llama 2, the token is sought as "▁<s>", and so takes the content's last space. */
    wk_tokenizer *marking = tokenizer_of(NORMALIZED(
        "{'type': 'Prepend', 'prepend': '▁'}, {'type': 'Replace', 'pattern': {'String': ' '}, 'content': '▁'}"));
    assert_values(prompt(marking, "<s>" CONTENT "<s>", " <s> "), FIRST_ADDED, MARK, OPEN, S, CLOSE, FIRST_ADDED);
}

TEST(nor_does_a_model_that_has_the_token) {
    enum { WHOLE = 4, UNKNOWN };
#define SPECIAL "'added_tokens': [{'content': '<s>', 'special': true}, {'content': '?', 'special': true}]"
    wk_tokenizer *unigram =
        tokenizer_of("{" SPECIAL ", 'model': {'unk_id': 5, 'vocab': [['<', -1], ['s', -1], ['>', -1], ['x', -1], "
                     "['<s>', 0], ['?', 0]]}}");
    assert_values(prompt(unigram, CONTENT "<s>", "x<s>xy<s>"), X, OPEN, S, CLOSE, X, UNKNOWN, OPEN, S, CLOSE, WHOLE);
    wk_tokenizer *bpe = tokenizer_of("{" SPECIAL ", 'model': {'vocab': {'<': 0, 's': 1, '>': 2, '<s': 3, '<s>': 4}, "
                                     "'merges': ['< s', '<s >']}}");
    assert_values(prompt(bpe, CONTENT "<s>", "<s>"), OPEN, S, CLOSE, WHOLE);
}

TEST(a_rendered_prompt_is_encoded_as_transformers_does) {
    wk_text *text = wk_chat_template_render(template_of(CONTENT), &(wk_chat_message){"user", "<s>"}, 1, true, NULL);
    assert_values(encode(tokenizer_of("{" LETTERS ", " SPECIAL "}"), wk_text_data(text)), FIRST_ADDED);
}

static const void *prompt_again(void *tokenizer) {
    wk_tensor *ids = prompt(tokenizer, "<s>{{ messages[0].content | upper | lower | tojson }}", "<s>\n");
    const int64_t expected[] = {FIRST_ADDED, OPEN, S, CLOSE}; /* the rest has no tokens */
    void *data;
    wk_error *error = wk_data(ids, &data);
    if (error) return error;
    assert_int_equal(wk_numel(ids), COUNT_OF(expected));
    assert_memory_equal(data, expected, sizeof expected);
    return ids;
}

TEST(no_fault_loses_the_marks) {
    assert_true(sweep_faults(FAULT_ALLOCATE, prompt_again, tokenizer_of("{" LETTERS ", " SPECIAL "}")) > 20);
}

TEST(a_missing_part_is_named) {
    assert_refused(prompt(NULL, CONTENT, "a"), WK_ERROR_ARGUMENT, "tokenizer");
    assert_refused(wk_chat_prompt_ids(NULL, NULL, NULL, 0, NULL), WK_ERROR_ARGUMENT, "encode plain text instead");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(only_the_template_writes_special_tokens),
        CASE(content_cannot_complete_or_spoil_a_token),
        CASE(messages_tools_and_documents_in_variables_stay_text),
        CASE(a_token_that_is_not_special_stays_one),
        CASE(a_normalizer_makes_no_special_token_of_content),
        CASE(nor_does_a_model_that_has_the_token),
        CASE(a_rendered_prompt_is_encoded_as_transformers_does),
        CASE(no_fault_loses_the_marks),
        CASE(a_missing_part_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

TEST(a_build_without_text_says_so) {
    assert_refused(wk_chat_prompt_ids(template_of("a"), tokenizer_of("{}"), &(wk_chat_message){"user", "a"}, 1, NULL),
                   WK_ERROR_FORMAT, "WICK_TEXT=ON");
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(a_build_without_text_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
