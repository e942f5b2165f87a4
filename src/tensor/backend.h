/* The interface between the operations and a device.
 *
 * src/ops has checked every argument and made the results before a back end is called, so a back end fails only for
 * lack of memory, a device fault or bad data. Results are never empty, never overlap themselves, and overlap no input
 * except where stated. Any view may have any strides and any plain dtype, unless stated. An input may be a 0-d view on
 * the CPU whatever the device. Results must not depend on the number of threads. */
#pragma once
#include "base/buffer.h"
#include "tensor/view.h"
#include <wick/functional.h>

typedef enum {
    STATUS_OK,
    STATUS_DECLINED, /* by a fused kernel, which has written nothing: the composition of primitives runs instead */
    STATUS_NO_MEMORY,
    STATUS_BAD_INDEX,
    STATUS_DIVIDE_BY_ZERO, /* of integers */
    STATUS_DEVICE_FAULT,
} status;

/* A formula's parameter: `real` is read in a float compute type, `integer` in the others. */
typedef struct {
    double real;
    int64_t integer;
} parameter;

enum { MAP_INPUTS = 3, MAP_PARAMETERS = 3 };

/* out = formula(inputs). Each input is broadcast to out's shape and converted to `dtype`; the formula runs in that
 * dtype's compute type, and its value is converted to out's dtype. `out` may be the very same view as an input.
 * FORMULA_copy converts straight from its input to `out`. FORMULA_iota has no input and gives p + q * i, where i counts
 * out's elements in row-major order; FORMULA_fill gives p. */
typedef struct {
    int formula; /* backend/formula.h */
    wk_dtype dtype;
    const view *out, *inputs[MAP_INPUTS];
    parameter parameters[MAP_PARAMETERS];
} map_job;

typedef enum { COMBINE_SUM, COMBINE_PRODUCT, COMBINE_MAX, COMBINE_MIN, COMBINE_REPLACE } combiner;

/* Combines `in` over each axis on which the result, which has the same rank, has size 1. Elements are converted to
 * `dtype` and combined in its compute type; long float sums are pairwise or blocked. A sum or product of nothing is 0
 * or 1. MAX and MIN, never of nothing, give NaN if there is one. With them `indices` (i64) may be set, and then `out`
 * may be NULL: it gets the row-major position among the combined axes of the first NaN or else the first extreme. */
typedef struct {
    combiner combine;
    wk_dtype dtype;
    const view *out, *indices, *in;
} reduce_job;

/* The running combination along `axis`, in the compute type of out's dtype, to which `in` is first converted. With MAX
 * and MIN, `indices` (i64) gets the position of the latest extreme. */
typedef struct {
    combiner combine;
    int axis;
    const view *out, *indices, *in;
} scan_job;

/* A stable sort along `axis`, with NaN as the largest. The results may be shorter than `in` on that axis, and then get
 * the first entries only. `out` has in's dtype and `indices` is i64. The first `unneeded` entries may be left unset. */
typedef struct {
    int axis;
    bool descending;
    const view *out, *indices, *in;
    int64_t unneeded;
} sort_job;

/* out (batch..., m, n) = a (batch..., m, k) @ b (batch..., k, n) + bias. All have one rank and the same batch sizes,
 * broadcast by stride 0, and `bias` is NULL or has out's shape likewise. k may be 0. `out` is contiguous. Each operand
 * has out's dtype or, where that is f32, a narrower float. Sums run in the compute type and are rounded once. */
typedef struct {
    const view *out, *a, *b, *bias;
} matmul_job;

/* gather:  out[..., i, ...] = in[..., index[..., i, ...], ...] along `axis`; `index` has out's shape.
 * scatter: out[..., index[..., i, ...], ...] is combined with in[..., i, ...], for i in rising order, so that the last
 *          REPLACE wins; `index` has in's shape.
 * `in` and `out` have one dtype and, on the other axes, one shape. `index` has any integer dtype and is often broadcast
 * by stride 0. With `wrap`, a negative index counts from the end. One out of range gives STATUS_BAD_INDEX and is stored
 * in `*bad_index`; a scatter has then written nothing. */
typedef struct {
    int axis;
    bool wrap;
    combiner combine; /* scatter only */
    const view *out, *index, *in;
    int64_t *bad_index;
} index_job;

typedef enum { RANDOM_BITS, RANDOM_UNIFORM, RANDOM_NORMAL } random_kind;

/* Fills contiguous `out` with 64 random bits (u64), values in [0, 1), or standard normal values (f32 or f64). Element i
 * depends only on the kind, the dtype, `seed`, `stream` and i. */
typedef struct {
    random_kind kind;
    uint64_t seed, stream;
    const view *out;
} random_job;

/* ---- Fused kernels: each is optional and may decline. Floats only, computed in out's compute type. ---- */

/* softmax or log_softmax along `axis`. */
typedef struct {
    int axis;
    bool log;
    const view *out, *in;
} softmax_job;

/* Over the last axis: (in - mean) / sqrt(variance + eps) * weight + bias, or without `centered` the same with the mean
 * taken as 0 (the RMS norm). `weight` and `bias` are NULL or have that one axis. */
typedef struct {
    bool centered;
    double eps;
    const view *out, *in, *weight, *bias;
} norm_job;

/* wk_rotary_embedding. `cos` and `sin` are broadcast to in's shape, but for half its last size. */
typedef struct {
    bool interleaved;
    const view *out, *in, *cos, *sin;
} rotary_job;

enum { MOST_PROJECTIONS = 3 };

/* Products of matrices that share their `a`, with the very values that `matmul` and `map` would give in steps. k is not
 * 0. Each result passes through the formula `activation`, which may be FORMULA_copy. With `gated`, the first is then
 * multiplied by the second, whose `out` is NULL (SiLU and that are FORMULA_swiglu). `residual` is NULL, or is added to
 * the only result, whose shape and dtype it has. */
typedef struct {
    int count, activation;
    bool gated;
    const view *residual;
    matmul_job products[MOST_PROJECTIONS];
} projection_job;

/* wk_scaled_dot_product_attention on (batch, heads, positions, width). Query head h uses key and value head
 * h / (query heads / key heads). `mask` is NULL or broadcast to (batch, heads, queries, keys). No size is 0. */
typedef struct {
    wk_causal causal;
    double scale;
    const view *out, *query, *key, *value, *mask;
} attention_job;

/* The gradients of `forward`, whose `out` is NULL, given `grad` of its result. Each has its operand's shape. */
typedef struct {
    attention_job forward;
    const view *grad, *query_grad, *key_grad, *value_grad;
} attention_gradient_job;

typedef enum { UPDATE_MOMENTUM, UPDATE_ADAM, UPDATE_RMS } update_kind;

/* An optimizer's step on parameter p, with states m, v and w, each of which may be absent where it is in brackets.
 * First g = grad + decay * p and p *= shrink. Then p -= rate * d, where for each kind:
 *   MOMENTUM  [m = momentum * m + gain * g;]  d = m, or g with no m, or with `nesterov` g + momentum * m
 *   ADAM      m += gain * (g - m);  v = keep * v + square_gain * g^2;  [w = max(w, v), in place of v from here;]
 *             d = m / (sqrt(v) * scale + eps)
 *   RMS       v as for ADAM;  [w += square_gain * (g - w);]  d = g / (sqrt(v [- w^2]) + eps);
 *             [m = momentum * m + d;  d = m] */
typedef struct {
    update_kind kind;
    bool nesterov;
    double rate, decay, shrink, momentum, gain, keep, square_gain, scale, eps;
} update_rule;

/* All have one shape. The states are contiguous, in the compute type; they and `parameter` are changed in place. */
typedef struct {
    update_rule rule;
    const view *parameter, *grad, *m, *v, *w;
} update_job;

/* ---- Block dtypes. No other job holds one: a tensor of them is made and transferred as u8. ----
 *
 * `blocks` is a matrix that is not empty. Its column stride is 1, and its offset, row stride and width count elements
 * and are whole blocks (dtype_bytes turns them into bytes). Its bytes are GGUF's, with no alignment, and
 * backend/block_formats.h decodes them; only the CPU may hold them in an order of its own (storage.panel_width). Every
 * device with data has `decode`. `block_linear` is optional: without it, or if it declines, a few rows at a time are
 * decoded for `matmul`. */

/* out[i] = blocks[index[i]], or blocks[i] where `index` is NULL. `out` is a contiguous f32 matrix, and `index` a
 * contiguous i64 vector. One that is negative or too large gives STATUS_BAD_INDEX and is stored in `*bad_index`. */
typedef struct {
    const view *out, *blocks, *index;
    int64_t *bad_index;
} decode_job;

/* out (m, n) = in (m, k) @ blocks (n, k) transposed + bias (n), which may be NULL. All but `blocks` are contiguous f32.
 * Each run of 32 inputs may be rounded to 8 bits. A row of `out` must not depend on the other rows of `in`. */
typedef struct {
    const view *out, *in, *blocks, *bias;
} block_linear_job;

/* ---- More fused kernels, whose jobs are in tensor/layer_jobs.h ---- */

typedef struct convolution_job convolution_job;
typedef struct max_pool_job max_pool_job;
typedef struct resample_job resample_job;
typedef struct triangle_job triangle_job;
typedef struct moments_job moments_job;
typedef struct affine_job affine_job;
typedef struct softmax_gradient_job softmax_gradient_job;
typedef struct norm_gradient_job norm_gradient_job;

/* A back end with no `map` has no kernels at all: it is "meta". `trim` and `synchronize` may be NULL, and the CPU needs
 * no `transfer`. */
typedef struct {
    status (*allocate)(device *self, size_t bytes, void **data);
    void (*free)(device *self, void *data, size_t bytes);
    void (*trim)(device *self);
    status (*synchronize)(device *self);
    void (*describe)(device *self, buffer *text);

    /* Copies between views of one shape and dtype, of which one is on this device and the other on the CPU. */
    status (*transfer)(device *self, const view *to, const view *from);

    status (*map)(device *self, const map_job *job);
    status (*reduce)(device *self, const reduce_job *job);
    status (*scan)(device *self, const scan_job *job);
    status (*sort)(device *self, const sort_job *job);
    status (*matmul)(device *self, const matmul_job *job);
    status (*gather)(device *self, const index_job *job);
    status (*scatter)(device *self, const index_job *job);
    status (*random)(device *self, const random_job *job);

    status (*convolution)(device *self, const convolution_job *job);
    status (*max_pool)(device *self, const max_pool_job *job);
    status (*resample)(device *self, const resample_job *job);
    status (*triangle)(device *self, const triangle_job *job);
    status (*moments)(device *self, const moments_job *job);
    status (*affine)(device *self, const affine_job *job);
    status (*softmax_gradient)(device *self, const softmax_gradient_job *job);
    status (*norm_gradient)(device *self, const norm_gradient_job *job);

    status (*softmax)(device *self, const softmax_job *job);
    status (*norm)(device *self, const norm_job *job);
    status (*rotary)(device *self, const rotary_job *job);
    status (*project)(device *self, const projection_job *job);
    status (*attention)(device *self, const attention_job *job);
    status (*attention_gradient)(device *self, const attention_gradient_job *job);
    status (*update)(device *self, const update_job *job);

    status (*decode)(device *self, const decode_job *job);
    status (*block_linear)(device *self, const block_linear_job *job);
    /* As `project`, with the values of `block_linear`: each `b` is its `blocks`, and so is (n, k). */
    status (*project_blocks)(device *self, const projection_job *job);
} backend;

/* A device lives as long as the process. */
struct device {
    object object;
    handle handle; /* permanent: see device_handle */
    const char *name;
    const backend *backend;
    wk_dtype preferred_dtype;
    _Atomic size_t in_use, peak, limit;
};

extern const object_class device_class;

/* The device as an argument for public functions. It needs no release. */
static inline const wk_device *device_handle(const device *self) { return (const wk_device *)&self->handle; }

static inline bool device_has_data(const device *self) { return self->backend->map != NULL; }

#define DEVICE_INITIALIZER(self, device_name, its_backend, dtype)                                                      \
    {                                                                                                                  \
        .object = {&device_class, IMMORTAL}, .handle = {.object = &(self).object, .permanent = true},                  \
        .name = (device_name), .backend = (its_backend), .preferred_dtype = (dtype)                                    \
    }
