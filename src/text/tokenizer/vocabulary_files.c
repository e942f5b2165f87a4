/* Folders from before tokenizer.json. Their files hold only a vocabulary; the steps around it are those of the class
 * that transformers would choose, with the settings of tokenizer_config.json. */
#include "base/file.h"
#include "text/tokenizer/files.h"
#include "text/tokenizer/vocabulary.h"
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <wick/text.h>

enum { UNK, SEP, PAD, CLS, MASK, BOS, EOS, ROLES };
static const char *const roles[ROLES] = {"unk_token",  "sep_token", "pad_token", "cls_token",
                                         "mask_token", "bos_token", "eos_token"};

typedef struct {
    enum { BERT, GPT2, ROBERTA } kind;
    const char *names[12]; /* each is a model_type, and in other capitals the start of a class's name */
    const char *tokens[ROLES];
} family;

static const family families[] = {
    {BERT,
     {"bert", "distilbert", "electra", "mobilebert", "squeezebert", "convbert", "layoutlm", "ernie"},
     {"[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}},
    {GPT2, {"gpt2", "gpt_neo", "gptj"}, {[UNK] = "<|endoftext|>", [BOS] = "<|endoftext|>", [EOS] = "<|endoftext|>"}},
    {ROBERTA, {"roberta", "bart", "longformer"}, {"<unk>", "</s>", "<pad>", "<s>", "<mask>", "<s>", "</s>"}},
};

typedef struct {
    buffer *out;
    loading *load;
    const tokenizer_files *files;
    const char *folder;
    const family *family;
    int64_t role_ids[ROLES]; /* or -1 */
    vocabulary numbered;
} describing;

static bool family_has(const family *each, span name) {
    for (const char *const *known = each->names; *known; known++)
        if (strlen(*known) == name.length && !strncasecmp(*known, name.data, name.length)) return true;
    return false;
}

/* By the class that the settings name, or else by the model's type, or else by the files. */
static void choose_family(describing *self, bool is_word_piece) {
    json_document config = {0};
    const json *named = field_optional(self->load, self->files->settings.root, "tokenizer_class", JSON_STRING);
    if (!named) loading_adopt(self->load, read_folder_json(&config, self->folder, "config.json", "tokenizer"));
    if (!named) named = json_get(config.root, "tokenizer_class");
    if (!json_string(named)) named = json_get(config.root, "model_type");
    span whole = span_of_json(named), name = whole;
    const char *suffix = strstr(name.data, "Tokenizer");
    if (suffix) name.length = (size_t)(suffix - name.data);
    self->family = &families[is_word_piece ? BERT : GPT2];
    if (!is_word_piece && family_has(&families[ROBERTA], name)) self->family = &families[ROBERTA];
    if (whole.length && !family_has(self->family, name))
        loading_refuse(
            self->load, WK_ERROR_FORMAT,
            "the steps of \"%.*s\" are not known; save the tokenizer with transformers to get a tokenizer.json",
            SHOWN(whole));
    json_free(&config);
}

static span role_token(const describing *self, int role) {
    span given = special_token_of(self->files, roles[role]);
    return given.length || !self->family->tokens[role] ? given : span_of(self->family->tokens[role]);
}

static const char *flag_text(const describing *self, const char *key, bool otherwise) {
    return field_flag(self->load, self->files->settings.root, key, otherwise) ? "true" : "false";
}

static void put_string(buffer *out, span text) { json_write_string(out, text.data, text.length); }

static void separate(buffer *out) {
    if (!out->failed && !strchr("[{", out->data[out->length - 1])) buffer_append_byte(out, ',');
}

/* ---- The model ---- */

/* A text file of the folder, without the blank lines at its end. Release it. */
static wk_text *read_lines(describing *self, const char *name, span *lines) {
    enum { MAX_LINES_BYTES = 32 << 20 };
    char *path = path_join(self->folder, name);
    buffer bytes = {0};
    wk_text *text = path ? file_read_all(path, MAX_LINES_BYTES, &bytes, "tokenizer") : fail_out_of_memory();
    if (!text) text = wk_text_decode(buffer_text(&bytes), bytes.length, path);
    buffer_free(&bytes);
    memory_free(path);
    *lines = span_of("");
    self->load->part = name;
    if (is_failure(text)) {
        loading_adopt(self->load, text);
        return NULL;
    }
    *lines = (span){wk_text_data(text), wk_text_length(text)};
    while (lines->length && strchr(" \t\n", lines->data[lines->length - 1])) lines->length--;
    if (!lines->length) loading_refuse(self->load, WK_ERROR_FORMAT, "it is empty");
    return text;
}

/* Takes the first line off, and gives it without the blanks at its ends. No token has any. */
static span take_line(span *lines) {
    const char *end = memchr(lines->data, '\n', lines->length);
    span line = {lines->data, end ? (size_t)(end - lines->data) : lines->length};
    *lines = span_part(*lines, line.length + (end != NULL), lines->length);
    while (line.length && strchr(" \t", line.data[line.length - 1])) line.length--;
    while (line.length && strchr(" \t", line.data[0])) line = span_part(line, 1, line.length);
    return line;
}

static void note_roles(describing *self, const span tokens[ROLES], span token, int64_t id) {
    for (int role = 0; role < ROLES; role++)
        if (span_equal(tokens[role], token)) self->role_ids[role] = id;
}

static void put_word_piece(describing *self, const span tokens[ROLES]) {
    buffer_append_text(self->out,
                       "\"model\":{\"type\":\"WordPiece\",\"continuing_subword_prefix\":\"##\",\"unk_token\":");
    put_string(self->out, tokens[UNK]);
    buffer_append_text(self->out, ",\"vocab\":{");
    span lines;
    wk_text *text = read_lines(self, "vocab.txt", &lines);
    for (int64_t id = 0; lines.length; id++) {
        span token = take_line(&lines);
        if (!token.length)
            loading_refuse(self->load, WK_ERROR_FORMAT,
                           "line %" PRId64 " is blank, which would shift the id of every later token", id + 1);
        note_roles(self, tokens, token, id);
        separate(self->out);
        put_string(self->out, token);
        buffer_format(self->out, ":%" PRId64, id);
    }
    buffer_append_text(self->out, "}}");
    wk_release(text);
}

static void put_bpe(describing *self, const span tokens[ROLES]) {
    buffer_append_text(self->out, "\"model\":{\"type\":\"BPE\",\"merges\":[");
    span lines;
    wk_text *text = read_lines(self, "merges.txt", &lines);
    while (lines.length) {
        span merge = take_line(&lines);
        if (!merge.length) continue;
        separate(self->out);
        put_string(self->out, merge);
    }
    wk_release(text);
    buffer_append_text(self->out, "],\"vocab\":");
    json_document vocab = {0};
    self->load->part = "vocab.json";
    loading_adopt(self->load, read_folder_json(&vocab, self->folder, "vocab.json", "tokenizer"));
    json_write(self->out, vocab.root);
    for (const json *key = json_first(vocab.root); key && !self->load->failure; key = json_next_key(key))
        note_roles(self, tokens, span_of_json(key), field_id(self->load, json_value_of(key), span_of_json(key)));
    json_free(&vocab);
    buffer_append_byte(self->out, '}');
}

/* ---- The steps around it ---- */

static void put_role(describing *self, const char *key, int role) {
    if (self->role_ids[role] < 0)
        loading_refuse(self->load, WK_ERROR_FORMAT, "it lacks the %s \"%.*s\"", roles[role],
                       SHOWN(role_token(self, role)));
    buffer_format(self->out, ",\"%s\":[\"\",%" PRId64 "]", key, self->role_ids[role]);
}

static void put_bert_steps(describing *self) {
    bool lowers = field_flag(self->load, self->files->settings.root, "do_lower_case", true);
    buffer_format(
        self->out,
        "\"normalizer\":{\"type\":\"BertNormalizer\",\"lowercase\":%s,\"strip_accents\":%s,\"handle_chinese_chars\":%s}"
        ",\"pre_tokenizer\":{\"type\":\"BertPreTokenizer\"},\"decoder\":{\"type\":\"WordPiece\",\"prefix\":\"##\"},",
        lowers ? "true" : "false", flag_text(self, "strip_accents", lowers),
        flag_text(self, "tokenize_chinese_chars", true));
}

static void put_byte_level_steps(describing *self) {
    static const char *const unsupported[] = {"add_bos_token", "add_eos_token"};
    for (size_t i = 0; i < COUNT_OF(unsupported) && self->family->kind == GPT2; i++)
        if (field_flag(self->load, self->files->settings.root, unsupported[i], false))
            loading_refuse(self->load, WK_ERROR_FORMAT, "\"%s\" is supported only through a tokenizer.json",
                           unsupported[i]);
    buffer_format(
        self->out,
        "\"pre_tokenizer\":{\"type\":\"ByteLevel\",\"add_prefix_space\":%s},\"decoder\":{\"type\":\"ByteLevel\"},",
        flag_text(self, "add_prefix_space", false));
}

/* ---- Added tokens. New ones are numbered in the order of the list, so those that have an id come first. ---- */

typedef struct {
    int64_t id;
    const json *token;
} numbered_token;

static int compare_ids(const void *a, const void *b) {
    int64_t first = ((const numbered_token *)a)->id, second = ((const numbered_token *)b)->id;
    return (first > second) - (first < second);
}

/* `token` is an object with the token's flags, or anything else. */
static void put_added(describing *self, span content, const json *token, bool special) {
    static const char *const flags[] = {"single_word", "lstrip", "rstrip", "normalized"};
    separate(self->out);
    buffer_append_text(self->out, "{\"content\":");
    put_string(self->out, content);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        buffer_format(self->out, ",\"%s\":", flags[i]);
        json_write(self->out, json_get(token, flags[i]));
    }
    buffer_format(self->out, ",\"special\":%s}",
                  special || json_is_true(json_get(token, "special")) ? "true" : "false");
}

/* From "added_tokens_decoder", which has tokens by id, or from added_tokens.json, which has ids by token. */
static void put_numbered(describing *self, const json *members, bool by_id) {
    numbered_token *tokens = memory_zeroed(json_count(members), sizeof *tokens), *end = tokens;
    if (!loading_allocated(self->load, tokens)) return;
    for (const json *key = json_first(members); key; key = json_next_key(key))
        *end++ = by_id ? (numbered_token){strtoll(json_string(key), NULL, 10), json_value_of(key)}
                       : (numbered_token){field_id(self->load, json_value_of(key), span_of_json(key)), key};
    qsort(tokens, json_count(members), sizeof *tokens, compare_ids);
    for (const numbered_token *each = tokens; each < end; each++)
        put_added(self, token_content(each->token), each->token, false);
    memory_free(tokens);
}

/* The tokens of "added_tokens_decoder" by content. An id is where the token's object lies after `members`. */
static void index_numbered(describing *self, const json *members) {
    if (!loading_allocated(self->load, vocabulary_init(&self->numbered, json_count(members)))) return;
    for (const json *key = json_first(members); key; key = json_next_key(key)) {
        const json *token = json_value_of(key);
        loading_allocated(self->load,
                          vocabulary_add(&self->numbered, token_content(token), (int32_t)(token - members)));
    }
}

/* A special token keeps the flags that the numbered ones give it. */
static void put_special(describing *self, span content, const json *token, const json *numbered) {
    if (self->load->failure) return;
    int32_t place = vocabulary_id(&self->numbered, content);
    put_added(self, content, place == NO_TOKEN ? token : numbered + place, true);
}

static void put_added_tokens(describing *self) {
    json_document older = {0};
    const json *numbered = field_optional(self->load, self->files->settings.root, "added_tokens_decoder", JSON_OBJECT);
    if (!numbered) loading_adopt(self->load, read_folder_json(&older, self->folder, "added_tokens.json", "tokenizer"));
    buffer_append_text(self->out, "\"added_tokens\":[");
    if (!self->load->failure) put_numbered(self, numbered ? numbered : older.root, numbered);
    json_free(&older);
    index_numbered(self, numbered);
    static const int order[] = {BOS, EOS, UNK, SEP, PAD, CLS, MASK};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        put_special(self, role_token(self, order[i]), special_token_setting(self->files, roles[order[i]]), numbered);
    static const char *const lists[] = {"additional_special_tokens", "extra_special_tokens"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const json *list = special_token_setting(self->files, lists[i]);
        for (const json *each = json_is(list, JSON_ARRAY) ? json_first(list) : NULL; each; each = json_next(each))
            put_special(self, token_content(each), each, numbered);
    }
    vocabulary_free(&self->numbered);
    buffer_append_text(self->out, "],");
}

void describe_vocabulary_files(buffer *out, loading *load, const tokenizer_files *files, const char *folder,
                               bool is_word_piece) {
    describing self = {out, load, files, folder};
    load->part = "the tokenizer's settings";
    choose_family(&self, is_word_piece);
    span tokens[ROLES];
    for (int role = 0; role < ROLES; role++) {
        tokens[role] = role_token(&self, role);
        self.role_ids[role] = -1;
    }
    buffer_append_byte(out, '{');
    put_added_tokens(&self);
    if (is_word_piece) put_bert_steps(&self);
    else put_byte_level_steps(&self);
    const char *prefix = flag_text(&self, "add_prefix_space", false), *trims = flag_text(&self, "trim_offsets", true);
    if (is_word_piece) put_word_piece(&self, tokens);
    else put_bpe(&self, tokens);
    if (self.family->kind != GPT2) {
        buffer_format(out, ",\"post_processor\":{\"type\":\"%sProcessing\",\"add_prefix_space\":%s,\"trim_offsets\":%s",
                      is_word_piece ? "Bert" : "Roberta", prefix, trims);
        put_role(&self, "cls", CLS);
        put_role(&self, "sep", SEP);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, '}');
}
