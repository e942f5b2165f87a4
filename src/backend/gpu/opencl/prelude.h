/* What the kernels need of OpenCL C. kernels/common.h lists it. */
#pragma OPENCL FP_CONTRACT OFF
#if HAS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#else
#define double no_f64_on_this_device
#define PHILOX_WITHOUT_F64
#endif

#define int8_t char
#define uint8_t uchar
#define int16_t short
#define uint16_t ushort
#define int32_t int
#define uint32_t uint
#define int64_t long
#define uint64_t ulong

#define GLOBAL __global
#define LOCAL __local
#define OWN __private
#define GIVEN const __private
#define SHARED __local
#define FORMULA_FUNCTION static inline __attribute__((always_inline))
#define CALLED_FUNCTION static __attribute__((noinline))

#define KERNEL(arguments_type)                                                                                         \
    __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void run(                                              \
        GLOBAL uint8_t *memory0, GLOBAL uint8_t *memory1, GLOBAL uint8_t *memory2, GLOBAL uint8_t *memory3,            \
        GLOBAL uint8_t *memory4, GLOBAL fault_record *fault, const launch_head head, const arguments_type args)

#define WORKER ((int)get_local_id(0))
#define GROUP_NUMBER ((int64_t)get_group_id(0))
#define wait_for_group() barrier(CLK_LOCAL_MEM_FENCE)
#define claim(word) (atomic_cmpxchg(word, 0u, 1u) == 0)

#define multiply_add fma
#define sqrtf sqrt
#define bits_of_f32(x) as_uint((float)(x))
#define f32_of_bits(bits) as_float((uint)(bits))
#define bits_of_f64(x) as_ulong((double)(x))
#define f64_of_bits(bits) as_double((ulong)(bits))

FORMULA_FUNCTION float widen_f16(uint16_t bits) { return vload_half(0, (const __private half *)&bits); }
