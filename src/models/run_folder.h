/* The folder that wk_finetune writes: what it may replace there, and how it knows where a run stands.
 *
 * The subfolder "training" gets run.json (the model, data and settings) first, and summary.json after the result. So
 * wherever a process dies, the run is finished if there is a summary, and otherwise goes on from the checkpoint, or
 * from the start. A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "base/file.h"
#include <wick/config.h>

#define FINETUNE_OP "finetune"

typedef struct {
    const char *path, *model_folder;
    const char *description; /* a flat JSON object */
    bool for_adapters, resume, overwrite;

    /* run_folder_locate sets these, which live as long as its scope. */
    const char *training, *run, *checkpoint, *log, *plot, *summary, *lock_path;
    open_file lock;
} run_folder;

void *run_folder_locate(run_folder *self);

/* Whether the run may use the folder, and whether it has finished there already. It writes nothing. */
void *run_folder_judge(const run_folder *self, bool *finished);

/* Locks the folder until run_folder_leave, and makes it this run's. */
void *run_folder_enter(run_folder *self);

/* Marks the run as finished, once its result is written. The checkpoint is then of no more use. */
void *run_folder_finish(const run_folder *self, const wk_config *summary);

void run_folder_leave(run_folder *self);
