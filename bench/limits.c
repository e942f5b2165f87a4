/* Prints, as JSON, the machine's f32 FMA peak and its bandwidth in reading, with wick's threads and instruction set. */
#ifdef __linux__
#define _GNU_SOURCE
#endif
#include "clock.h"
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    MOST_THREADS = 1024,
    CHAINS = 12, /* independent sums: more than the latency of an FMA times the number of its units */
    STEPS = 6000000,
    LINE = 64,
    BYTES_AHEAD = 2048,
    BYTES_PER_THREAD = 256 << 20, /* far beyond any cache */
};

typedef struct {
    pthread_t thread;
    char *memory;
    double amount; /* of operations or bytes */
    int streams;
    volatile float result; /* these two, so that the work is not optimized away */
    volatile unsigned checksum;
} worker;

typedef float narrow __attribute__((vector_size(16)));

#define DEFINE_MULTIPLIER(name, type, fma)                                                                             \
    static void *name(void *argument) {                                                                                \
        worker *self = argument;                                                                                       \
        type sums[CHAINS], factor = (type){0} + self->result;                                                          \
        for (int i = 0; i < CHAINS; i++) sums[i] = factor + (float)i;                                                  \
        for (int step = 0; step < STEPS; step++)                                                                       \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = fma(factor, factor, sums[i]);          \
        _Pragma("GCC unroll 12") for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];                                  \
        self->result = sums[0][0] * 0;                                                                                 \
        self->amount = 2.0 * STEPS * CHAINS * (double)sizeof(type) / sizeof(float);                                    \
        return NULL;                                                                                                   \
    }

#ifdef __aarch64__
#include <arm_neon.h>
#define NARROW_FMA(a, b, c) vfmaq_f32(c, a, b)
#else
#define NARROW_FMA(a, b, c) ((a) * (c) + (b))
#endif

/* clang-format off */
DEFINE_MULTIPLIER(multiply_narrow, narrow, NARROW_FMA)
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_MULTIPLIER(multiply_avx2, __m256, _mm256_fmadd_ps)
__attribute__((target("avx512f"))) DEFINE_MULTIPLIER(multiply_avx512, __m512, _mm512_fmadd_ps)
#endif

/* One word of each cache line, in several streams that lie far apart. */
static void *read_memory(void *argument) {
    /* clang-format on */
    worker *self = argument;
    const char *memory = self->memory;
    size_t streams = (size_t)self->streams, length = (BYTES_PER_THREAD - BYTES_AHEAD) / streams / LINE * LINE;
    unsigned total = 0;
    for (size_t at = 0; at < length; at += LINE) {
        for (size_t stream = 0; stream < streams; stream++) {
            __builtin_prefetch(memory + stream * length + at + BYTES_AHEAD);
            total += (unsigned char)memory[stream * length + at];
        }
    }
    self->checksum = total;
    self->amount = (double)(length * streams);
    return NULL;
}

/* Keeps the thread on the CPU of this index among those allowed: a try is too short for the scheduler to spread them.
 */
static void bind_thread(pthread_t thread, int index) {
#ifdef __linux__
    static cpu_set_t allowed;
    if (CPU_COUNT(&allowed) == 0 && sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    index %= CPU_COUNT(&allowed);
    int cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || index-- > 0) cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    pthread_setaffinity_np(thread, sizeof one, &one);
#else
    (void)thread;
    (void)index;
#endif
}

static double best_rate(void *(*work)(void *), worker *workers, int count, int tries) {
    double best = 0;
    bind_thread(pthread_self(), 0);
    for (int try = 0; try < tries; try++) {
        double start = now(), amount = 0;
        int started = 1;
        for (; started < count && pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0;
             started++)
            bind_thread(workers[started].thread, started);
        work(&workers[0]);
        for (int i = 1; i < started; i++) pthread_join(workers[i].thread, NULL);
        for (int i = 0; i < started; i++) amount += workers[i].amount;
        best = fmax(best, amount / (now() - start));
    }
    return best;
}

int main(void) {
    static worker workers[MOST_THREADS];
    wk_scope scope = wk_scope_begin();
    int count = wk_get_threads();
    char kernels[32] = "";
    sscanf(wk_text_data(wk_device_description(wk_device_open("cpu"))), "%31s", kernels);
    wk_scope_end(scope);

    void *(*multiply)(void *) = multiply_narrow;
#ifdef __x86_64__
    if (strcmp(kernels, "avx2") == 0) multiply = multiply_avx2;
    if (strcmp(kernels, "avx512") == 0) multiply = multiply_avx512;
#endif
    double flops = best_rate(multiply, workers, count, 24), bandwidth = 0;

    for (int i = 0; i < count; i++) {
        if (!(workers[i].memory = malloc(BYTES_PER_THREAD))) return 1;
        /* No two pages are equal, or a hypervisor might keep one for all. */
        for (size_t at = 0; at < BYTES_PER_THREAD; at += LINE)
            memcpy(workers[i].memory + at, &(size_t){at + (size_t)i}, sizeof at);
    }
    for (int streams = 1; streams <= 8; streams *= 2) {
        for (int i = 0; i < count; i++) workers[i].streams = streams;
        bandwidth = fmax(bandwidth, best_rate(read_memory, workers, count, 8));
    }
    printf("{\"kernels\": \"%s\", \"threads\": %d, \"flops\": %.0f, \"bandwidth\": %.0f}\n", kernels, count, flops,
           bandwidth);
    return 0;
}
