/* Compiling CUDA C with NVRTC. */
#include "backend/gpu/cuda/toolkit.h"
#include "base/memory.h"
#include <stdio.h>

NVRTC_TYPES(DECLARE_TYPE)
enum { NVRTC_CONSTANTS(DECLARE_CONSTANT) };

enum { MOST_TARGETS = 128 };

static struct { NVRTC_FUNCTIONS(DECLARE_FUNCTION) } api;

static int targets[MOST_TARGETS], target_count; /* compute capabilities, in rising order */

static status checked(nvrtcResult code) {
    if (code == NVRTC_SUCCESS) return STATUS_OK;
    if (code == NVRTC_ERROR_OUT_OF_MEMORY) return STATUS_NO_MEMORY;
    return incident_note(WK_ERROR_DEVICE, NULL, "NVRTC failed: %s", api.nvrtcGetErrorString(code));
}

status nvrtc_load(int newest, int *version) {
    const library_function functions[] = {NVRTC_FUNCTIONS(LIST_FUNCTION)};
    void *library = toolkit_open("nvrtc", newest);
    if (!library)
        return incident_note(
            WK_ERROR_DEVICE, NULL,
            "NVRTC (libnvrtc.so, 11.2 to %d) was not found: install it, or set CUDA_HOME to the folder "
            "above its lib or lib64",
            newest);
    const char *lacking = library_bind(library, functions, COUNT_OF(functions));
    if (lacking) return incident_note(WK_ERROR_DEVICE, NULL, "NVRTC is too old: it lacks %s", lacking);
    int major = 0, minor = 0;
    TRY(checked(api.nvrtcVersion(&major, &minor)));
    *version = 1000 * major + 10 * minor;
    TRY(checked(api.nvrtcGetNumSupportedArchs(&target_count)));
    if (target_count > MOST_TARGETS) return incident_note(WK_ERROR_DEVICE, NULL, "NVRTC lists too many targets");
    return checked(api.nvrtcGetSupportedArchs(targets));
}

/* The newest that is no newer than the device, or 0. */
static int target_for(int capability) {
    int target = 0;
    for (int i = 0; i < target_count && targets[i] <= capability; i++) target = targets[i];
    return target;
}

bool nvrtc_serves(int capability) { return target_for(capability) != 0; }

static status read_out(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t *),
                       nvrtcResult (*read)(nvrtcProgram, char *), buffer *out) {
    size_t size = 0;
    TRY(checked(measure(program, &size)));
    char *bytes = memory_allocate(size);
    status result = bytes ? checked(read(program, bytes)) : STATUS_NO_MEMORY;
    if (result == STATUS_OK) buffer_append(out, bytes, size);
    memory_free(bytes);
    return out->failed ? STATUS_NO_MEMORY : result;
}

static status report_log(nvrtcProgram program) {
    buffer log = {0};
    status result = read_out(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog, &log);
    if (result == STATUS_OK)
        result = incident_note(WK_ERROR_DEVICE, NULL, "NVRTC could not compile a kernel: %s", buffer_text(&log));
    buffer_free(&log);
    return result;
}

status nvrtc_compile(const char *source, int capability, buffer *binary) {
    int target = target_for(capability);
    char architecture[48];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s_%d", target == capability ? "sm" : "compute",
             target);
    /* As on the CPU, a multiply and an add fuse only where the source says so. */
    const char *const options[] = {architecture, "--std=c++17", "--fmad=false", "-default-device", "-w"};
    nvrtcProgram program;
    TRY(checked(api.nvrtcCreateProgram(&program, source, "kernel", 0, NULL, NULL)));
    status result;
    if (api.nvrtcCompileProgram(program, (int)COUNT_OF(options), options) != NVRTC_SUCCESS)
        result = report_log(program);
    else if (target == capability) result = read_out(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN, binary);
    else result = read_out(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX, binary);
    api.nvrtcDestroyProgram(&program);
    return result;
}
