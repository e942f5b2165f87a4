/* Sharing tensors with other libraries through DLPack, with no copy. Every plain dtype goes both ways.
 * The two structs are those of DLPack's own header, which may be included before or after this one, or not at all. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

struct DLManagedTensorVersioned; /* DLPack 1.x */
struct DLManagedTensor;          /* before 1.0: no version, and no flag for read-only memory */

/** Lends the tensor's memory: `*out` keeps it alive until its deleter is called, once, on any thread. A read-only
 * tensor is flagged so. Refuses a tensor that is not in the CPU's memory, and one that requires a gradient (lend
 * wk_detach of it); `*out` is then NULL. */
WK_API WK_MUST_USE wk_error *wk_to_dlpack(const wk_tensor *input, struct DLManagedTensorVersioned **out);

/** wk_to_dlpack for a library that knows only the old struct. Also refuses a read-only tensor. */
WK_API WK_MUST_USE wk_error *wk_to_dlpack_legacy(const wk_tensor *input, struct DLManagedTensor **out);

/** A CPU tensor over the memory that `managed` lends, read-only if that is flagged. wick calls the deleter when no
 * tensor needs the memory; if the call fails, `managed` is still the caller's. Refuses a major version other than 1,
 * memory that the CPU cannot address, a dtype that wick lacks, a negative stride and misaligned data. */
WK_API wk_tensor *wk_from_dlpack(struct DLManagedTensorVersioned *managed);

/** wk_from_dlpack for the old struct. The tensor is writable. */
WK_API wk_tensor *wk_from_dlpack_legacy(struct DLManagedTensor *managed);

WK_END_DECLARATIONS
