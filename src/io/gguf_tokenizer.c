/* A GGUF file's keys as tokenizer.json and tokenizer_config.json. */
#include "base/memory.h"
#include "io/gguf_sentencepiece.h"
#include <inttypes.h>
#include <string.h>

#define WORDS_WITH_DIGITS(digits)                                                                                      \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits                                               \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORDS                                                                                                    \
    "[^\\r\\n\\p{L}\\p{N}]?" UPPER "*" LOWER "+|[^\\r\\n\\p{L}\\p{N}]?" UPPER "+" LOWER                                \
    "*|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

const gguf_splitter gguf_splitters[] = {
    {{"gpt-2", "phi-2", "olmo", "mpt"}, {GPT2_WORDS}},
    {{"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b"}, {"\\p{N}", GPT2_WORDS}},
    {{"llama-bpe", "llama3", "llama-v3", "falcon3"}, {WORDS_WITH_DIGITS("\\p{N}{1,3}")}, true, true},
    {{"smaug-bpe", "dbrx"}, {WORDS_WITH_DIGITS("\\p{N}{1,3}")}},
    {{"qwen2", "deepseek-r1-qwen", "stablelm2"}, {WORDS_WITH_DIGITS("\\p{N}")}},
    {{"tekken"}, {CASED_WORDS}, true, true},
    {{"default"}, {"[\\p{P}\\$\\+<=>\\^~\\|]+", GPT2_WORDS, "\\p{N}+", "[0-9][0-9][0-9]"}},
    {{NULL}},
};

const gguf_special_token gguf_special_tokens[] = {
    {"bos_token", GGUF_TOKENIZER("bos_token_id")},
    {"eos_token", GGUF_TOKENIZER("eos_token_id")},
    {"unk_token", GGUF_TOKENIZER("unknown_token_id")},
    {"pad_token", GGUF_TOKENIZER("padding_token_id")},
    {NULL},
};

const char *const gguf_stop_keys[] = {GGUF_TOKENIZER("eos_token_id"), GGUF_TOKENIZER("eot_token_id"),
                                      GGUF_TOKENIZER("eom_token_id")};

/* ---- Tokens ---- */

int64_t translated_id(const gguf_translation *self, const char *key, int64_t count) {
    int64_t id = wk_config_int_or(self->settings, key, -1);
    if (id == -1 || id == UINT32_MAX) return -1; /* how writers say that there is none */
    if (id >= 0 && id < count) return id;
    translation_refuse(self, key, "the vocabulary has %" PRId64 " tokens", count);
    return -1;
}

int64_t gguf_token_id(const gguf_header *header, const char *spelling) {
    gguf_items tokens;
    if (!gguf_items_of(gguf_find(header, GGUF_TOKENIZER("tokens")), &tokens) || tokens.type != GGUF_STRING) return -1;
    for (size_t id = 0; id < tokens.count; id++)
        if (span_is(gguf_next_string(&tokens), spelling)) return (int64_t)id;
    return -1;
}

/* A required list of strings; an empty one after a refusal. */
static gguf_items strings_of(const gguf_translation *self, const char *key) {
    gguf_items items;
    if (gguf_items_of(gguf_find(self->file->gguf, key), &items) && (items.type == GGUF_STRING || !items.count))
        return items;
    wk_config_refuse(self->settings, key, "it must be a list of strings");
    return (gguf_items){0};
}

static void put_string(buffer *out, span text) { json_write_string(out, text.data, text.length); }

static void put_token(buffer *out, gguf_items tokens, int64_t id) {
    for (int64_t i = 0; i < id; i++) gguf_next_string(&tokens);
    put_string(out, gguf_next_string(&tokens));
}

/* Without the key, there are none and every token is normal. */
static gguf_items types_of(const gguf_translation *self, size_t count) {
    const gguf_entry *entry = gguf_find(self->file->gguf, GGUF_TOKENIZER("token_type"));
    gguf_items types;
    if (gguf_items_of(entry, &types) && gguf_type_is_integer(types.type) && types.count == count) return types;
    if (entry)
        wk_config_refuse(self->settings, GGUF_TOKENIZER("token_type"), "it must hold one integer for each token");
    return (gguf_items){0};
}

static void separate(buffer *out) {
    if (!out->failed && !strchr("[{", out->data[out->length - 1])) buffer_append_byte(out, ',');
}

static void put_added_tokens(buffer *out, gguf_items tokens, gguf_items types) {
    buffer_append_text(out, ",\"added_tokens\":[");
    for (size_t id = 0; id < types.count; id++) {
        span token = gguf_next_string(&tokens);
        int64_t type = gguf_next_integer(&types);
        if (type != TOKEN_UNKNOWN && type != TOKEN_CONTROL && type != TOKEN_USER_DEFINED) continue;
        separate(out);
        buffer_format(out, "{\"id\":%zu,\"content\":", id);
        put_string(out, token);
        buffer_format(out,
                      ",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":%s}",
                      type == TOKEN_USER_DEFINED ? "false" : "true");
    }
    buffer_append_byte(out, ']');
}

/* By hand, since printf would take most of the time that a tokenizer needs to load. */
static void put_id(buffer *out, size_t id) {
    char digits[24], *end = digits + sizeof digits, *start = end;
    do *--start = (char)('0' + id % 10);
    while (id /= 10);
    *--start = ':';
    buffer_append(out, start, (size_t)(end - start));
}

/* Leaves the model's object open, for its options and its merges. */
static void begin_model(buffer *out, gguf_items tokens, gguf_items types) {
    buffer_append_text(out, ",\"model\":{\"type\":\"BPE\",\"vocab\":{");
    for (size_t id = 0; id < tokens.count; id++) {
        span token = gguf_next_string(&tokens);
        if (types.count && gguf_next_integer(&types) == TOKEN_UNUSED) continue;
        separate(out);
        put_string(out, token);
        put_id(out, id);
    }
    buffer_append_byte(out, '}');
}

/* ---- The steps around the model ---- */

static const gguf_splitter *splitter_of(const gguf_translation *self) {
    const char *name = wk_config_string_or(self->settings, GGUF_TOKENIZER("pre"), "default");
    for (const gguf_splitter *each = gguf_splitters; each->names[0]; each++)
        for (size_t i = 0; i < COUNT_OF(each->names) && each->names[i]; i++)
            if (strcmp(name, each->names[i]) == 0) return each;
    wk_config_refuse(self->settings, GGUF_TOKENIZER("pre"), "wick knows no pre-tokenizer of that name");
    return gguf_splitters;
}

static void put_splits(buffer *out, const gguf_splitter *splitter) {
    static const char bytes[] =
        "{\"type\":\"ByteLevel\",\"add_prefix_space\":false,\"trim_offsets\":true,\"use_regex\":false}";
    buffer_append_text(out, ",\"normalizer\":null,\"pre_tokenizer\":{\"type\":\"Sequence\",\"pretokenizers\":[");
    for (size_t i = 0; i < MOST_SPLITS && splitter->patterns[i]; i++) {
        buffer_append_text(out,
                           "{\"type\":\"Split\",\"behavior\":\"Isolated\",\"invert\":false,\"pattern\":{\"Regex\":");
        json_write_string(out, splitter->patterns[i], strlen(splitter->patterns[i]));
        buffer_append_text(out, "}},");
    }
    buffer_format(out, "%s]},\"decoder\":%s", bytes, bytes);
}

/* The id that the switch `key` puts around every text, or -1. */
static int64_t framing_id(const gguf_translation *self, const char *key, bool usual, const char *id_key, size_t count) {
    if (!wk_config_bool_or(self->settings, key, usual)) return -1;
    int64_t id = translated_id(self, id_key, (int64_t)count);
    if (id < 0) wk_config_refuse(self->settings, id_key, "the tokenizer is to add that token to every text");
    return id;
}

static void put_frame(buffer *out, const int64_t ids[2], char sequence) {
    buffer_format(out, "%s{\"Sequence\":{\"id\":\"%c\",\"type_id\":0}}%s",
                  ids[0] < 0 ? "" : "{\"SpecialToken\":{\"id\":\"0\",\"type_id\":0}},", sequence,
                  ids[1] < 0 ? "" : ",{\"SpecialToken\":{\"id\":\"1\",\"type_id\":0}}");
}

static void put_post_processor(const gguf_translation *self, gguf_items tokens, bool adds_bos) {
    buffer *out = self->out;
    const int64_t ids[] = {
        framing_id(self, GGUF_TOKENIZER("add_bos_token"), adds_bos, GGUF_TOKENIZER("bos_token_id"), tokens.count),
        framing_id(self, GGUF_TOKENIZER("add_eos_token"), false, GGUF_TOKENIZER("eos_token_id"), tokens.count)};
    if (ids[0] < 0 && ids[1] < 0) return;
    buffer_append_text(out, ",\"post_processor\":{\"type\":\"TemplateProcessing\",\"single\":[");
    put_frame(out, ids, 'A');
    buffer_append_text(out, "],\"pair\":[");
    put_frame(out, ids, 'A');
    buffer_append_byte(out, ',');
    put_frame(out, ids, 'B');
    buffer_append_text(out, "],\"special_tokens\":{");
    for (int i = 0; i < 2; i++) {
        if (ids[i] < 0) continue;
        separate(out);
        buffer_format(out, "\"%d\":{\"id\":\"%d\",\"ids\":[%" PRId64 "],\"tokens\":[", i, i, ids[i]);
        put_token(out, tokens, ids[i]);
        buffer_append_text(out, "]}");
    }
    buffer_append_text(out, "}}");
}

static bool has_tokenizer(const gguf_translation *self) {
    const char *model = wk_config_string_or(self->settings, GGUF_TOKENIZER("model"), "none");
    return strcmp(model, "none") != 0 && strcmp(model, "no_vocab") != 0;
}

static void put_byte_level(const gguf_translation *self, gguf_items tokens, gguf_items types) {
    if (wk_config_bool_or(self->settings, GGUF_TOKENIZER("add_space_prefix"), false))
        wk_config_refuse(self->settings, GGUF_TOKENIZER("add_space_prefix"), "only false is supported");
    const gguf_splitter *splitter = splitter_of(self);
    put_splits(self->out, splitter);
    put_post_processor(self, tokens, splitter->adds_bos);
    begin_model(self->out, tokens, types);
    buffer_format(self->out, ",\"ignore_merges\":%s,\"merges\":[", splitter->ignore_merges ? "true" : "false");
    gguf_items merges = strings_of(self, GGUF_TOKENIZER("merges"));
    for (size_t i = 0; i < merges.count; i++) {
        separate(self->out);
        put_string(self->out, gguf_next_string(&merges));
    }
    buffer_append_text(self->out, "]}");
}

/* As in llama.cpp, the space goes before the text and after each added token. */
static void put_sentencepiece(const gguf_translation *self, gguf_items tokens, gguf_items types) {
    bool adds_space = wk_config_bool_or(self->settings, GGUF_TOKENIZER("add_space_prefix"), true);
    buffer_format(self->out,
                  ",\"normalizer\":{\"type\":\"Sequence\",\"normalizers\":[%s"
                  "{\"type\":\"Replace\",\"pattern\":{\"String\":\" \"},\"content\":\"\\u2581\"}]}",
                  adds_space ? "{\"type\":\"Prepend\",\"prepend\":\"\\u2581\"}," : "");
    buffer_format(self->out,
                  ",\"decoder\":{\"type\":\"Sequence\",\"decoders\":["
                  "{\"type\":\"Replace\",\"pattern\":{\"String\":\"\\u2581\"},\"content\":\" \"},"
                  "{\"type\":\"ByteFallback\"},{\"type\":\"Fuse\"}%s]}",
                  adds_space ? ",{\"type\":\"Strip\",\"content\":\" \",\"start\":1,\"stop\":0}" : "");
    put_post_processor(self, tokens, true);
    begin_model(self->out, tokens, types);
    int64_t unknown = translated_id(self, GGUF_TOKENIZER("unknown_token_id"), (int64_t)tokens.count);
    if (tokens.count) {
        buffer_append_text(self->out, ",\"unk_token\":");
        put_token(self->out, tokens, unknown < 0 ? 0 : unknown);
    }
    buffer_append_text(self->out, ",\"fuse_unk\":true,\"byte_fallback\":true,\"merges\":[");
    translate_scores(self, tokens, types);
    buffer_append_text(self->out, "]}");
}

void translate_tokenizer(const gguf_translation *self) {
    if (!has_tokenizer(self)) return;
    const char *model = wk_config_string(self->settings, GGUF_TOKENIZER("model"));
    bool is_sentencepiece = strcmp(model, "llama") == 0;
    if (!is_sentencepiece && strcmp(model, "gpt2") != 0)
        wk_config_refuse(self->settings, GGUF_TOKENIZER("model"),
                         "only \"gpt2\" (byte-level BPE) and \"llama\" (SentencePiece's BPE) are supported");
    gguf_items tokens = strings_of(self, GGUF_TOKENIZER("tokens")), types = types_of(self, tokens.count);
    buffer_append_text(self->out, "{\"version\":\"1.0\"");
    put_added_tokens(self->out, tokens, types);
    if (is_sentencepiece) put_sentencepiece(self, tokens, types);
    else put_byte_level(self, tokens, types);
    buffer_append_byte(self->out, '}');
}

/* ---- tokenizer_config.json ---- */

static void put_templates(const gguf_translation *self) {
    const gguf_header *header = self->file->gguf;
    const size_t stem = strlen(GGUF_TEMPLATE);
    size_t count = 0;
    for (size_t i = 0; i < header->count; i++) {
        const gguf_entry *each = &header->entries[i];
        span key = each->key;
        if (key.length < stem || memcmp(key.data, GGUF_TEMPLATE, stem) != 0) continue;
        if (key.length > stem && key.data[stem] != '.') continue;
        if (key.length == stem) wk_config_string(self->settings, GGUF_TEMPLATE);
        if (each->type != GGUF_STRING) continue;
        buffer_append_text(self->out, count++ ? ",{\"name\":" : ",\"chat_template\":[{\"name\":");
        if (key.length == stem) buffer_append_text(self->out, "\"default\"");
        else json_write_string(self->out, key.data + stem + 1, key.length - stem - 1);
        buffer_append_text(self->out, ",\"template\":");
        put_string(self->out, gguf_next_string(&(gguf_items){GGUF_STRING, 1, each->value}));
        buffer_append_byte(self->out, '}');
    }
    if (count) buffer_append_byte(self->out, ']');
}

void translate_tokenizer_config(const gguf_translation *self) {
    if (!has_tokenizer(self)) return;
    gguf_items tokens = strings_of(self, GGUF_TOKENIZER("tokens"));
    buffer_append_text(self->out, "{\"tokenizer_class\":\"PreTrainedTokenizerFast\"");
    for (const gguf_special_token *each = gguf_special_tokens; each->name; each++) {
        int64_t id = translated_id(self, each->key, (int64_t)tokens.count);
        if (id < 0) continue;
        buffer_format(self->out, ",\"%s\":", each->name);
        put_token(self->out, tokens, id);
    }
    put_templates(self);
    buffer_append_byte(self->out, '}');
}
