/* Which instruction set the kernels use. */
#include "backend/cpu/isa.h"
#include "base/log.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#ifdef WICK_X86_KERNELS
#include <cpuid.h>
#endif

static _Atomic int chosen = -1;

const char *cpu_isa_name(cpu_isa isa) {
    static const char *const names[ISA_COUNT] = {"portable", "avx2", "avx512"};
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
#else
static cpu_isa best_isa(void) { return ISA_PORTABLE; }
#endif

bool cpu_isa_supported(cpu_isa isa) { return isa <= best_isa(); }

static cpu_isa choose(void) {
    cpu_isa best = best_isa();
    const char *forced = getenv("WICK_CPU");
    if (!forced || !*forced) return best;
    for (int isa = 0; isa <= (int)best; isa++)
        if (strcmp(forced, cpu_isa_name((cpu_isa)isa)) == 0) return (cpu_isa)isa;
    log_warning_once("WICK_CPU=%s is ignored: this machine has portable%s%s", forced, best >= ISA_AVX2 ? ", avx2" : "",
                     best >= ISA_AVX512 ? ", avx512" : "");
    return best;
}

cpu_isa cpu_isa_in_use(void) {
    int isa = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (isa < 0) chosen = isa = (int)choose();
    return (cpu_isa)isa;
}

void cpu_isa_use(cpu_isa isa) { chosen = (int)isa; }
