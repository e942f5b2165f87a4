/* What the kernels need of CUDA C. kernels/common.h lists it. */
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

#define GLOBAL
#define LOCAL
#define OWN
#define GIVEN const
#define SHARED __shared__
#define FORMULA_FUNCTION static __forceinline__
#define CALLED_FUNCTION static __noinline__

/* Without this, taking a parameter's address may copy it for each thread. */
#if __CUDA_ARCH__ >= 700 && __CUDACC_VER_MAJOR__ >= 12
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

#define KERNEL(arguments_type)                                                                                         \
    extern "C" __global__ void __launch_bounds__(GROUP)                                                                \
        run(uint8_t *memory0, uint8_t *memory1, uint8_t *memory2, uint8_t *memory3, uint8_t *memory4,                  \
            fault_record *fault, const launch_head head, const IN_PLACE arguments_type args)

#define WORKER ((int)threadIdx.x)
#define GROUP_NUMBER ((int64_t)blockIdx.x)
#define wait_for_group() __syncthreads()
#define claim(word) (atomicCAS(word, 0u, 1u) == 0)

#define multiply_add fma
#define bits_of_f32 __float_as_uint
#define f32_of_bits __uint_as_float
#define bits_of_f64(x) ((uint64_t)__double_as_longlong(x))
#define f64_of_bits(bits) __longlong_as_double((int64_t)(bits))

FORMULA_FUNCTION float widen_f16(uint16_t bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}
