/* Data-parallel training over MPI: several processes (ranks) each hold the model and work on a part of every batch.
 *
 * Every rank must make the same calls in the same order, one at a time, on tensors of the same shapes and dtypes. A
 * NULL cluster is a process alone, for which each call does nothing. If a call fails on one rank, it fails on all. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** The processes that mpirun (or srun) started together, or this one alone if none did. Refuses to be one of several in
 * a library built without WICK_MPI. It starts MPI unless the program has, and then freeing the last cluster ends it. */
WK_API wk_cluster *wk_cluster_open(void);

/** This process's number, from 0. */
WK_API int wk_cluster_rank(const wk_cluster *cluster);

/** The number of processes. */
WK_API int wk_cluster_size(const wk_cluster *cluster);

/** Lets the ranks fail together. `outcome` is any handle, or NULL: this gives its failure if it has one, an error if
 * that of another rank has, and otherwise NULL. */
WK_API WK_MUST_USE wk_error *wk_cluster_agree(const wk_cluster *cluster, const void *outcome);

/** Replaces each tensor with its sum over the ranks, in place. Small tensors travel together, in buckets. */
WK_API WK_MUST_USE wk_error *wk_cluster_sum_(const wk_cluster *cluster, const wk_list *tensors);

/** Replaces each tensor with rank 0's, in place: for the parameters before the first step. */
WK_API WK_MUST_USE wk_error *wk_cluster_broadcast_(const wk_cluster *cluster, const wk_list *tensors);

/** Replaces each parameter's gradient with its mean over the ranks: call it between wk_backward and the optimizer's
 * step. A gradient that only some ranks have counts as zeros on the others. */
WK_API WK_MUST_USE wk_error *wk_cluster_average_gradients(const wk_cluster *cluster, const wk_list *parameters);

WK_END_DECLARATIONS
