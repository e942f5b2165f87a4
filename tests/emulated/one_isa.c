/* Linked into the emulated tests with --wrap. A test that loops over the instruction sets then runs the emulated one
 * alone, which has every extension, or none with WICK_TEST_EXTENSIONS=0. */
#include "backend/cpu/isa.h"
#include <stdlib.h>
#include <string.h>

bool __wrap_cpu_isa_supported(cpu_isa isa);
bool __wrap_cpu_has(cpu_extension extension);
bool __real_cpu_has(cpu_extension extension);

#ifdef __aarch64__
#define EMULATED ISA_NEON
#else
#define EMULATED ISA_AVX512
#endif

static bool with_extensions;

/* Under qemu the library must choose NEON by itself, which test_isa checks. */
__attribute__((constructor)) static void start(void) {
    const char *setting = getenv("WICK_TEST_EXTENSIONS");
    with_extensions = !setting || strcmp(setting, "0") != 0;
    if (EMULATED != ISA_NEON) cpu_isa_use(EMULATED);
}

bool __wrap_cpu_isa_supported(cpu_isa isa) { return isa == EMULATED; }

bool __wrap_cpu_has(cpu_extension extension) {
    if (EMULATED == ISA_NEON) return with_extensions && __real_cpu_has(extension);
    return with_extensions && cpu_isa_in_use() == EMULATED && extension != EXTENSION_NEON_DOT;
}
