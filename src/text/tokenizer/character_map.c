/* The table is a double-array trie over bytes. A unit of 32 bits holds its own label (bits 0 to 7), whether a key ends
 * there (bit 8) and the offset of its children (from bit 10, times 256 if bit 9 is set); a child's position is the
 * parent's, XOR that offset, XOR the byte. The child for byte 0 has bit 31 set, and holds where the replacement lies.
 */
#include "text/tokenizer/character_map.h"
#include "text/unicode.h"

static bool append_base64(buffer *out, span text) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    while (text.length && text.data[text.length - 1] == '=') text.length--;
    uint32_t bits = 0, count = 0;
    for (size_t i = 0; i < text.length; i++) {
        const char *digit = memchr(digits, text.data[i], sizeof digits - 1);
        if (!digit) return false;
        bits = bits << 6 | (uint32_t)(digit - digits);
        if ((count += 6) >= 8) buffer_append_byte(out, (char)(bits >> (count -= 8)));
    }
    return true;
}

static uint32_t little_endian(const char *data) {
    const unsigned char *bytes = (const unsigned char *)data;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

void character_map_load(character_map *self, loading *load, const json *step) {
    const char *key = "precompiled_charsmap";
    bool is_base64 = append_base64(&self->bytes, span_of_json(field_required(load, step, key, JSON_STRING)));
    if (!loading_allocated(load, !self->bytes.failed)) return;
    span all = span_of_buffer(&self->bytes);
    if (!is_base64 || all.length < 4 || little_endian(all.data) > all.length - 4) {
        loading_refuse(load, WK_ERROR_FORMAT, "\"%s\" is %s", key, is_base64 ? "cut short" : "not base64");
        return;
    }
    self->unit_count = little_endian(all.data) / 4;
    self->replacements = span_part(all, 4 + 4 * self->unit_count, all.length);
    loading_adopt(load, utf8_check(self->replacements, WK_ERROR_FORMAT, "tokenizer", key));
}

/* What lies outside the table has a label that no byte has. */
static uint32_t unit_at(const character_map *self, size_t at) {
    return at < self->unit_count ? little_endian(self->bytes.data + 4 + 4 * at) : UINT32_MAX;
}

static size_t children_offset(uint32_t unit) { return (size_t)(unit >> 10) << (unit & 0x200 ? 8 : 0); }

/* The replacement of the shortest key that starts the text, as in `tokenizers`; or NULL. */
static const char *replacement_of(const character_map *self, span text) {
    size_t at = children_offset(unit_at(self, 0));
    for (size_t i = 0; i < text.length && text.data[i]; i++) {
        at ^= (unsigned char)text.data[i];
        uint32_t unit = unit_at(self, at);
        if ((unit & 0x800000FF) != (unsigned char)text.data[i]) return NULL;
        at ^= children_offset(unit);
        if (!(unit & 0x100)) continue;
        size_t start = unit_at(self, at) & 0x7FFFFFFF;
        bool is_sound = start < self->replacements.length && !utf8_continues(self->replacements.data[start]);
        return is_sound ? self->replacements.data + start : NULL;
    }
    return NULL;
}

/* Copies what is still due before the part, and then its replacement, if it has one. The new characters take the old
 * ones' origins in turn. */
static bool replace_part(const character_map *self, rewriting *out, traced from, size_t *copied, size_t start,
                         size_t end) {
    const char *found = replacement_of(self, span_part(from.text, start, end));
    if (!found) return false;
    rewrite_copy(out, traced_part(from, *copied, start));
    *copied = end;
    span replacement = span_of(found);
    for (size_t at = 0, next = start; at < replacement.length;) {
        rewrite_character(out, utf8_next(replacement, &at), origin_of(from, start, start + 1));
        if (next < end) utf8_next(from.text, &next);
        if (next < end) start = next;
    }
    return true;
}

void character_map_run(const character_map *self, rewriting *out, traced from) {
    enum { LONGEST_CLUSTER = 5 }; /* in bytes; a longer one is looked up character by character */
    span text = from.text;
    size_t copied = 0;
    for (size_t start = 0, end; start < text.length && rewrite_has_room(out); start = end) {
        bool is_plain =
            start + 1 < text.length && text.data[start] != '\r' && !((text.data[start] | text.data[start + 1]) & 0x80);
        end = is_plain ? start + 1 : unicode_cluster_end(text, start);
        if (!is_plain && end - start <= LONGEST_CLUSTER && replace_part(self, out, from, &copied, start, end)) continue;
        for (size_t at = start; start < end && rewrite_has_room(out); start = at) {
            utf8_next(text, &at);
            replace_part(self, out, from, &copied, start, at);
        }
    }
    rewrite_copy(out, traced_part(from, copied, text.length));
}
