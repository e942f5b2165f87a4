/* The CPU's primitives and fused kernels; tensor/backend.h says what each does. */
#pragma once
#include "tensor/backend.h"

status cpu_map(device *self, const map_job *job);
status cpu_reduce(device *self, const reduce_job *job);
status cpu_scan(device *self, const scan_job *job);
status cpu_sort(device *self, const sort_job *job);
status cpu_matmul(device *self, const matmul_job *job);
status cpu_gather(device *self, const index_job *job);
status cpu_scatter(device *self, const index_job *job);
status cpu_random(device *self, const random_job *job);

status cpu_convolution(device *self, const convolution_job *job);
status cpu_max_pool(device *self, const max_pool_job *job);
status cpu_resample(device *self, const resample_job *job);
status cpu_triangle(device *self, const triangle_job *job);
status cpu_moments(device *self, const moments_job *job);
status cpu_affine(device *self, const affine_job *job);
status cpu_softmax_gradient(device *self, const softmax_gradient_job *job);
status cpu_norm_gradient(device *self, const norm_gradient_job *job);

status cpu_softmax(device *self, const softmax_job *job);
status cpu_norm(device *self, const norm_job *job);
status cpu_rotary(device *self, const rotary_job *job);
status cpu_project(device *self, const projection_job *job);
status cpu_attention(device *self, const attention_job *job);
status cpu_attention_gradient(device *self, const attention_gradient_job *job);
status cpu_update(device *self, const update_job *job);
