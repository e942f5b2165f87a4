/* The driver for CUDA, on the driver API. It uses each device's primary context, as other libraries in the process do,
 * and leaves the thread's current context as it found it. */
#include "backend/gpu/cuda/toolkit.h"
#include "base/memory.h"
#include <stdio.h>

enum { CUDA_CONSTANTS(DECLARE_CONSTANT) };

enum { FIRST_WITH_BF16 = 80 };

static struct { CUDA_FUNCTIONS(DECLARE_FUNCTION) } api;

static int driver_version, nvrtc_version;

typedef struct {
    int capability;
    CUcontext context;
    CUstream stream;
    bool tried_blas;
    void *blas;
} cuda_device;

static status checked(CUresult code, const char *function) {
    if (code == CUDA_SUCCESS) return STATUS_OK;
    if (code == CUDA_ERROR_OUT_OF_MEMORY) return STATUS_NO_MEMORY;
    const char *text = NULL;
    api.cuGetErrorString(code, &text);
    return incident_note(WK_ERROR_DEVICE, NULL, "CUDA's %s failed: %s (code %u)", function, text ? text : "unknown",
                         code);
}

#define CALL(function, ...) checked(api.function(__VA_ARGS__), #function)

static status enter(const cuda_device *self) { return CALL(cuCtxPushCurrent_v2, self->context); }

static status leave(status result) {
    CUcontext popped;
    api.cuCtxPopCurrent_v2(&popped);
    return result;
}

/* ---- Devices ---- */

static status count_devices(int *count) {
    const library_function functions[] = {CUDA_FUNCTIONS(LIST_FUNCTION)};
    void *library = library_open((const char *[]){"libcuda.so.1", NULL});
    if (!library) return incident_note(WK_ERROR_DEVICE, NULL, "NVIDIA's driver (libcuda.so.1) is not installed");
    const char *lacking = library_bind(library, functions, COUNT_OF(functions));
    if (lacking) return incident_note(WK_ERROR_DEVICE, NULL, "NVIDIA's driver is too old: it lacks %s", lacking);
    int found = 0;
    TRY(CALL(cuInit, 0));
    TRY(CALL(cuDriverGetVersion, &driver_version));
    TRY(CALL(cuDeviceGetCount, &found));
    if (!found) return incident_note(WK_ERROR_DEVICE, NULL, "NVIDIA's driver finds no GPU");
    TRY(nvrtc_load(driver_version / 1000, &nvrtc_version));
    *count = found;
    return STATUS_OK;
}

static status identify(int number, CUdevice *id, int *capability) {
    int major = 0, minor = 0;
    TRY(CALL(cuDeviceGet, id, number));
    TRY(CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, *id));
    TRY(CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, *id));
    *capability = 10 * major + minor;
    return STATUS_OK;
}

static status inspect(int number, gpu_facts *facts) {
    CUdevice id;
    int capability;
    size_t memory = 0;
    TRY(identify(number, &id, &capability));
    TRY(CALL(cuDeviceGetName, facts->name, (int)sizeof facts->name - 1, id));
    TRY(CALL(cuDeviceTotalMem_v2, &memory, id));
    snprintf(facts->software, sizeof facts->software, "sm_%d, CUDA %d.%d, NVRTC %d.%d", capability,
             driver_version / 1000, driver_version % 1000 / 10, nvrtc_version / 1000, nvrtc_version % 1000 / 10);
    if (!nvrtc_serves(capability))
        return incident_note(WK_ERROR_DEVICE, NULL, "%s needs an older NVRTC (%s)", facts->name, facts->software);
    facts->memory = facts->largest_block = memory;
    facts->has_f64 = true;
    facts->has_bf16 = capability >= FIRST_WITH_BF16;
    return STATUS_OK;
}

static status connect(cuda_device *self, int number) {
    CUdevice id;
    TRY(identify(number, &id, &self->capability));
    TRY(CALL(cuDevicePrimaryCtxRetain, &self->context, id));
    TRY(enter(self));
    return leave(CALL(cuStreamCreate, &self->stream, CU_STREAM_NON_BLOCKING));
}

static status start(int number, void **state) {
    cuda_device *self = memory_zeroed(1, sizeof *self);
    status result = self ? connect(self, number) : STATUS_NO_MEMORY;
    if (result == STATUS_OK) *state = self;
    else memory_free(self);
    return result;
}

/* ---- Memory and the queue ---- */

static status allocate(void *state, size_t bytes, gpu_memory *memory) {
    CUdeviceptr address = 0;
    TRY(enter(state));
    TRY(leave(CALL(cuMemAlloc_v2, &address, bytes)));
    *memory = address;
    return STATUS_OK;
}

/* Queued work may still use the block. */
static void free_memory(void *state, gpu_memory memory) {
    const cuda_device *self = state;
    if (enter(self) != STATUS_OK) return;
    api.cuStreamSynchronize(self->stream);
    api.cuMemFree_v2(memory);
    leave(STATUS_OK);
}

/* From ordinary memory, the call returns once the driver has its own copy. */
static status upload(void *state, gpu_memory to, size_t offset, const void *from, size_t bytes) {
    const cuda_device *self = state;
    TRY(enter(self));
    return leave(CALL(cuMemcpyHtoDAsync_v2, to + offset, from, bytes, self->stream));
}

static status wait_for_queue(void *state) {
    const cuda_device *self = state;
    TRY(enter(self));
    return leave(CALL(cuStreamSynchronize, self->stream));
}

static status download(void *state, void *to, gpu_memory from, size_t offset, size_t bytes) {
    const cuda_device *self = state;
    TRY(enter(self));
    status result = CALL(cuMemcpyDtoHAsync_v2, to, from + offset, bytes, self->stream);
    return leave(result == STATUS_OK ? CALL(cuStreamSynchronize, self->stream) : result);
}

static status launch(void *state, void *kernel, const kernel_call *call) {
    const cuda_device *self = state;
    void *parameters[COUNT_OF(call->memories) + 2], **next = parameters;
    for (size_t i = 0; i < COUNT_OF(call->memories); i++) *next++ = (void *)&call->memories[i];
    *next++ = (void *)&call->head;
    *next = (void *)call->arguments;
    TRY(enter(self));
    return leave(
        CALL(cuLaunchKernel, kernel, (unsigned)call->groups, 1, 1, GROUP, 1, 1, 0, self->stream, parameters, NULL));
}

/* ---- Kernels ---- */

static status load(void *state, const void *binary, size_t bytes, void **kernel) {
    (void)bytes;
    CUmodule module;
    CUfunction function = NULL;
    TRY(enter(state));
    status result = CALL(cuModuleLoadData, &module, binary);
    if (result == STATUS_OK) result = CALL(cuModuleGetFunction, &function, module, "run");
    *kernel = function;
    return leave(result);
}

static status compile(void *state, const char *source, void **kernel, buffer *binary) {
    const cuda_device *self = state;
    buffer own = {0};
    if (!binary) binary = &own;
    status result = nvrtc_compile(source, self->capability, binary);
    if (result == STATUS_OK) result = load(state, binary->data, binary->length, kernel);
    buffer_free(&own);
    return result;
}

/* ---- Products ---- */

static bool can_multiply(void *state, wk_dtype dtype) {
    cuda_device *self = state;
    if (dtype == WK_BF16 && self->capability < FIRST_WITH_BF16) return false;
    if (!self->tried_blas && enter(self) == STATUS_OK) {
        self->tried_blas = true;
        self->blas = blas_start(driver_version / 1000, self->stream);
        leave(STATUS_OK);
    }
    return self->blas;
}

static status multiply(void *state, const library_product *product) {
    const cuda_device *self = state;
    TRY(enter(self));
    return leave(blas_multiply(self->blas, product));
}

const gpu_driver cuda_driver = {
    .name = "cuda",
    .prelude = "backend/gpu/cuda/prelude.h",
    .count = count_devices,
    .inspect = inspect,
    .start = start,
    .allocate = allocate,
    .free = free_memory,
    .upload = upload,
    .download = download,
    .wait = wait_for_queue,
    .compile = compile,
    .load = load,
    .launch = launch,
    .can_multiply = can_multiply,
    .multiply = multiply,
};
