/* Products of vectors and matrices, and vector norms.
 * In a product, operands of equal dtypes give that dtype (integers wrap), and f32 with a narrower float gives f32 with
 * no widened copy. Any other mix is refused with the cast that mends it. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** The matrix product over the last two axes; the axes before them broadcast one by one. A vector stands for a row on
 * the left and for a column on the right, and that axis is dropped from the result. Refuses a 0-d operand. */
WK_API wk_tensor *wk_matmul(const wk_tensor *input, const wk_tensor *other);

/** wk_matmul that takes only (m, k) and (k, n). */
WK_API wk_tensor *wk_mm(const wk_tensor *input, const wk_tensor *mat2);

/** wk_matmul that takes only (batch, m, k) and (batch, k, n). */
WK_API wk_tensor *wk_bmm(const wk_tensor *input, const wk_tensor *mat2);

/** wk_matmul that takes only (m, k) and (k). */
WK_API wk_tensor *wk_mv(const wk_tensor *input, const wk_tensor *vec);

/** wk_matmul that takes only two vectors. */
WK_API wk_tensor *wk_dot(const wk_tensor *input, const wk_tensor *tensor);

/** beta * input + alpha * (mat1 @ mat2), where the input broadcasts to the product. `beta` and `alpha` are numbers, or
 * NULL for 1. With a beta of 0 the input's values are ignored, NaN too.
 * Defaults: beta=None, alpha=None */
WK_API wk_tensor *wk_addmm(const wk_tensor *input, const wk_tensor *mat1, const wk_tensor *mat2, const wk_tensor *beta,
                           const wk_tensor *alpha);

/** The (m, n) products of the elements of two vectors, in their promoted dtype. */
WK_API wk_tensor *wk_outer(const wk_tensor *input, const wk_tensor *vec2);

/** The sum of a matrix's diagonal; i64 for integers, as wk_sum. */
WK_API wk_tensor *wk_trace(const wk_tensor *input);

/** A sum of products in Einstein's notation, such as "bij,bjk->bik": a letter for each axis, "..." for axes that
 * broadcast, and after "->" those of the result. With no "->" the result has the letters that occur once, sorted.
 * Operands are contracted from left to right. */
WK_API wk_tensor *wk_einsum(const char *equation, const wk_list *operands);

/** The cross product along axis `dim`, which has size 3 in both. The other axes broadcast; the ranks must be equal.
 * The dtypes promote as in an elementwise operation, and bools are refused.
 * Defaults: dim=-1 */
WK_API wk_tensor *wk_cross(const wk_tensor *input, const wk_tensor *other, int dim);

/** sum(|x|^ord)^(1 / ord) over the axes `dim`. An `ord` of 0 counts what is not zero, and ±INFINITY give the largest
 * and smallest |x|. `dtype` is the result's: a float that holds the input's, or WK_AUTO.
 * Defaults: ord=2, dim=None, keepdim=False */
WK_API wk_tensor *wk_vector_norm(const wk_tensor *x, double ord, wk_dims dim, bool keepdim, wk_dtype dtype);

/** input / max(its `p`-norm over the axes `dim`, eps).
 * Defaults: p=2.0, dim=1, eps=1e-12 */
WK_API wk_tensor *wk_normalize(const wk_tensor *input, double p, wk_dims dim, double eps);

/** The cosine of the angle between x1 and x2, which broadcast, along axis `dim`; each length counts as at least `eps`.
 * Defaults: dim=1, eps=1e-8 */
WK_API wk_tensor *wk_cosine_similarity(const wk_tensor *x1, const wk_tensor *x2, int dim, double eps);

WK_END_DECLARATIONS
