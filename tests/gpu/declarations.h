/* Holds the drivers' own declarations against the vendors' headers. It only has to compile. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include "backend/gpu/cuda/api.h"
#include "backend/gpu/opencl/api.h"

#define SAME_TYPE(name, type) _Static_assert(__builtin_types_compatible_p(name, type), #name);
#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_FUNCTION(result, name, parameters)                                                                        \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define CHECK(api) api##_TYPES(SAME_TYPE) api##_CONSTANTS(SAME_VALUE) api##_FUNCTIONS(SAME_FUNCTION)

CHECK(OPENCL)
CHECK(CUDA)
CHECK(NVRTC)
CHECK(CUBLAS)
