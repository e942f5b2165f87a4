/* The parts of CUDA's driver API, NVRTC and cuBLAS that the driver uses, so that the library builds without their
 * headers. tests/gpu/declarations.h holds each list against them. */
#pragma once
#include <stddef.h>

/* clang-format off */
#define CUDA_TYPES(X) \
    X(CUresult, unsigned) X(CUdevice, int) X(CUdevice_attribute, unsigned) X(CUdeviceptr, unsigned long long) \
    X(CUcontext, struct CUctx_st *) X(CUstream, struct CUstream_st *) X(CUmodule, struct CUmod_st *) \
    X(CUfunction, struct CUfunc_st *)

#define CUDA_CONSTANTS(X) \
    X(CUDA_SUCCESS, 0) X(CUDA_ERROR_OUT_OF_MEMORY, 2) X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

#define CUDA_FUNCTIONS(X) \
    X(CUresult, cuInit, (unsigned)) \
    X(CUresult, cuDriverGetVersion, (int *)) \
    X(CUresult, cuGetErrorString, (CUresult, const char **)) \
    X(CUresult, cuDeviceGetCount, (int *)) \
    X(CUresult, cuDeviceGet, (CUdevice *, int)) \
    X(CUresult, cuDeviceGetName, (char *, int, CUdevice)) \
    X(CUresult, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(CUresult, cuDeviceTotalMem_v2, (size_t *, CUdevice)) \
    X(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(CUresult, cuCtxPushCurrent_v2, (CUcontext)) \
    X(CUresult, cuCtxPopCurrent_v2, (CUcontext *)) \
    X(CUresult, cuStreamCreate, (CUstream *, unsigned)) \
    X(CUresult, cuStreamSynchronize, (CUstream)) \
    X(CUresult, cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(CUresult, cuMemFree_v2, (CUdeviceptr)) \
    X(CUresult, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream)) \
    X(CUresult, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream)) \
    X(CUresult, cuModuleLoadData, (CUmodule *, const void *)) \
    X(CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
    X(CUresult, cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                                 CUstream, void **, void **))

#define NVRTC_TYPES(X) X(nvrtcResult, unsigned) X(nvrtcProgram, struct _nvrtcProgram *)

#define NVRTC_CONSTANTS(X) X(NVRTC_SUCCESS, 0) X(NVRTC_ERROR_OUT_OF_MEMORY, 1)

#define NVRTC_FUNCTIONS(X) \
    X(nvrtcResult, nvrtcVersion, (int *, int *)) \
    X(const char *, nvrtcGetErrorString, (nvrtcResult)) \
    X(nvrtcResult, nvrtcGetNumSupportedArchs, (int *)) \
    X(nvrtcResult, nvrtcGetSupportedArchs, (int *)) \
    X(nvrtcResult, nvrtcCreateProgram, (nvrtcProgram *, const char *, const char *, int, const char *const *, \
                                        const char *const *)) \
    X(nvrtcResult, nvrtcDestroyProgram, (nvrtcProgram *)) \
    X(nvrtcResult, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *)) \
    X(nvrtcResult, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetProgramLog, (nvrtcProgram, char *)) \
    X(nvrtcResult, nvrtcGetCUBINSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetCUBIN, (nvrtcProgram, char *)) \
    X(nvrtcResult, nvrtcGetPTXSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetPTX, (nvrtcProgram, char *))

#define CUBLAS_TYPES(X) \
    X(cublasStatus_t, unsigned) X(cublasHandle_t, struct cublasContext *) X(cublasOperation_t, unsigned) \
    X(cublasMath_t, unsigned) X(cublasComputeType_t, unsigned) X(cublasGemmAlgo_t, int) X(cudaDataType, unsigned)

#define CUBLAS_CONSTANTS(X) \
    X(CUBLAS_STATUS_SUCCESS, 0) X(CUBLAS_STATUS_ALLOC_FAILED, 3) X(CUBLAS_STATUS_NOT_SUPPORTED, 15) \
    X(CUBLAS_OP_N, 0) X(CUBLAS_OP_T, 1) X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16) \
    X(CUBLAS_COMPUTE_32F, 68) X(CUBLAS_COMPUTE_64F, 70) X(CUBLAS_GEMM_DEFAULT, -1) \
    X(CUDA_R_32F, 0) X(CUDA_R_64F, 1) X(CUDA_R_16F, 2) X(CUDA_R_16BF, 14)

#define CUBLAS_FUNCTIONS(X) \
    X(cublasStatus_t, cublasCreate_v2, (cublasHandle_t *)) \
    X(cublasStatus_t, cublasDestroy_v2, (cublasHandle_t)) \
    X(cublasStatus_t, cublasSetStream_v2, (cublasHandle_t, CUstream)) \
    X(cublasStatus_t, cublasSetMathMode, (cublasHandle_t, cublasMath_t)) \
    X(cublasStatus_t, cublasGemmStridedBatchedEx, \
      (cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *, const void *, cudaDataType, \
       int, long long, const void *, cudaDataType, int, long long, const void *, void *, cudaDataType, int, long long, \
       int, cublasComputeType_t, cublasGemmAlgo_t))
/* clang-format on */
