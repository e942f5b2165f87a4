/* The pickle machine's binary instructions, of protocols 2 to 5, as Python's pickletools describes them. */
#include "io/pickle.h"
#include "base/integers.h"
#include "base/memory.h"
#include "io/numbers.h"
#include <string.h>

enum { LONGEST_NAME = 200, NEWEST_PROTOCOL = 5 };

typedef struct {
    pickle_reader *reader;
    const char *at, *end;
    void *failure;            /* the first; the functions below give false or NULL once they have set it */
    pickle_value stack, memo; /* as lists; a NULL on the stack is a mark, and in the memo an unset place */
} machine;

static const char dict_class; /* the callee of a name that makes a dict */

bool pickle_equals(const pickle_value *value, const char *text) {
    return value->kind == PICKLE_TEXT && value->length == strlen(text) && memcmp(value->text, text, value->length) == 0;
}

void pickle_free(pickle_reader *self) {
    while (self->newest) {
        pickle_value *value = self->newest;
        self->newest = value->older;
        if (pickle_has_items(value)) memory_free(value->items);
        memory_free(value);
    }
}

/* ---- Failing, and reading operands ---- */

void *pickle_fail_long(const mapped_bytes *file) {
    return fail(WK_ERROR_LIMIT, file->op, "the pickle in %s is longer than the limit of %d bytes", file->path,
                PICKLE_MAX_BYTES);
}

static bool refuse(machine *self, void *failure) {
    self->failure = failure;
    return false;
}

static bool damaged(machine *self, const char *problem) {
    const mapped_bytes *file = self->reader->file;
    return refuse(self, fail(WK_ERROR_FORMAT, file->op, "%s is damaged: its pickle %s", file->path, problem));
}

static const char *take(machine *self, uint64_t bytes) {
    const mapped_bytes *file = self->reader->file;
    if (bytes > (uint64_t)(self->end - self->at))
        self->failure =
            fail(WK_ERROR_FORMAT, file->op, "%s is cut short or damaged: its pickle ends too early", file->path);
    else if ((self->reader->bytes += bytes) > PICKLE_MAX_BYTES) self->failure = pickle_fail_long(file);
    else return (self->at += bytes) - bytes;
    return NULL;
}

static bool take_number(machine *self, size_t bytes, uint64_t *number) {
    const char *at = take(self, bytes);
    *number = at ? number_at(at, bytes) : 0;
    return at;
}

static bool take_line(machine *self, pickle_value *line) {
    const char *end = memchr(self->at, '\n', (size_t)(self->end - self->at));
    *line =
        (pickle_value){.kind = PICKLE_TEXT, .text = self->at, .length = (size_t)((end ? end : self->end) - self->at)};
    return take(self, line->length + 1);
}

/* ---- The stack ---- */

static bool extend(machine *self, pickle_value *list, pickle_value *const *items, size_t count) {
    if (!count) return true;
    self->reader->steps += count; /* a call copies its arguments, which may be many and be used again */
    if (!memory_reserve(&list->items, &list->capacity, list->count + count, sizeof *items))
        return refuse(self, fail_out_of_memory());
    memcpy(list->items + list->count, items, count * sizeof *items);
    list->count += count;
    return true;
}

static bool push(machine *self, pickle_value *value) {
    pickle_value *stack = &self->stack;
    if (!memory_reserve(&stack->items, &stack->capacity, stack->count + 1, sizeof value))
        return refuse(self, fail_out_of_memory());
    stack->items[stack->count++] = value;
    return true;
}

static pickle_value *make(machine *self, pickle_value content) {
    pickle_value *value = memory_allocate(sizeof *value);
    if (!value) {
        refuse(self, fail_out_of_memory());
        return NULL;
    }
    *value = content;
    value->older = self->reader->newest;
    return self->reader->newest = value;
}

static pickle_value *make_container(machine *self, pickle_kind kind, const void *callee) {
    return make(self, (pickle_value){.kind = kind, .items = NULL, .count = 0, .capacity = 0, .callee = callee});
}

/* Takes what `make` gave. */
static bool push_made(machine *self, pickle_value *value) { return value && push(self, value); }

/* Takes off the top `count` values, none of them a mark. They stay where they are until the next push. */
static pickle_value **pop(machine *self, size_t count) {
    pickle_value *stack = &self->stack;
    size_t found = 0;
    while (found < count && found < stack->count && stack->items[stack->count - 1 - found]) found++;
    if (found == count) return stack->items + (stack->count -= count);
    damaged(self, "takes more values than it gave");
    return NULL;
}

/* The same for those above the last mark, and the mark. */
static pickle_value **pop_marked(machine *self, size_t *count) {
    pickle_value *stack = &self->stack;
    size_t first = stack->count;
    while (first && stack->items[first - 1]) first--;
    if (!first) {
        damaged(self, "lacks a mark");
        return NULL;
    }
    *count = stack->count - first;
    stack->count = first - 1;
    return stack->items + first;
}

static pickle_value *top(machine *self) {
    pickle_value **value = pop(self, 1);
    self->stack.count += value != NULL;
    return value ? *value : NULL;
}

/* ---- Instructions ---- */

enum { MARKED = 0 }; /* as a count of items */

static bool push_integer(machine *self, pickle_kind kind, int64_t value) {
    return push_made(self, make(self, (pickle_value){.kind = kind, .integer = value}));
}

static bool push_number(machine *self, size_t bytes, bool is_signed) {
    uint64_t bits;
    if (!take_number(self, bytes, &bits)) return false;
    if (is_signed && bytes && bytes < 8 && bits >> (8 * bytes - 1)) bits |= UINT64_MAX << 8 * bytes;
    return push_integer(self, PICKLE_INTEGER, (int64_t)bits);
}

static bool push_float(machine *self) {
    uint64_t bits;
    pickle_value value = {.kind = PICKLE_FLOAT};
    if (!take_number(self, 8, &bits)) return false;
    bits = __builtin_bswap64(bits);
    memcpy(&value.real, &bits, sizeof bits);
    return push_made(self, make(self, value));
}

/* A length of `length_bytes`, and that many bytes. */
static bool push_run(machine *self, pickle_kind kind, size_t length_bytes) {
    uint64_t length;
    if (!take_number(self, length_bytes, &length)) return false;
    if (kind == PICKLE_INTEGER && length <= 8) return push_number(self, (size_t)length, true);
    const char *text = take(self, length);
    if (kind == PICKLE_INTEGER) kind = PICKLE_BYTES;
    return text && push_made(self, make(self, (pickle_value){.kind = kind, .text = text, .length = (size_t)length}));
}

static bool gather(machine *self, pickle_kind kind, size_t count) {
    pickle_value **items = count == MARKED ? pop_marked(self, &count) : pop(self, count);
    pickle_value *made = items ? make_container(self, kind, NULL) : NULL;
    return made && extend(self, made, items, count) && push(self, made);
}

static bool add_items(machine *self, pickle_kind kind, size_t count) {
    pickle_value **items = count == MARKED ? pop_marked(self, &count) : pop(self, count);
    pickle_value *target = items ? top(self) : NULL;
    if (!target) return false;
    if (target->kind != kind || (kind == PICKLE_DICT && count % 2)) return damaged(self, "adds items where none fit");
    return extend(self, target, items, count);
}

/* Python numbers the places in turn, so one far beyond the steps so far would only waste memory. */
static bool remember(machine *self, uint64_t place) {
    pickle_value *value = top(self), *none = NULL;
    if (!value) return false;
    if (place > self->reader->steps) return damaged(self, "numbers its values out of turn");
    for (size_t steps = self->reader->steps; self->memo.count <= place; self->reader->steps = steps)
        if (!extend(self, &self->memo, &none, 1)) return false;
    self->memo.items[place] = value;
    return true;
}

static bool recall(machine *self, uint64_t place) {
    if (place >= self->memo.count || !self->memo.items[place]) return damaged(self, "refers to a value that it lacks");
    return push(self, self->memo.items[place]);
}

static bool push_name(machine *self, const pickle_value *module, const pickle_value *name) {
    if (module->kind != PICKLE_TEXT || name->kind != PICKLE_TEXT) return damaged(self, "has a name that is not text");
    char whole[2 * LONGEST_NAME + 2];
    size_t first = (size_t)smaller((int64_t)module->length, LONGEST_NAME);
    size_t length = first + 1 + (size_t)smaller((int64_t)name->length, LONGEST_NAME);
    for (size_t i = 0; i < length; i++) {
        whole[i] = i < first ? module->text[i] : i == first ? '.' : name->text[i - first - 1];
        if (whole[i] < ' ' || whole[i] > '~') whole[i] = '?'; /* it may reach a terminal */
    }
    whole[length] = '\0';
    const pickle_reader *reader = self->reader;
    bool is_dict = strcmp(whole, "collections.OrderedDict") == 0 || strcmp(whole, "collections.Counter") == 0;
    const void *callee = is_dict ? &dict_class : reader->find(whole);
    if (callee) return push_made(self, make_container(self, PICKLE_NAME, callee));
    return refuse(self, fail(WK_ERROR_FORMAT, reader->file->op,
                             "the pickle in %s asks for %s, and wick reads only tensors and plain values; %s",
                             reader->file->path, whole, reader->advice));
}

static bool push_name_from_lines(machine *self) {
    pickle_value module, name;
    return take_line(self, &module) && take_line(self, &name) && push_name(self, &module, &name);
}

/* Its argument, if any, is a dict or, from Python 2, a list of pairs. */
static bool push_dict(machine *self, const pickle_value *arguments) {
    pickle_value *made = make_container(self, PICKLE_DICT, NULL);
    if (!push_made(self, made)) return false;
    const pickle_value *given = arguments->count ? arguments->items[0] : made;
    if (given->kind == PICKLE_DICT) return extend(self, made, given->items, given->count);
    for (size_t i = 0; given->kind == PICKLE_LIST && i < given->count; i++) {
        const pickle_value *pair = given->items[i];
        if (!pickle_has_items(pair) || pair->count != 2) return damaged(self, "makes a dict of what is not pairs");
        if (!extend(self, made, pair->items, 2)) return false;
    }
    return given->kind == PICKLE_LIST || damaged(self, "makes a dict of what is not pairs");
}

static bool record_call(machine *self) {
    pickle_value **taken = pop(self, 2);
    if (!taken) return false;
    const pickle_value *name = taken[0], *arguments = taken[1];
    if (name->kind != PICKLE_NAME || arguments->kind != PICKLE_TUPLE) return damaged(self, "calls what is not a name");
    if (name->callee == &dict_class) return push_dict(self, arguments);
    pickle_value *call = make_container(self, PICKLE_CALL, name->callee);
    return push_made(self, call) && extend(self, call, arguments->items, arguments->count);
}

static bool record_reference(machine *self) {
    pickle_value **taken = pop(self, 1);
    if (!taken) return false;
    const pickle_value *id = *taken;
    if (id->kind != PICKLE_TUPLE) return damaged(self, "refers to data that is not a storage");
    pickle_value *reference = make_container(self, PICKLE_PERSISTENT, NULL);
    return push_made(self, reference) && extend(self, reference, id->items, id->count);
}

/* The attributes of a dict, such as a state dict's `_metadata`, are dropped. Those of anything else could change it. */
static bool drop_state(machine *self) {
    const pickle_value *target = pop(self, 1) ? top(self) : NULL;
    return target && (target->kind == PICKLE_DICT || damaged(self, "sets the state of what is not a dict"));
}

static bool refuse_instruction(machine *self, unsigned code) {
    const mapped_bytes *file = self->reader->file;
    return refuse(self,
                  fail(WK_ERROR_FORMAT, file->op,
                       "%s is damaged or is no checkpoint: its pickle has the instruction 0x%02x, which wick does "
                       "not follow",
                       file->path, code));
}

static bool follow(machine *self, unsigned code) {
    uint64_t number;
    size_t count;
    pickle_value **two;
    switch (code) {
    case 0x80: /* PROTO */
        return take_number(self, 1, &number) && (number <= NEWEST_PROTOCOL || damaged(self, "has an unknown protocol"));
    case 0x95: return take(self, 8); /* FRAME */
    case '(': return push(self, NULL);
    case '0': return pop(self, 1);
    case '1': return pop_marked(self, &count);
    case 'N': return push_integer(self, PICKLE_NONE, 0);
    case 0x88:
    case 0x89: return push_integer(self, PICKLE_BOOL, code == 0x88);
    case 'K': return push_number(self, 1, false);
    case 'M': return push_number(self, 2, false);
    case 'J': return push_number(self, 4, true);
    case 0x8a: return push_run(self, PICKLE_INTEGER, 1);
    case 0x8b: return push_run(self, PICKLE_INTEGER, 4);
    case 'G': return push_float(self);
    case 'U':
    case 0x8c: return push_run(self, PICKLE_TEXT, 1);
    case 'T':
    case 'X': return push_run(self, PICKLE_TEXT, 4);
    case 0x8d: return push_run(self, PICKLE_TEXT, 8);
    case 'C': return push_run(self, PICKLE_BYTES, 1);
    case 'B': return push_run(self, PICKLE_BYTES, 4);
    case 0x8e:
    case 0x96: return push_run(self, PICKLE_BYTES, 8);
    case ')': return push_made(self, make_container(self, PICKLE_TUPLE, NULL));
    case ']':
    case 0x8f: return push_made(self, make_container(self, PICKLE_LIST, NULL));
    case '}': return push_made(self, make_container(self, PICKLE_DICT, NULL));
    case 't': return gather(self, PICKLE_TUPLE, MARKED);
    case 0x85:
    case 0x86:
    case 0x87: return gather(self, PICKLE_TUPLE, code - 0x84);
    case 0x91: return gather(self, PICKLE_LIST, MARKED); /* FROZENSET */
    case 'a': return add_items(self, PICKLE_LIST, 1);
    case 'e':
    case 0x90: return add_items(self, PICKLE_LIST, MARKED);
    case 's': return add_items(self, PICKLE_DICT, 2);
    case 'u': return add_items(self, PICKLE_DICT, MARKED);
    case 'q':
    case 'r': return take_number(self, code == 'q' ? 1 : 4, &number) && remember(self, number);
    case 0x94: return remember(self, self->memo.count);
    case 'h':
    case 'j': return take_number(self, code == 'h' ? 1 : 4, &number) && recall(self, number);
    case 'c': return push_name_from_lines(self);
    case 'i':
        return push_name_from_lines(self) && refuse_instruction(self, code); /* INST: refused by name if it can be */
    case 0x93: return (two = pop(self, 2)) && push_name(self, two[0], two[1]);
    case 'R':
    case 0x81: return record_call(self); /* REDUCE, NEWOBJ */
    case 'Q': return record_reference(self);
    case 'b': return drop_state(self);
    default: return refuse_instruction(self, code);
    }
}

void *pickle_read(pickle_reader *reader, const char **at, const char *end, const pickle_value **value) {
    const mapped_bytes *file = reader->file;
    machine self = {reader, *at, end, .stack = {.items = NULL, .count = 0, .capacity = 0, .callee = NULL}};
    self.memo = self.stack;
    for (uint64_t code; take_number(&self, 1, &code) && code != '.' && follow(&self, (unsigned)code);) {
        if (++reader->steps <= PICKLE_MAX_STEPS) continue;
        self.failure =
            fail(WK_ERROR_LIMIT, file->op, "the pickle in %s is too long: wick allows %d instructions and items",
                 file->path, PICKLE_MAX_STEPS);
        break;
    }
    if (!self.failure) *value = top(&self);
    *at = self.at;
    memory_free(self.stack.items);
    memory_free(self.memo.items);
    return self.failure;
}
