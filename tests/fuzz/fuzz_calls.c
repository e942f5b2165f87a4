/* Sequences of public calls.
 *
 * An input is a program: calls with the byte 255 between them. A call has two bytes for a function from the tables in
 * calls_*.c, two for an allocation that fails, its stretches (calls.h), and then its arguments. It runs on "cpu" and
 * then on "meta", and results that both give must agree in shape and dtype. They go into pools, from which later calls
 * take their operands. */
#include "base/fault.h"
#include "fuzz/calls.h"
#include <limits.h>
#include <string.h>

enum { SEPARATOR = 255, MOST_CALLS = 12, FAULT_BYTES = 2 };

/* So low that a result with much work behind it is refused, and that memory runs out in the midst of operations. */
enum { CPU_BYTES = 1 << 19 };

running_call current;

bool is_on_meta(const wk_tensor *t) { return strcmp(wk_device_name(wk_device_of(t)), "meta") == 0; }

/* ---- Results ---- */

void got_handle(const void *handle) { current.own->refused |= !succeeded(handle); }

void got_tensor(wk_tensor *t) {
    got_handle(t);
    current.own->results[current.own->result_count++] = wk_keep(wk_ref(t));
}

void got_list(wk_list *list) {
    got_tensor(wk_list_get(list, wk_list_count(list) - 1));
    got_tensor(wk_list_get(list, 0));
}

static void got_pair(wk_tensor *first, wk_tensor *second) {
    require(first && second && wk_failed(first) == wk_failed(second));
    got_tensor(second);
    got_tensor(first);
}

void got_ranked(wk_ranked both) { got_pair(both.values, both.indices); }
void got_moments(wk_moments both) { got_pair(both.var, both.mean); }
void got_key_value(wk_key_value both) { got_pair(both.key, both.value); }

void got_recurrent(wk_recurrent_result all) {
    got_tensor(all.cell);
    got_pair(all.output, all.hidden);
}

void got_layer(wk_layer *layer) {
    got_handle(layer);
    wk_layer **pool = current.own->layers;
    wk_layer *oldest = pool[1];
    pool[1] = pool[0];
    pool[0] = wk_keep(wk_ref(layer));
    wk_release(oldest);
}

void got_optimizer(wk_optimizer *optimizer) {
    got_handle(optimizer);
    wk_release(current.own->optimizer);
    current.own->optimizer = wk_keep(optimizer);
}

static void add_to_pool(side *s, wk_tensor *t) {
    wk_release(s->tensors[POOLED_TENSORS - 1]);
    memmove(s->tensors + 1, s->tensors, sizeof s->tensors - sizeof s->tensors[0]);
    s->tensors[0] = wk_keep(wk_ref(t));
}

static bool is_tensor(const wk_tensor *t) { return wk_dtype_of(t) != WK_AUTO; }

/* Where the CPU has a tensor, meta must have its twin. Where only meta has one, as for a huge shape, it goes on. */
static void compare_and_pool(side *cpu, side *meta, wk_tensor *real, wk_tensor *twin) {
    if (is_tensor(real) && is_on_meta(twin) && !current.has_history) {
        wk_dims ours = wk_shape_of(real), theirs = wk_shape_of(twin);
        require(wk_dtype_of(real) == wk_dtype_of(twin) && memcmp(ours.at, theirs.at, sizeof ours.at) == 0);
        require(ours.count == theirs.count);
    } else if (is_tensor(real)) {
        twin = wk_to_device(wk_detach(real), meta->device);
    } else if (!real || !is_tensor(twin)) {
        return;
    }
    /* It may be a number, which promotes as no tensor does. */
    if (wk_dim(real) == 0 && wk_is_read_only(real)) twin = real;
    add_to_pool(cpu, real);
    add_to_pool(meta, twin);
}

/* ---- Programs ---- */

static void run_tables(void) {
    training_calls();
    tensor_calls();
}

static int function_count(void) {
    static int count;
    if (count) return count;
    current.number = INT_MAX;
    run_tables();
    return count = INT_MAX - current.number;
}

static void choose_fault(bool strikes) {
    unsigned low = any_byte(), high = any_byte();
    if (strikes && low >= 128)
        (low & 64 ? fault_arm_lasting : fault_arm)(FAULT_ALLOCATE, 1 + low % 64 + high / 32 * 64);
}

static void run_on(side *own, side *other, side *meta, const uint8_t *at, const uint8_t *end) {
    int functions = function_count();
    current = (running_call){own, other, meta, at, end};
    current.number = (int)any_byte();
    current.number = (current.number + SEPARATOR * (int)any_byte()) % functions;
    own->result_count = 0;
    own->refused = false;
    wk_scope scope = wk_scope_begin();
    wk_manual_seed((uint64_t)current.number);
    wk_set_grad_enabled(!(own->modes & 1));
    wk_set_nan_check(own->modes & 2);
    wk_set_promotion((wk_policy)(own->modes >> 3 & 3));
    wk_set_broadcasting((wk_policy)(own->modes >> 5 & 3));
    choose_fault(own != meta);
    choose_stretches();
    run_tables();
    fault_disarm(FAULT_ALLOCATE);
    wk_scope_end(scope);
}

static void run_call(side *cpu, side *meta, const uint8_t *at, const uint8_t *end) {
    run_on(cpu, meta, meta, at, end);
    run_on(meta, cpu, meta, at, end);
    require(cpu->result_count == meta->result_count);
    wk_scope scope = wk_scope_begin();
    for (int i = 0; i < cpu->result_count; i++) {
        compare_and_pool(cpu, meta, cpu->results[i], meta->results[i]);
        wk_release(cpu->results[i]);
        wk_release(meta->results[i]);
    }
    wk_scope_end(scope);
}

/* The pool starts as a leaf, and a result of it that may be written to. */
static side open_side(const char *name) {
    side s = {wk_device_open(name), .generator = wk_generator_new(1), .cache = wk_cache_new()};
    wk_tensor *leaf = wk_rand_with(WK_DIMS(4, 4), s.generator, WK_F32, s.device);
    require(!wk_requires_grad_(leaf, true));
    for (int i = 1; i < POOLED_TENSORS; i++) add_to_pool(&s, leaf);
    add_to_pool(&s, wk_clone(leaf));
    return s;
}

static void close_side(side *s) {
    for (int i = 0; i < POOLED_TENSORS; i++) wk_release(s->tensors[i]);
    for (int i = 0; i < POOLED_LAYERS; i++) wk_release(s->layers[i]);
    wk_release(s->weights);
    wk_release(s->optimizer);
}

/* Whether the CPU accepted the last call. */
static bool run_program(const uint8_t *at, const uint8_t *end) {
    wk_scope scope = wk_scope_begin();
    size_t cap = wk_set_memory_limit(NULL, CPU_BYTES);
    side cpu = open_side("cpu"), meta = open_side("meta");
    for (int calls = 0; at < end && calls < MOST_CALLS; calls++) {
        const uint8_t *stop = memchr(at, SEPARATOR, (size_t)(end - at));
        run_call(&cpu, &meta, at, stop ? stop : end);
        at = stop ? stop + 1 : end;
    }
    close_side(&cpu);
    close_side(&meta);
    wk_set_memory_limit(NULL, cap);
    wk_scope_end(scope);
    return !cpu.refused;
}

void try_input(const uint8_t *bytes, size_t length) { run_program(bytes, bytes + length); }

/* ---- Seeds ---- */

typedef struct {
    uint8_t bytes[128];
    size_t length;
} program;

/* Adds a call of this function, with ordinary arguments that it accepts if a short search finds any. */
static bool add_call(program *p, int function, int tries) {
    enum { ARGUMENT_BYTES = 26 };
    static uint32_t random = 1;
    uint8_t *call = p->bytes + p->length;
    call[0] = (uint8_t)(function % SEPARATOR);
    call[1] = (uint8_t)(function / SEPARATOR);
    call[2 + ARGUMENT_BYTES] = SEPARATOR;
    p->length += 3 + ARGUMENT_BYTES;
    for (int tried = 0; tried < tries; tried++) {
        for (int i = 0; i < ARGUMENT_BYTES; i++) {
            random = random * 1664525 + 1013904223;
            bool plain = i < FAULT_BYTES + STRETCHES || tries == 1 || random >> 31;
            call[2 + i] = plain ? 0 : random >> 30 ? 1 : (uint8_t)((random >> 16) % 10);
        }
        if (run_program(p->bytes, p->bytes + p->length)) return true;
    }
    return false;
}

/* Each function, and then those of the usual next steps that it makes possible. */
void write_seeds(void) {
    for (int function = 0; function < function_count(); function++) {
        program p = {{0}};
        add_call(&p, function, 100);
        for (int next = 0; next < NEXT_STEPS; next++) {
            program longer = p;
            if (add_call(&longer, next, 1)) p = longer;
        }
        seed(p.bytes, p.length);
    }
}
