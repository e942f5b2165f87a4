/* What the parts of fuzz_calls share: the state of a program, its arguments, and the form of the tables of calls. */
#pragma once
#include "base/memory.h"
#include "fuzz/fuzz.h"

enum { POOLED_TENSORS = 8, POOLED_LAYERS = 2, MOST_RESULTS = 3 };

/* The elements of a tensor that the CPU may be asked to compute with. More would be long work, which is no finding. */
enum { MOST_ELEMENTS = 4096 };

/* A program runs on two sides, "cpu" and "meta", one call at a time. Every handle here is kept. */
typedef struct {
    wk_device *device;
    wk_tensor *tensors[POOLED_TENSORS]; /* the newest first */
    wk_layer *layers[POOLED_LAYERS];    /* likewise */
    wk_weights *weights;                /* of the newest layer */
    wk_optimizer *optimizer;
    wk_generator *generator;
    wk_cache *cache;
    uint8_t modes;
    wk_tensor *results[MOST_RESULTS]; /* of the call that has just run */
    int result_count;
    bool refused;
} side;

/* A call may have one size replaced by another wherever it occurs, so that operands that fit each other still do. */
enum { STRETCHES = 2 };
typedef struct {
    int64_t from, to;
} stretch;

/* One call on one side. */
typedef struct {
    side *own, *other, *meta;
    const uint8_t *at, *end; /* the bytes that choose its arguments; past their end each is 0 */
    int number;              /* counts down through the tables to the function to call */
    int place;               /* of that function in its row */
    wk_dims last_shape;      /* of the latest operand, which later arguments may follow */
    stretch stretches[STRETCHES];
    bool has_history; /* the result depends on earlier calls, which may have gone differently on the two sides */
} running_call;

extern running_call current;

bool is_on_meta(const wk_tensor *t);

/* ---- Arguments. A byte of 0 gives the most ordinary one, and high bytes the hostile ones. ---- */

unsigned any_byte(void);
void choose_stretches(void);
int64_t stretched(int64_t size);
int64_t any_integer(void);
int any_axis(void);
double any_real(void);
wk_dtype any_dtype(void);
wk_dims any_dims(void); /* a list of axes or of sizes for each */
wk_dims any_shape(void);
wk_tensor *any_view(void);     /* of any size */
wk_tensor *any_tensor(void);   /* with at most MOST_ELEMENTS, if it has data */
wk_tensor *any_optional(void); /* the same, or NULL */
wk_tensor *any_indices(void);
wk_tensor *any_number(void);
wk_tensor *any_steps(void);          /* for a call that takes a step for each entry of an axis, with or without data */
wk_tensor *any_within(int64_t span); /* whose sizes, but for zeros, multiply to at most that */
wk_tensor *any_image(int64_t first,
                     int64_t spatial); /* mostly (first, 4, spatial...), for a row of 1-d, 2-d and 3-d functions */
wk_list *any_list(void);
wk_device *any_device(void);
wk_generator *any_generator(void);

/* Mostly `handle`, and else NULL, a failure or a handle of another type. */
void *or_unsound(const void *handle);

/* Mostly the options, and else NULL or the options with a wrong size. */
void *or_missized(void *options);

/* An enum with this many values, or a value outside it. */
int any_choice(int count);

#define PICK(array) (array)[any_byte() % COUNT_OF(array)]
#define FLAG (any_byte() & 1)
#define OPTIONS(type, ...) (const type *)or_missized(&(type){sizeof(type), __VA_ARGS__})

/* The tables' short names. */
#define T any_tensor()
#define V any_view()
#define O any_optional()
#define X any_indices()
#define N any_number()
#define I any_integer()
#define A any_axis()
#define R any_real()
#define D any_dims()
#define POOL_OPTIONS OPTIONS(wk_pool_options, D, D, D, FLAG ? I : WK_NONE, FLAG, FLAG)

/* ---- Results ---- */

void got_tensor(wk_tensor *t);
void got_list(wk_list *list);
void got_ranked(wk_ranked both);
void got_moments(wk_moments both);
void got_key_value(wk_key_value both);
void got_recurrent(wk_recurrent_result all);
void got_layer(wk_layer *layer);
void got_optimizer(wk_optimizer *optimizer);
void got_handle(const void *handle);

/* clang-format off */
#define GOT(...)                                                                                                       \
    _Generic((__VA_ARGS__), wk_tensor *: got_tensor, wk_list *: got_list, wk_ranked: got_ranked,                       \
             wk_moments: got_moments, wk_key_value: got_key_value, wk_recurrent_result: got_recurrent,                 \
             wk_layer *: got_layer, wk_optimizer *: got_optimizer, default: got_handle)(__VA_ARGS__)
/* clang-format on */

/* ---- Tables ---- */

/* Passes over a row of `count` functions, and says whether the one to call is among them. */
static inline bool is_chosen_row(size_t count) {
    current.place = current.number;
    current.number -= (int)count;
    return current.place >= 0 && current.number < 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments bring their own */
#define FIRST_OF(first, ...) first
#define ROW(use, arguments, ...)                                                                                       \
    do {                                                                                                               \
        static __typeof__(FIRST_OF(__VA_ARGS__, 0)) *const functions[] = {__VA_ARGS__};                                \
        if (is_chosen_row(COUNT_OF(functions))) use(functions[current.place] arguments);                               \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A row: arguments in parentheses, and the functions that take them. The second form is for results with no handle. */
#define CALL(...) ROW(GOT, __VA_ARGS__)
#define CALL_PLAIN(...) ROW((void), __VA_ARGS__)

void tensor_calls(void);
void training_calls(void);

/* The first functions of training_calls: forward, backward, and an optimizer's step. */
enum { NEXT_STEPS = 3 };
