/* The tables of kernels behind cpu_map and cpu_convert. Every run is contiguous. */
#pragma once
#include "backend/cpu/isa.h"
#include "backend/formula.h"
#include "tensor/backend.h"

/* out[i] = formula(inputs[0][i], ...). `out` may be one of the inputs. False if an integer was divided by zero. */
typedef bool map_kernel(void *out, const void *const *inputs, const parameter *parameters, int64_t count);

/* The formulas of one compute type; NULL where one has no meaning in it. */
typedef struct {
    map_kernel *formulas[FORMULA_COUNT];
} map_kernels;

ISA_DECLARE(map_kernels, map_f32);
ISA_DECLARE(map_kernels, map_f64);
ISA_DECLARE(map_kernels, map_i64);
ISA_DECLARE(map_kernels, map_u64);

/* Faster loops for a few of the formulas above. */
ISA_DECLARE(map_kernels, map_quick_f32);
ISA_DECLARE(map_kernels, map_quick_f64);
ISA_DECLARE(map_kernels, map_quick_i32);
ISA_DECLARE(map_kernels, map_quick_bytes);

/* The commonest formulas on runs of a narrower dtype, with the results that its compute type would give. */
ISA_DECLARE(map_kernels, map_bool);
ISA_DECLARE(map_kernels, map_u8);
ISA_DECLARE(map_kernels, map_i8);
ISA_DECLARE(map_kernels, map_i16);
ISA_DECLARE(map_kernels, map_i32);
ISA_DECLARE(map_kernels, map_bf16);
ISA_DECLARE(map_kernels, map_f16);

typedef void convert_kernel(void *to, const void *from, int64_t count);

/* Conversions in one step. A pair that has none goes through f32 if either is a narrow float, or else through i64. */
typedef struct {
    convert_kernel *from_to[DTYPE_COUNT][DTYPE_COUNT];
} convert_kernels;

ISA_DECLARE(convert_kernels, conversions);
