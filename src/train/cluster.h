/* What the training loop needs of a cluster beside its public functions. Each takes NULL or a cluster that did not
 * fail, and must be called on every rank, also after the call has failed. */
#pragma once
#include "ops/op.h"

extern const object_class cluster_class;

/* Whether the call is sound on every rank. Where it was, but not on another, it now fails. */
bool cluster_agree(op_call *call, const wk_cluster *cluster);

/* Agrees, then sums the numbers over the ranks. */
bool cluster_sum_numbers(op_call *call, const wk_cluster *cluster, double *numbers, size_t count);

/* Replaces each gradient with the sum over the ranks of `share` times it. */
bool cluster_sum_gradients(op_call *call, const wk_cluster *cluster, const wk_list *parameters, double share);
