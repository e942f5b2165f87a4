/* Stripping, searching, replacing and changing case, as Python does. */
#include "text/jinja/strings.h"

bool string_is_space(uint32_t code) { return unicode_is_space(code) || (code >= 0x1C && code <= 0x1F); }

span string_strip_characters(engine *e, span text, span characters, string_side side) {
    size_t start = 0, end = text.length;
    for (size_t at = 0; side & SIDE_LEFT && at < end; start = at) {
        utf8_next(text, &at);
        if (string_find(e, characters, span_part(text, start, at), 0) == NOT_FOUND) break;
    }
    for (size_t at = end; side & SIDE_RIGHT && at > start; end = at) {
        utf8_previous(text, &at);
        if (string_find(e, characters, span_part(text, at, end), 0) == NOT_FOUND) break;
    }
    return span_part(text, start, end);
}

/* The plain search, with every byte that it compares counted as work. */
static size_t search(engine *e, span text, span wanted, size_t first, size_t places, int direction) {
    if (e->failure) return NOT_FOUND;
    size_t compared = 0, found = NOT_FOUND;
    for (size_t at = first; places && found == NOT_FOUND; places--, at += (size_t)direction) {
        size_t same = 0;
        while (same < wanted.length && text.data[at + same] == wanted.data[same]) same++;
        if (same == wanted.length) found = at;
        compared += same + 1;
        if (compared / BYTES_PER_STEP > MAX_RENDER_STEPS) break;
    }
    return engine_scan(e, compared) ? found : NOT_FOUND;
}

size_t string_find(engine *e, span text, span wanted, size_t start) {
    if (start + wanted.length > text.length) return NOT_FOUND;
    return search(e, text, wanted, start, text.length - wanted.length - start + 1, 1);
}

size_t string_find_last(engine *e, span text, span wanted, size_t end) {
    return wanted.length > end ? NOT_FOUND : search(e, text, wanted, end - wanted.length, end - wanted.length + 1, -1);
}

span string_next_line(span *rest) {
    size_t end = 0, next = 0;
    for (; end < rest->length; end = next) {
        uint32_t code = utf8_next(*rest, &next);
        if (code == '\r' && next < rest->length && rest->data[next] == '\n') next++;
        if ((code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
            code == 0x2029)
            break;
    }
    span line = span_part(*rest, 0, end);
    *rest = span_part(*rest, next, rest->length);
    return line;
}

span string_replace(engine *e, span text, span old, span with, int64_t count) {
    draft out = {0};
    size_t copied = 0;
    for (size_t from = 0, at; count && (at = string_find(e, text, old, from)) != NOT_FOUND; count -= count > 0) {
        draft_write(e, &out, span_part(text, copied, at));
        draft_write(e, &out, with);
        from = copied = at + old.length;
        if (old.length) continue;
        /* The empty string lies between characters, and at both ends. */
        if (from == text.length) break;
        utf8_next(text, &from);
    }
    draft_write(e, &out, span_part(text, copied, text.length));
    return draft_finish(e, &out);
}

bool string_needs_tables(engine *e, span text, const char *purpose) {
    if (!UNICODE_HAS_TABLES && utf8_count(text) != text.length)
        engine_refuse(e, "%s text that is not ASCII needs utf8proc, which this build lacks", purpose);
    return !e->failure;
}

/* Whether the nearest character on one side that is not an accent or the like has a case. */
static bool cased_beside(span text, size_t at, bool before) {
    while (before ? at > 0 : at < text.length) {
        uint32_t code = before ? utf8_previous(text, &at) : utf8_next(text, &at);
        if (!unicode_is_case_ignorable(code)) return unicode_is_cased(code);
    }
    return false;
}

static void append_lower(buffer *out, span text, size_t start, size_t end) {
    span letter = span_part(text, start, end);
    if (span_is(letter, "Σ") && cased_beside(text, start, true) && !cased_beside(text, end, false))
        buffer_append_text(out, "ς");
    else unicode_append_lowercase(out, letter);
}

static bool raises_next(letter_case wanted, uint32_t code) {
    if (wanted == CASE_TITLE) return !unicode_is_cased(code);
    if (wanted == CASE_JINJA_TITLE) return string_is_space(code) || (code && code < 0x80 && strchr("-({[<", (int)code));
    return wanted == CASE_UPPER;
}

span string_change_case(engine *e, span text, letter_case wanted) {
    /* A character costs far more here than in a copy. */
    if (!engine_scan(e, 8 * text.length) || !string_needs_tables(e, text, "changing the case of")) return span_of("");
    draft out = {0};
    const char *marks = marks_in(e, text);
    bool raise = wanted != CASE_LOWER;
    for (size_t start = 0, end = 0; start < text.length; start = end) {
        uint32_t code = utf8_next(text, &end);
        size_t written = out.bytes.length;
        if (raise) unicode_append_uppercase(&out.bytes, code, wanted == CASE_CAPITALIZE || wanted == CASE_TITLE);
        else append_lower(&out.bytes, text, start, end);
        if (marks && marks[start]) draft_mark(&out, written);
        raise = raises_next(wanted, code);
    }
    return draft_finish(e, &out);
}
