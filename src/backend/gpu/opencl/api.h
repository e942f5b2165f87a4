/* The part of OpenCL 1.2 that the driver uses, so that the library builds without its headers. tests/gpu/declarations.h
 * holds each list against them. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define OPENCL_TYPES(X) \
    X(cl_int, int32_t) X(cl_uint, uint32_t) X(cl_ulong, uint64_t) X(cl_context_properties, intptr_t) \
    X(cl_platform_id, struct _cl_platform_id *) X(cl_device_id, struct _cl_device_id *) \
    X(cl_context, struct _cl_context *) X(cl_command_queue, struct _cl_command_queue *) X(cl_mem, struct _cl_mem *) \
    X(cl_program, struct _cl_program *) X(cl_kernel, struct _cl_kernel *) X(cl_event, struct _cl_event *)

#define OPENCL_CONSTANTS(X) \
    X(CL_SUCCESS, 0) X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) X(CL_OUT_OF_HOST_MEMORY, -6) \
    X(CL_INVALID_BUFFER_SIZE, -61) X(CL_MEM_READ_WRITE, 1) \
    X(CL_DEVICE_TYPE_CPU, 2) X(CL_DEVICE_TYPE_GPU, 4) X(CL_DEVICE_TYPE_ACCELERATOR, 8) \
    X(CL_DEVICE_TYPE, 0x1000) X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
    X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B) X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) X(CL_DEVICE_ENDIAN_LITTLE, 0x1026) \
    X(CL_DEVICE_COMPILER_AVAILABLE, 0x1028) X(CL_DEVICE_NAME, 0x102B) X(CL_DRIVER_VERSION, 0x102D) \
    X(CL_DEVICE_VERSION, 0x102F) X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032) X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7) \
    X(CL_PROGRAM_BINARY_SIZES, 0x1165) X(CL_PROGRAM_BINARIES, 0x1166) X(CL_PROGRAM_BUILD_LOG, 0x1183)

#define OPENCL_FUNCTIONS(X) \
    X(cl_int, clGetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *)) \
    X(cl_int, clGetDeviceIDs, (cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *)) \
    X(cl_int, clGetDeviceInfo, (cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(cl_context, clCreateContext, (const cl_context_properties *, cl_uint, const cl_device_id *, \
                                    void (*)(const char *, const void *, size_t, void *), void *, cl_int *)) \
    X(cl_int, clReleaseContext, (cl_context)) \
    X(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, cl_ulong, cl_int *)) \
    X(cl_mem, clCreateBuffer, (cl_context, cl_ulong, size_t, void *, cl_int *)) \
    X(cl_int, clReleaseMemObject, (cl_mem)) \
    X(cl_int, clEnqueueWriteBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, const void *, cl_uint, \
                                     const cl_event *, cl_event *)) \
    X(cl_int, clEnqueueReadBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, cl_uint, \
                                    const cl_event *, cl_event *)) \
    X(cl_int, clFlush, (cl_command_queue)) \
    X(cl_int, clFinish, (cl_command_queue)) \
    X(cl_program, clCreateProgramWithSource, (cl_context, cl_uint, const char **, const size_t *, cl_int *)) \
    X(cl_program, clCreateProgramWithBinary, (cl_context, cl_uint, const cl_device_id *, const size_t *, \
                                              const unsigned char **, cl_int *, cl_int *)) \
    X(cl_int, clBuildProgram, (cl_program, cl_uint, const cl_device_id *, const char *, void (*)(cl_program, void *), \
                               void *)) \
    X(cl_int, clGetProgramInfo, (cl_program, cl_uint, size_t, void *, size_t *)) \
    X(cl_int, clGetProgramBuildInfo, (cl_program, cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(cl_int, clReleaseProgram, (cl_program)) \
    X(cl_kernel, clCreateKernel, (cl_program, const char *, cl_int *)) \
    X(cl_int, clSetKernelArg, (cl_kernel, cl_uint, size_t, const void *)) \
    X(cl_int, clEnqueueNDRangeKernel, (cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *, \
                                       const size_t *, cl_uint, const cl_event *, cl_event *))
/* clang-format on */
