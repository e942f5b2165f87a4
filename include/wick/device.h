/* Devices and their memory. Wherever a function takes a device, NULL is the CPU. */
#pragma once
#include <wick/error.h>

WK_BEGIN_DECLARATIONS

/** Opens "cpu", a GPU ("cuda:N" or "opencl:N"; without ":N", the first), "meta" (shapes and dtypes only, with no data
 * and no kernels) or "best" (the first real GPU that works, or else the CPU). A GPU that cannot be used is refused with
 * the reason, and any other name with the list of known ones. docs/devices.md says how a GPU differs. */
WK_API wk_device *wk_device_open(const char *name);

/** The name of known device number `index`, for wk_device_open; NULL past the last. Past "cpu" and "meta" it
 * loads the GPU drivers. An API with no device has one name, whose opening says why. */
WK_API const char *wk_device_name_at(size_t index);

/** The device's name, such as "cpu", valid as long as the process. A failed device gives "". */
WK_API const char *wk_device_name(const wk_device *device);

/** One line about the device for people, such as "avx512 kernels, 8 threads". */
WK_API wk_text *wk_device_description(const wk_device *device);

/** The float dtype that the device computes in best: bf16 where a GPU computes it, and otherwise f32. A failed
 * device gives WK_AUTO. */
WK_API wk_dtype wk_device_preferred_dtype(const wk_device *device);

/** Waits until the device has done all the work given to it, and reports any failure in that work, such as
 * an index out of range on a GPU. Reading a tensor does the same. */
WK_API WK_MUST_USE wk_error *wk_synchronize(const wk_device *device);

/** The bytes that wick holds for the device's tensors; mapped files and the caller's own memory do not count. On
 * "meta" it is what the tensors would take. */
WK_API size_t wk_memory_in_use(const wk_device *device);

/** The most that wk_memory_in_use has been since the start or the last wk_memory_reset_peak. */
WK_API size_t wk_memory_peak(const wk_device *device);

/** Starts the peak again from the bytes now in use. */
WK_API void wk_memory_reset_peak(const wk_device *device);

/** Caps wk_memory_in_use: a tensor that would pass `bytes` is a WK_ERROR_MEMORY. 0 removes the cap. Returns the cap
 * that it replaces. On Linux the CPU starts with 15/16 of the memory and swap space, or of the cgroup's limit. */
WK_API size_t wk_set_memory_limit(const wk_device *device, size_t bytes);

/** Gives the freed blocks that the device keeps for reuse back to the system. */
WK_API void wk_memory_trim(const wk_device *device);

WK_END_DECLARATIONS
