/* Modes, which belong to a thread, and the number of threads, which belongs to the process.
 * Each mode's setter returns the value that it replaces, and the end of a scope restores them all. */
#pragma once
#include <wick/base.h>

WK_BEGIN_DECLARATIONS

/** What to do about an implicit promotion or broadcast in one of your calls. A warning is given once for each
 * operation and description of its operands. Plain numbers, a layer's bias, narrow weights in a product, and whatever
 * the library does inside a call always pass. WICK_STRICT=warn or =refuse sets the starting value of both policies. */
typedef enum { WK_ALLOW = 0, WK_WARN = 1, WK_REFUSE = 2 } wk_policy;

/** Sets the policy for operands of different dtypes. A value that is no policy changes nothing. */
WK_API wk_policy wk_set_promotion(wk_policy policy);

/** Sets the policy for operands of different shapes. A value that is no policy changes nothing. */
WK_API wk_policy wk_set_broadcasting(wk_policy policy);

/** Sets whether operations are recorded for wk_backward. It starts true. */
WK_API bool wk_set_grad_enabled(bool enabled);

/** Whether operations are recorded for wk_backward. */
WK_API bool wk_is_grad_enabled(void);

/** Sets whether an operation or a gradient that makes a NaN out of operands with none fails, and so names itself. It
 * starts false, since it reads every result, which is slow. */
WK_API bool wk_set_nan_check(bool enabled);

/** Names the part of a model that is running, for the errors made in it. The string is not copied and must last as
 * long as the setting; NULL names nothing. */
WK_API const char *wk_set_error_path(const char *path);

/** Sets how many threads an operation on the CPU may use, the caller included. Results do not depend on it. A count
 * under 1 restores the default: WICK_THREADS, or else the CPUs that affinity and the cgroup quota allow. */
WK_API void wk_set_threads(int count);

/** How many threads an operation on the CPU may use. */
WK_API int wk_get_threads(void);

WK_END_DECLARATIONS
