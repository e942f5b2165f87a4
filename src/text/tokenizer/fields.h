/* Reading the fields of tokenizer.json. The first failure sticks, and after it reading is harmless, so a loader checks
 * only where it would otherwise go wrong. */
#pragma once
#include "base/memory.h"
#include "io/json.h"
#include "text/tokenizer/pattern.h"

enum { MAX_STEPS = 32 }; /* of one kind, such as normalizers */

typedef struct {
    const char *part; /* what is being read, for messages: "model" */
    void *failure;
} loading;

static inline span span_of_json(const json *string) {
    const char *text = json_string(string);
    return text ? (span){text, json_length(string)} : span_of("");
}

/* Fails with "part: reason". */
void loading_refuse(loading *self, wk_error_kind kind, const char *reason, ...) PRINTF_LIKE(3, 4);

/* Takes over a failure of something else, or NULL. */
void loading_adopt(loading *self, void *failure);

/* Fails for lack of memory unless `allocated`, which it returns. */
static inline bool loading_allocated(loading *self, bool allocated) {
    if (!allocated && !self->failure) self->failure = fail_out_of_memory();
    return allocated;
}

/* A member of this kind, or NULL after a failure. */
const json *field_required(loading *self, const json *members, const char *key, json_kind kind);

/* The same, but one that is absent or null is NULL with no failure. */
const json *field_optional(loading *self, const json *members, const char *key, json_kind kind);

bool field_flag(loading *self, const json *members, const char *key, bool otherwise);

/* A count or a size; `otherwise` if it is absent. */
int32_t field_count(loading *self, const json *members, const char *key, int32_t otherwise);

/* A required string of one character. */
uint32_t field_character(loading *self, const json *members, const char *key);

/* The position of a string among `names`, which end with NULL; `otherwise` if it is absent. */
int field_choice(loading *self, const json *members, const char *key, const char *const *names, int otherwise);

/* Compiles the step's "pattern", which is a "String" or a "Regex". */
void field_pattern(loading *self, const json *step, pattern **out);

/* A copy of the text, for span_free. */
span loading_copy(loading *self, span text);
span field_text(loading *self, const json *members, const char *key); /* of a required string */
static inline void span_free(span copy) { memory_free((char *)copy.data); }

/* Refuses a token of more than `most` bytes. */
void check_token_length(loading *self, span token, int most);

/* A value that must be an id; 0 after a failure. */
int32_t field_id(loading *self, const json *value, span token);

typedef struct {
    const json *at[MAX_STEPS];
    size_t count;
} step_list;

/* The steps of the tokenizer's member `part`, with every Sequence opened up; `children` is a Sequence's key. */
step_list field_steps(loading *self, const json *root, const char *part, const char *children);

static inline bool step_is(const json *step, const char *type) { return json_equals(json_get(step, "type"), type); }

/* Fails for a step whose type is none of `known`. */
void step_refuse(loading *self, const json *step, const char *known);
