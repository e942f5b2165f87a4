/* safetensors. An input that starts with a brace is a header, up to a NUL, and a pattern for the data: it gets the
 * length before it and as much data as it asks for, which chance would seldom give. */
#include "base/integers.h"
#include "fuzz/tensor_files.h"
#include "io/json.h"
#include "io/numbers.h"

enum { MOST_DATA = 1 << 16 };

void write_seeds(void) {
    static const char header[] = "{\"__metadata__\":{\"format\":\"pt\",\"note\":\"a\",\"note\":\"b\"},"
                                 "\"flag\":{\"dtype\":\"BOOL\",\"shape\":[1],\"data_offsets\":[0,1]},"
                                 "\"odd\":{\"dtype\":\"BF16\",\"shape\":[1,32],\"data_offsets\":[1,65]},"
                                 "\"small\":{\"dtype\":\"F4\",\"shape\":[2,0,4],\"data_offsets\":[65,69]}}\0\1\2\3";
    static const char pair[] = "{\"a\":{\"dtype\":\"F32\",\"shape\":[],\"data_offsets\":[0,4]},"
                               "\"b\":{\"dtype\":\"F32\",\"shape\":[],\"data_offsets\":[4,8]}}";
    seed(header, sizeof header);
    seed(pair, sizeof pair);
    seed_file(save_sample("seed.safetensors"));
}

static int64_t data_asked_for(const char *header, size_t length) {
    json_document document;
    int64_t most = 0, end;
    if (!succeeded(json_parse(&document, header, length, "it", "fuzz"))) return 0;
    for (const json *key = json_first(document.root); key; key = json_next_key(key))
        if (json_integer(json_at(json_get(json_value_of(key), "data_offsets"), 1), &end)) most = larger(most, end);
    json_free(&document);
    return smaller(most, MOST_DATA);
}

void try_input(const uint8_t *bytes, size_t length) {
    const char *text = (const char *)bytes;
    buffer file = {0};
    if (length && *text == '{') {
        size_t header = strnlen(text, length), data = (size_t)data_asked_for(text, header);
        append_number(&file, header, 8);
        buffer_append(&file, text, header);
        for (size_t i = 0; i < data; i++)
            buffer_append_byte(&file, header < length ? text[header + i % (length - header)] : 0);
    } else buffer_append(&file, bytes, length);
    try_tensor_file(fuzz_file("in.safetensors", file.data, file.length), length);
    buffer_free(&file);
}
