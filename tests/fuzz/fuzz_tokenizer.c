/* Tokenizers. An input is a byte that says where the tokenizer comes from, a byte of options, a text to encode, and
 * then the tokenizer's files or parts. */
#include "base/memory.h"
#include "fuzz/fuzz.h"
#include "fuzz/parts.h"
#include "io/json.h"
#include <sys/stat.h>

#define FAMILIES FIXTURES "/text/families/"

enum { ROBERTA, BERT, T5, LLAMA, BYTE_LEVEL, INTACT, FROM_JSON = INTACT, FROM_LINES, FROM_MERGES, FROM_STEPS, SOURCES };
static const char *const paths[INTACT] = {FAMILIES "roberta.json", FAMILIES "bert.json", FAMILIES "t5.json",
                                          FAMILIES "llama.json", FIXTURES "/text/tokenizer.json"};
static wk_tokenizer *intact[INTACT];

/* Before the first input, which may leave no handle behind. */
__attribute__((constructor)) static void open_intact(void) {
    for (size_t i = 0; i < INTACT; i++) intact[i] = wk_tokenizer_open(paths[i]);
}

/* ---- A tokenizer from steps. Few changes to a file leave it sound, so here each byte picks a sound step. ---- */

/* In these ' stands for a quote, $ and & for the input's two strings, and ! for true or false. */
static const char *const added_tokens[] = {
    "{'content':$,'special':!,'normalized':!,'lstrip':!,'rstrip':!}",
    "{'content':&,'special':!,'normalized':!,'single_word':!,'lstrip':!}",
    "{'content':' ','special':!,'normalized':!,'lstrip':!,'rstrip':!}",
    NULL,
};
static const char *const normalizers[] = {
    "{'type':'BertNormalizer','lowercase':!,'strip_accents':!,'clean_text':!,'handle_chinese_chars':!}",
    "{'type':'Lowercase'}",
    "{'type':'NFC'}",
    "{'type':'NFKC'}",
    "{'type':'NFKD'}",
    "{'type':'Prepend','prepend':&}",
    "{'type':'Replace','pattern':{'Regex':$},'content':&}",
    "{'type':'Replace','pattern':{'String':&},'content':$}",
    "{'type':'Strip','strip_left':!,'strip_right':!}",
    "{'type':'StripAccents'}",
    NULL,
};
static const char *const pre_tokenizers[] = {
    "{'type':'BertPreTokenizer'}",
    "{'type':'ByteLevel','add_prefix_space':!,'use_regex':!}",
    "{'type':'Digits','individual_digits':!}",
    "{'type':'Metaspace','replacement':'▁','add_prefix_space':!,'split':!}",
    "{'type':'Metaspace','replacement':'a','prepend_scheme':'first','split':!}",
    "{'type':'Punctuation','behavior':'MergedWithPrevious'}",
    "{'type':'Split','pattern':{'Regex':$},'behavior':'Isolated','invert':!}",
    "{'type':'Split','pattern':{'Regex':$},'behavior':'Contiguous','invert':!}",
    "{'type':'Split','pattern':{'Regex':$},'behavior':'MergedWithNext','invert':!}",
    "{'type':'Split','pattern':{'String':&},'behavior':'Removed','invert':!}",
    "{'type':'Whitespace'}",
    NULL,
};
static const char *const decoders[] = {
    "{'type':'ByteFallback'}",
    "{'type':'ByteLevel'}",
    "{'type':'Fuse'}",
    "{'type':'Metaspace','replacement':'▁','add_prefix_space':!}",
    "{'type':'Replace','pattern':{'Regex':$},'content':&}",
    "{'type':'Strip','content':'a','start':1,'stop':2}",
    "{'type':'WordPiece','prefix':&,'cleanup':!}",
    NULL,
};
static const char *const models[] = {
    "{'type':'BPE','unk_token':'?','fuse_unk':!,'byte_fallback':!,'ignore_merges':!,'vocab':{'?':0,'a':1,'▁':2,'Ġ':3,"
    "'aa':4,'▁a':5,'ĠĠ':6,'<0xC3>':7,'<0xA9>':8,'Ã':9,'©':10},'merges':['a a','▁ a','Ġ Ġ']}",
    "{'type':'WordPiece','unk_token':'?','continuing_subword_prefix':'#','vocab':{'?':0,'a':1,'#a':2,'#é':3,$:4,&:5}}",
    "{'type':'Unigram','unk_id':0,'byte_fallback':!,'vocab':[['?',0],['a',-1],['▁a',-1.5],['<0xC3>',-9],['<0xA9>',-9],"
    "[$,-2],[&,-1e308]]}",
    NULL,
};

typedef struct {
    buffer file;
    span strings[2];
} composing;

static void put_step(composing *self, const char *step, unsigned flags) {
    for (; *step; step++) {
        span string = self->strings[*step == '&'];
        if (*step == '$' || *step == '&') json_write_string(&self->file, string.data, string.length);
        else if (*step == '!') buffer_append_text(&self->file, flags % 2 ? "true" : "false");
        else buffer_append(&self->file, *step == '\'' ? "\"" : step, 1);
        flags >>= *step == '!';
    }
}

static void put_steps(composing *self, const char *opening, const char *const *steps, span choices) {
    unsigned count = 1;
    while (steps[count]) count++;
    put_step(self, opening, 0);
    for (size_t i = 0; i < choices.length; i++) {
        unsigned choice = (unsigned char)choices.data[i];
        if (i) buffer_append_byte(&self->file, ',');
        put_step(self, steps[choice % count], choice / count);
    }
}

static wk_tokenizer *from_steps(span rest) {
    composing self = {0};
    for (size_t i = 0; i < COUNT_OF(self.strings); i++) self.strings[i] = take_part(&rest);
    put_steps(&self, "{'post_processor':{'type':'ByteLevel'},'model':", models, (span){take_part(&rest).data, 1});
    put_steps(&self, ",'added_tokens':[", added_tokens, take_part(&rest));
    put_steps(&self, "],'normalizer':{'type':'Sequence','normalizers':[", normalizers, take_part(&rest));
    put_steps(&self, "]},'pre_tokenizer':{'type':'Sequence','pretokenizers':[", pre_tokenizers, take_part(&rest));
    put_steps(&self, "]},'decoder':{'type':'Sequence','decoders':[", decoders, take_part(&rest));
    buffer_append_text(&self.file, "]}}");
    wk_tokenizer *tokenizer = wk_tokenizer_parse(self.file.data, self.file.length);
    buffer_free(&self.file);
    return tokenizer;
}

/* ---- From files ---- */

static wk_tokenizer *from_folder(const char *folder, const char *const *files, span rest) {
    mkdir(fuzz_path(folder), 0700);
    for (; *files; files++) {
        span content = take_part(&rest);
        fuzz_file(*files, content.data, content.length);
    }
    return wk_tokenizer_open(fuzz_path(folder));
}

static wk_tokenizer *tokenizer_from(int source, span rest) {
    static const char *const lines[] = {"lines/tokenizer_config.json", "lines/vocab.txt", NULL};
    static const char *const merges[] = {"merges/tokenizer_config.json", "merges/merges.txt", "merges/vocab.json",
                                         NULL};
    switch (source) {
    case FROM_JSON: return wk_tokenizer_parse(rest.data, rest.length);
    case FROM_LINES: return from_folder("lines", lines, rest);
    case FROM_MERGES: return from_folder("merges", merges, rest);
    case FROM_STEPS: return from_steps(rest);
    default: return intact[source];
    }
}

static const char *file_text(const char *path) {
    wk_text *text = wk_text_read(path);
    require(succeeded(text));
    return wk_text_data(text);
}

static void seed_parts(int source, const char *first, const char *second, const char *third) {
    buffer input = {0};
    buffer_format(&input, "%c%cThe Cafe\xCC\x81\xCC\xA3, ﬁne  世界 aaa 12 <mask> [MASK]</s>\1\r\n" NEXT_PART "%s",
                  source, 3 * source, first);
    if (second) buffer_format(&input, NEXT_PART "%s" NEXT_PART "%s", second, third);
    seed(input.data, input.length);
    buffer_free(&input);
}

void write_seeds(void) {
    static const char settings[] = "{\"do_lower_case\":true,\"pad_token\":{\"content\":\"a\"},\"added_tokens_decoder\":"
                                   "{\"9\":{\"content\":\"x\",\"lstrip\":true}},\"extra_special_tokens\":[\"x\"]}";
    static const char words[] = "(?i:'s|'t)|[^\\r\\n\\p{L}]?\\p{Han}+|\\p{N}{1,3}| ?[\\w[a-c]]+?|\\s+(?!\\S)|\\x20*$";
    for (int i = 0; i < INTACT; i++) {
        seed_parts(i, "", NULL, NULL);
        seed_parts(FROM_JSON, file_text(paths[i]), NULL, NULL);
    }
    seed_parts(FROM_LINES, settings, file_text(FAMILIES "bert/vocab.txt"), "");
    seed_parts(FROM_MERGES, settings, "#version\na t\n", "{\"a\":0,\"t\":1,\"at\":2}");
    seed_parts(FROM_MERGES, "{\"tokenizer_class\":\"RobertaTokenizer\"}", file_text(FAMILIES "roberta/merges.txt"),
               file_text(FAMILIES "roberta/vocab.json"));
    for (int i = 0; i < 11; i++) {
        buffer steps = {0};
        for (int part = 0; part < 5; part++) buffer_format(&steps, "%c" NEXT_PART, 231 + i);
        seed_parts(FROM_STEPS, words, "▁", steps.data);
        buffer_free(&steps);
    }
}

/* ---- What must hold ---- */

static const int64_t *values_of(const wk_tensor *tensor) {
    void *data;
    require(!wk_data(tensor, &data));
    return data;
}

static void check_stream(const wk_tokenizer *tokenizer, const wk_tensor *ids, bool skip_special) {
    wk_text *whole = wk_tokenizer_decode(tokenizer, ids, skip_special);
    if (!succeeded(whole)) return;
    span rest = span_of_text(whole);
    wk_decode_stream *stream = wk_decode_stream_new(tokenizer, skip_special);
    const int64_t *values = values_of(ids), count = wk_numel(ids);
    for (int64_t i = 0; i <= count; i++) {
        wk_text *text = i < count ? wk_decode_stream_push(stream, values[i]) : wk_decode_stream_finish(stream);
        span piece = span_of_text(text);
        require(succeeded(text) && utf8_is_valid(piece));
        require(piece.length <= rest.length && !memcmp(piece.data, rest.data, piece.length));
        rest = span_part(rest, piece.length, rest.length);
        wk_release(text);
    }
    require(!rest.length);
}

static void check_offsets(const wk_tensor *offsets, span text, wk_offsets unit) {
    const int64_t *at = values_of(offsets), *end = at + wk_numel(offsets);
    int64_t last = (int64_t)(unit == WK_OFFSETS_BYTES ? text.length : utf8_count(text));
    for (; at < end; at += 2) {
        require(0 <= at[0] && at[0] <= at[1] && at[1] <= last);
        if (unit == WK_OFFSETS_BYTES) require(!utf8_continues(text.data[at[0]]) && !utf8_continues(text.data[at[1]]));
    }
}

/* A row alone has the text's ids. Then a pair is cut and padded. */
static void check_batch(const wk_tokenizer *tokenizer, span text, const wk_tensor *ids, unsigned flags) {
    wk_encode_batch_options options = {sizeof options, flags & 1, flags & 2, .offsets = 1 + (flags >> 2 & 1)};
    const wk_text_pair rows[] = {{text.data}, {text.data, text.data}};
    wk_list *batch = wk_tokenizer_encode_batch(tokenizer, rows, 1, &options);
    require(succeeded(batch) && wk_numel(wk_list_get(batch, 0)) == wk_numel(ids));
    require(!wk_numel(ids) ||
            !memcmp(values_of(wk_list_get(batch, 0)), values_of(ids), (size_t)wk_numel(ids) * sizeof(int64_t)));
    check_offsets(wk_list_get(batch, 3), text, options.offsets);
    if (flags < 128) return;
    options.max_length = (int64_t)text.length % 16;
    options.truncation = (wk_truncation)(flags % 3);
    options.truncate_left = options.pad_left = flags >> 3 & 1;
    options.pad_to_multiple_of = flags >> 4 & 3;
    batch = wk_tokenizer_encode_batch(tokenizer, rows, 2, &options);
    if (succeeded(batch)) check_offsets(wk_list_get(batch, 3), text, options.offsets);
}

void try_input(const uint8_t *bytes, size_t length) {
    if (length < 2) return;
    int source = bytes[0] % SOURCES;
    unsigned flags = bytes[1];
    span rest = {(const char *)bytes + 2, length - 2}, text = take_part(&rest);
    wk_tokenizer *tokenizer = tokenizer_from(source, rest);
    require(succeeded(tokenizer) || source >= INTACT);
    if (wk_failed(tokenizer)) return;
    /* The bytes as ids, in orders that no text has. */
    check_stream(tokenizer, wk_cast(wk_from_data(text.data, WK_DIMS((int64_t)text.length), WK_U8, NULL), WK_I64),
                 flags & 4);

    wk_encode_options options = {sizeof options, flags & 1, flags & 2};
    wk_tensor *ids = wk_tokenizer_encode(tokenizer, text.data, text.length, &options);
    if (source < INTACT) require(succeeded(ids) == utf8_is_valid(text));
    if (!succeeded(ids)) return;
    check_stream(tokenizer, ids, flags & 4);
    if (source == ROBERTA && !options.add_special_tokens)
        require(span_equal(span_of_text(wk_tokenizer_decode(tokenizer, ids, false)), text));
    if (strlen(text.data) == text.length) check_batch(tokenizer, text, ids, flags);
}
