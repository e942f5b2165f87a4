/* A faster gather for one index vector that is made of runs, as those of a flip and of a padding are. */
#pragma once
#include "tensor/backend.h"

/* The indices are in range. It may decline. */
status gather_in_runs(const index_job *job);
