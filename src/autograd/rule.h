/* What an operation tells autograd about its gradient.
 *
 * A gradient is written with the public operations, so that it can be differentiated again. It runs inside a scope and
 * checks nothing: failures travel to the engine. It may leave a gradient broadcast, or in another dtype; the engine
 * sums it to the input's shape and casts it to the input's dtype. */
#pragma once
#include "tensor/tensor.h"

typedef struct node node;

typedef struct {
    const wk_tensor *grad;  /* of the result, in its shape and dtype, with any strides */
    const bool *needs;      /* for each input: whether its gradient is wanted */
    wk_tensor **grads;      /* for each input: set those that are wanted; NULL stands for zeros */
    size_t input_count;     /* the call's operands in order, absent ones too, and then the members of its list */
    const void *attributes; /* the rule's copy */
    const node *node;
    const wk_tensor *const *all_grads; /* for an operation with several results; NULL where one was not used */
} backward;

/* What the rule saved, as a handle in the current scope: a failed one if it was changed in place since, and NULL for an
 * absent operand. */
wk_tensor *saved_input(const backward *b, size_t input);
wk_tensor *saved_result(const backward *b);
wk_tensor *saved_extra(const backward *b, size_t index);

/* Known of every input that is present, saved or not. */
wk_dims input_shape(const backward *b, size_t input);
wk_dtype input_dtype(const backward *b, size_t input);

/* For an operation with several results. */
size_t result_count(const backward *b);
wk_dims result_shape(const backward *b, size_t result);

#define SAVE_INPUT(input) (1u << (input))
#define SAVE_INPUTS 0xffffu
#define SAVE_RESULT 0x10000u

enum { RULE_EXTRAS = 3 };

typedef struct {
    void (*gradient)(const backward *b);
    unsigned saves;
    const void *attributes; /* plain data, copied */
    size_t attributes_size;
    const wk_tensor *extras[RULE_EXTRAS]; /* other tensors to save, such as the indices of a maximum */
} gradient_rule;

/* In a rule's initializer: `{narrow_gradient, 0, ATTRIBUTES(range)}`. */
#define ATTRIBUTES(value) .attributes = &(value), .attributes_size = sizeof(value)
