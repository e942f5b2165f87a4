/* The driver for OpenCL 1.2 and later, through the system's loader. */
#include "backend/gpu/driver.h"
#include "backend/gpu/library.h"
#include "backend/gpu/opencl/api.h"
#include "base/memory.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

OPENCL_TYPES(DECLARE_TYPE)
enum { OPENCL_CONSTANTS(DECLARE_CONSTANT) };

enum {
    MOST_PLATFORMS = 16,
    MOST_DEVICES = 16,
    STAGING_BYTES = 1 << 20,
    LARGEST_STAGED = STAGING_BYTES / 8,
    FLUSH_EVERY = 32,    /* commands, since a driver may hold them back until then */
    MOST_QUEUED = 16384, /* commands, each of which holds some of the host's memory */
};

static struct { OPENCL_FUNCTIONS(DECLARE_FUNCTION) } api;

typedef struct {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    char options[96];
    int queued;    /* since the last wait */
    size_t staged; /* small uploads wait here for their turn */
    unsigned char *staging;
} opencl_device;

static opencl_device devices[MOST_DEVICES];
static pid_t owner;

static status checked(cl_int code, const char *function) {
    if (code == CL_SUCCESS) return STATUS_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE)
        return STATUS_NO_MEMORY;
    return incident_note(WK_ERROR_DEVICE, NULL, "OpenCL's %s failed with code %d", function, code);
}

#define CALL(function, ...) checked(api.function(__VA_ARGS__), #function)

/* ---- Devices ---- */

static void add_devices(const cl_platform_id *platforms, cl_uint platform_count, cl_ulong types, int *count) {
    for (cl_uint p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
        cl_device_id ids[MOST_DEVICES];
        cl_uint found = 0;
        if (api.clGetDeviceIDs(platforms[p], types, MOST_DEVICES, ids, &found) != CL_SUCCESS) continue;
        for (cl_uint i = 0; i < found && *count < MOST_DEVICES; i++) devices[(*count)++].id = ids[i];
    }
}

static status count_devices(int *count) {
    static const char *const files[] = {"libOpenCL.so.1", "libOpenCL.so",
                                        "/System/Library/Frameworks/OpenCL.framework/OpenCL", NULL};
    const library_function functions[] = {OPENCL_FUNCTIONS(LIST_FUNCTION)};
    void *library = library_open(files);
    if (!library)
        return incident_note(WK_ERROR_DEVICE, NULL,
                             "the OpenCL loader is not installed (on Debian, the package is ocl-icd-libopencl1)");
    const char *lacking = library_bind(library, functions, COUNT_OF(functions));
    if (lacking) return incident_note(WK_ERROR_DEVICE, NULL, "the OpenCL loader lacks %s", lacking);

    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint found = 0;
    if (api.clGetPlatformIDs(MOST_PLATFORMS, platforms, &found) != CL_SUCCESS) found = 0;
    add_devices(platforms, found, CL_DEVICE_TYPE_GPU, count);
    add_devices(platforms, found, CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CPU, count);
    if (*count) return STATUS_OK;
    return incident_note(WK_ERROR_DEVICE, NULL,
                         found ? "no OpenCL driver has a device" : "no OpenCL driver is installed");
}

/* What cannot be read is 0, or empty. */
static cl_ulong wide_fact(cl_device_id id, cl_uint which) {
    cl_ulong fact = 0;
    return api.clGetDeviceInfo(id, which, sizeof fact, &fact, NULL) == CL_SUCCESS ? fact : 0;
}

static bool is_true(cl_device_id id, cl_uint which) {
    cl_uint fact = 0;
    return api.clGetDeviceInfo(id, which, sizeof fact, &fact, NULL) == CL_SUCCESS && fact;
}

typedef struct {
    char text[512];
} text_fact;

static text_fact text_of(cl_device_id id, cl_uint which) {
    text_fact fact = {{0}};
    if (api.clGetDeviceInfo(id, which, sizeof fact.text - 1, fact.text, NULL) != CL_SUCCESS) fact.text[0] = '\0';
    return fact;
}

static status inspect(int number, gpu_facts *facts) {
    cl_device_id id = devices[number].id;
    text_fact name = text_of(id, CL_DEVICE_NAME), version = text_of(id, CL_DEVICE_VERSION),
              driver = text_of(id, CL_DRIVER_VERSION);
    size_t group = 0;
    TRY(CALL(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group, &group, NULL));
    const char *flaw = strncmp(version.text, "OpenCL 1.2", 10) < 0  ? "is older than OpenCL 1.2"
                       : !is_true(id, CL_DEVICE_COMPILER_AVAILABLE) ? "has no compiler"
                       : !is_true(id, CL_DEVICE_ENDIAN_LITTLE)      ? "is big-endian"
                       : group < GROUP                              ? "cannot run groups of 256 workers"
                                                                    : NULL;
    if (flaw) return incident_note(WK_ERROR_DEVICE, NULL, "%s %s", name.text, flaw);
    snprintf(facts->name, sizeof facts->name, "%.127s", name.text);
    snprintf(facts->software, sizeof facts->software, "%.10s, driver %.120s", version.text, driver.text);
    facts->memory = wide_fact(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    facts->largest_block = wide_fact(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    facts->is_cpu = wide_fact(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
    facts->has_f64 = wide_fact(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    return STATUS_OK;
}

/* A driver's threads may crash if they still work while the process takes their libraries down. */
static void finish_all(void) {
    for (int i = 0; i < MOST_DEVICES && getpid() == owner; i++)
        if (devices[i].queue) api.clFinish(devices[i].queue);
}

static status start(int number, void **state) {
    opencl_device *self = &devices[number];
    cl_int code = CL_SUCCESS;
    if (!self->staging && !(self->staging = memory_allocate(STAGING_BYTES))) return STATUS_NO_MEMORY;
    self->context = api.clCreateContext(NULL, 1, &self->id, NULL, NULL, &code);
    TRY(checked(code, "clCreateContext"));
    self->queue = api.clCreateCommandQueue(self->context, self->id, 0, &code);
    if (code != CL_SUCCESS) api.clReleaseContext(self->context);
    TRY(checked(code, "clCreateCommandQueue"));
    bool exact = wide_fact(self->id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    snprintf(self->options, sizeof self->options, "-cl-std=CL1.2 -w%s",
             exact ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    if (!owner && atexit(finish_all) == 0) owner = getpid();
    *state = self;
    return STATUS_OK;
}

/* ---- Memory and the queue ---- */

static cl_mem buffer_of(gpu_memory memory) { return (cl_mem)(uintptr_t)memory; /* NOLINT(performance-no-int-to-ptr) */ }

static status allocate(void *state, size_t bytes, gpu_memory *memory) {
    const opencl_device *self = state;
    cl_int code = CL_SUCCESS;
    *memory = (uintptr_t)api.clCreateBuffer(self->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    return checked(code, "clCreateBuffer");
}

static void free_memory(void *state, gpu_memory memory) {
    (void)state;
    api.clReleaseMemObject(buffer_of(memory));
}

static status after_waiting(opencl_device *self, status result) {
    if (result == STATUS_OK) self->queued = 0, self->staged = 0;
    return result;
}

static status wait_for_queue(void *state) {
    opencl_device *self = state;
    return after_waiting(self, CALL(clFinish, self->queue));
}

static status note_command(opencl_device *self) {
    if (++self->queued >= MOST_QUEUED) return wait_for_queue(self);
    return self->queued % FLUSH_EVERY ? STATUS_OK : CALL(clFlush, self->queue);
}

static status upload(void *state, gpu_memory to, size_t offset, const void *from, size_t bytes) {
    opencl_device *self = state;
    if (bytes > LARGEST_STAGED)
        return CALL(clEnqueueWriteBuffer, self->queue, buffer_of(to), true, offset, bytes, from, 0, NULL, NULL);
    if (self->staged + bytes > STAGING_BYTES) TRY(wait_for_queue(self));
    from = memcpy(self->staging + self->staged, from, bytes);
    self->staged += bytes;
    TRY(CALL(clEnqueueWriteBuffer, self->queue, buffer_of(to), false, offset, bytes, from, 0, NULL, NULL));
    return note_command(self);
}

static status download(void *state, void *to, gpu_memory from, size_t offset, size_t bytes) {
    opencl_device *self = state;
    return after_waiting(
        self, CALL(clEnqueueReadBuffer, self->queue, buffer_of(from), true, offset, bytes, to, 0, NULL, NULL));
}

static status launch(void *state, void *kernel, const kernel_call *call) {
    opencl_device *self = state;
    cl_uint at = 0;
    for (; at < COUNT_OF(call->memories); at++)
        TRY(CALL(clSetKernelArg, kernel, at, sizeof(cl_mem), &(cl_mem){buffer_of(call->memories[at])}));
    TRY(CALL(clSetKernelArg, kernel, at, sizeof call->head, &call->head));
    TRY(CALL(clSetKernelArg, kernel, at + 1, call->argument_bytes, call->arguments));
    size_t group = GROUP, workers = (size_t)call->groups * GROUP;
    TRY(CALL(clEnqueueNDRangeKernel, self->queue, kernel, 1, NULL, &workers, &group, 0, NULL, NULL));
    return note_command(self);
}

/* ---- Kernels ---- */

static status report_log(const opencl_device *self, cl_program program, cl_int code) {
    size_t size = 0;
    api.clGetProgramBuildInfo(program, self->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = memory_zeroed(size + 1, 1);
    if (!log) return STATUS_NO_MEMORY;
    api.clGetProgramBuildInfo(program, self->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    incident_note(WK_ERROR_DEVICE, NULL, "OpenCL could not compile a kernel (code %d): %s", code, log);
    memory_free(log);
    return STATUS_DEVICE_FAULT;
}

static void read_binary(cl_program program, buffer *binary) {
    size_t size = 0;
    if (api.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) != CL_SUCCESS) return;
    unsigned char *bytes = memory_allocate(size);
    if (bytes && api.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL) == CL_SUCCESS)
        buffer_append(binary, bytes, size);
    memory_free(bytes);
}

/* Releases the program, which its kernel keeps. */
static status build(const opencl_device *self, cl_program program, void **kernel, buffer *binary) {
    cl_int code = api.clBuildProgram(program, 1, &self->id, self->options, NULL, NULL);
    status result = code == CL_SUCCESS ? STATUS_OK : report_log(self, program, code);
    if (result == STATUS_OK) {
        if (binary) read_binary(program, binary);
        *kernel = api.clCreateKernel(program, "run", &code);
        result = checked(code, "clCreateKernel");
    }
    api.clReleaseProgram(program);
    return result;
}

static status compile(void *state, const char *source, void **kernel, buffer *binary) {
    const opencl_device *self = state;
    cl_int code = CL_SUCCESS;
    cl_program program = api.clCreateProgramWithSource(self->context, 1, &source, NULL, &code);
    TRY(checked(code, "clCreateProgramWithSource"));
    return build(self, program, kernel, binary);
}

static status load(void *state, const void *binary, size_t bytes, void **kernel) {
    const opencl_device *self = state;
    const unsigned char *start_of_binary = binary;
    cl_int code = CL_SUCCESS;
    cl_program program =
        api.clCreateProgramWithBinary(self->context, 1, &self->id, &bytes, &start_of_binary, NULL, &code);
    TRY(checked(code, "clCreateProgramWithBinary"));
    return build(self, program, kernel, NULL);
}

const gpu_driver opencl_driver = {
    .name = "opencl",
    .prelude = "backend/gpu/opencl/prelude.h",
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
};
