/* The CPU device. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/block_dtypes.h"
#include "backend/cpu/isa.h"
#include "backend/cpu/provider.h"
#include "backend/devices.h"
#include "base/memory.h"
#include <wick/modes.h>

static status cpu_allocate(device *self, size_t bytes, void **data) {
    (void)self;
    *data = block_allocate(bytes);
    return *data ? STATUS_OK : STATUS_NO_MEMORY;
}

static void cpu_free(device *self, void *data, size_t bytes) {
    (void)self;
    block_free(data, bytes);
}

static void cpu_trim(device *self) {
    (void)self;
    block_trim();
}

static void cpu_describe(device *self, buffer *text) {
    (void)self;
    int threads = wk_get_threads();
    buffer_format(text, "%s kernels, %d thread%s", cpu_isa_name(cpu_isa_in_use()), threads, threads == 1 ? "" : "s");
    if (provider_name()) buffer_format(text, ", products by %s", provider_name());
}

static const backend cpu_backend = {
    .allocate = cpu_allocate,
    .free = cpu_free,
    .trim = cpu_trim,
    .describe = cpu_describe,
    .map = cpu_map,
    .reduce = cpu_reduce,
    .scan = cpu_scan,
    .sort = cpu_sort,
    .matmul = cpu_matmul,
    .gather = cpu_gather,
    .scatter = cpu_scatter,
    .random = cpu_random,
    .convolution = cpu_convolution,
    .max_pool = cpu_max_pool,
    .resample = cpu_resample,
    .triangle = cpu_triangle,
    .moments = cpu_moments,
    .affine = cpu_affine,
    .softmax_gradient = cpu_softmax_gradient,
    .norm_gradient = cpu_norm_gradient,
    .softmax = cpu_softmax,
    .norm = cpu_norm,
    .rotary = cpu_rotary,
    .project = cpu_project,
    .attention = cpu_attention,
    .attention_gradient = cpu_attention_gradient,
    .update = cpu_update,
    .decode = cpu_decode,
    .block_linear = cpu_block_linear,
    .project_blocks = cpu_project_blocks,
};

device cpu_device = DEVICE_INITIALIZER(cpu_device, "cpu", &cpu_backend, WK_F32);
