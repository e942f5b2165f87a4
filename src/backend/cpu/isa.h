/* Choosing an instruction set at run time.
 *
 * Each file in kernels/ is compiled once for each instruction set, with ISA defined as its name, and exports one
 * constant table of functions under ISA_NAME(table). The files beside this one are compiled once, for the baseline, and
 * reach the kernels through ISA_PICK(table). */
#pragma once
#include <stdbool.h>

typedef enum { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } cpu_isa;

const char *cpu_isa_name(cpu_isa isa);

/* Whether this build, the processor and the operating system all support it. */
bool cpu_isa_supported(cpu_isa isa);

/* The best supported one, or the one that WICK_CPU names. */
cpu_isa cpu_isa_in_use(void);

/* Instructions that some processors add to an instruction set. A kernel that uses them has a `target` attribute. */
typedef enum { EXTENSION_AVX512_BF16, EXTENSION_AVX512_VNNI, EXTENSION_NEON_DOT } cpu_extension;

/* Whether the processor has the extension, and its instruction set is the one in use. */
bool cpu_has(cpu_extension extension);

/* For tests: switches to a supported one while no operation runs. */
void cpu_isa_use(cpu_isa isa);

#define ISA_JOIN_(name, isa) name##_##isa
#define ISA_JOIN(name, isa) ISA_JOIN_(name, isa)
#define ISA_NAME(name) ISA_JOIN(name, ISA)

#ifdef WICK_X86_KERNELS
#define ISA_DECLARE(type, name) extern const type name##_portable, name##_avx2, name##_avx512
#define ISA_PICK(name)                                                                                                 \
    ((const __typeof__(name##_portable) *[]){&name##_portable, &name##_avx2, &name##_avx512}[cpu_isa_in_use()])
#elif defined(WICK_ARM_KERNELS)
#define ISA_DECLARE(type, name) extern const type name##_portable, name##_neon
#define ISA_PICK(name) (cpu_isa_in_use() == ISA_NEON ? &name##_neon : &name##_portable)
#else
#define ISA_DECLARE(type, name) extern const type name##_portable
#define ISA_PICK(name) (&name##_portable)
#endif
