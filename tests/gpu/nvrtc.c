/* Compiles every kernel for CUDA, which needs NVRTC and no GPU: the general form in each compute type, which holds
 * every formula, and a specialized form. Usage: gpu_nvrtc [PART PARTS], to share the work among processes. */
#include "backend/gpu/cuda/toolkit.h"
#include "backend/gpu/sources.h"
#include "base/memory.h"
#include <stdio.h>
#include <stdlib.h>

enum { NEWEST_CUDA = 13, CAPABILITY = 90 };

static bool compiles(const kernel_key *key) {
    buffer source = {0}, binary = {0};
    program_source(&source, key, true, cuda_driver.prelude);
    bool sound = !source.failed && nvrtc_compile(source.data, CAPABILITY, &binary) == STATUS_OK && binary.length > 0;
    if (!sound) {
        incident cause = incident_take();
        fprintf(stderr, "%s in %s: %s\n", kernel_text(key->kernel), dtype_name(key->compute), cause.reason);
    }
    buffer_free(&source);
    buffer_free(&binary);
    return sound;
}

int main(int count, char **arguments) {
#define COMPUTE_TYPES(name, computes) computes,
    static const int compute_types[] = {KERNELS(COMPUTE_TYPES)};
    long part = count == 3 ? strtol(arguments[1], NULL, 10) : 1,
         parts = count == 3 ? strtol(arguments[2], NULL, 10) : 1;
    int version, seen = 0, tried = 0, failed = 0;
    if (parts < 1) return 2;
    if (nvrtc_load(NEWEST_CUDA, &version) != STATUS_OK) {
        incident cause = incident_take();
        fprintf(stderr, "%s\n", cause.reason);
        return 1;
    }
    for (kernel_name kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        wk_dtype specialized = compute_types[kernel] & FOR_F32 ? WK_F32 : WK_I64;
        for (wk_dtype compute = WK_BOOL; compute <= WK_F64; compute++) {
            if (!(compute_types[kernel] >> compute & 1) || seen++ % parts != part - 1) continue;
            failed += !compiles(&(kernel_key){kernel, compute});
            tried++;
            if (compute != specialized) continue;
            /* Every operand in bf16, and every choice 1. */
            failed += !compiles(&(kernel_key){kernel, compute, true, WK_BF16 * 0x0101010101u, 0x0101010101010101u});
            tried++;
        }
    }
    printf("NVRTC %d.%d compiled %d of %d kernels for sm_%d\n", version / 1000, version % 1000 / 10, tried - failed,
           tried, CAPABILITY);
    return failed || !tried;
}
