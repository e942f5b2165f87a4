/* Which instruction set the kernels use. */
#include "backend/cpu/isa.h"
#include "base/log.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#ifdef WICK_X86_KERNELS
#include <cpuid.h>
#elif defined(WICK_ARM_KERNELS) && defined(__linux__)
#include <sys/auxv.h>
#endif

static _Atomic int chosen = -1;

const char *cpu_isa_name(cpu_isa isa) {
    static const char *const names[ISA_COUNT] = {"portable", "avx2", "avx512", "neon"};
    return names[isa];
}

#ifdef WICK_X86_KERNELS
static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static cpu_isa best_isa(void) {
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 }; /* in XCR0: the registers that the operating system preserves */
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return ISA_PORTABLE;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2) || !has_all(saved, SAVES_YMM))
        return ISA_PORTABLE;
    bool wide = has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) && has_all(saved, SAVES_ZMM);
    return wide ? ISA_AVX512 : ISA_AVX2;
}

bool cpu_isa_supported(cpu_isa isa) { return isa <= best_isa(); }

bool cpu_has(cpu_extension extension) {
    if (cpu_isa_in_use() != ISA_AVX512) return false;
    if (extension == EXTENSION_AVX512_BF16) return __builtin_cpu_supports("avx512bf16");
    return extension == EXTENSION_AVX512_VNNI && __builtin_cpu_supports("avx512vnni");
}
#else
static cpu_isa best_isa(void) {
#ifdef WICK_ARM_KERNELS
    return ISA_NEON;
#else
    return ISA_PORTABLE;
#endif
}

bool cpu_isa_supported(cpu_isa isa) { return isa == ISA_PORTABLE || isa == best_isa(); }

bool cpu_has(cpu_extension extension) {
    if (cpu_isa_in_use() != ISA_NEON || extension != EXTENSION_NEON_DOT) return false;
#if defined(__ARM_FEATURE_DOTPROD) /* as on every Mac */
    return true;
#elif defined(HWCAP_ASIMDDP)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}
#endif

static cpu_isa choose(void) {
    cpu_isa best = best_isa();
    const char *forced = getenv("WICK_CPU");
    if (!forced || !*forced) return best;
    for (cpu_isa isa = 0; isa < ISA_COUNT; isa++)
        if (cpu_isa_supported(isa) && strcmp(forced, cpu_isa_name(isa)) == 0) return isa;
    log_warning_once("WICK_CPU=%s is ignored: this machine has %s%s%s", forced,
                     best == ISA_PORTABLE ? "" : "portable, ", best == ISA_AVX512 ? "avx2, " : "", cpu_isa_name(best));
    return best;
}

cpu_isa cpu_isa_in_use(void) {
    int isa = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (isa < 0) chosen = isa = (int)choose();
    return (cpu_isa)isa;
}

void cpu_isa_use(cpu_isa isa) { chosen = (int)isa; }
