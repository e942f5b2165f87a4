/* Faster gathers for one vector of indices, which are in range. Each may decline. */
#pragma once
#include "tensor/backend.h"

/* Along the last axis, if the vector is made of runs, as those of a flip and of a padding are. */
status gather_in_runs(const index_job *job);

/* Of dense rows along the first axis. */
status gather_in_rows(const index_job *job);
