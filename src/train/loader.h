/* What the training loop and checkpoints need of a loader beside its public functions. Each takes a sound handle. */
#pragma once
#include "ops/op.h"

extern const object_class loader_class;

/* The next batch, with no NULL between epochs. `*counts` is false if it only repeats another rank's example. */
wk_list *loader_take(wk_loader *loader, bool *counts);

/* NULL, or a handle that lives as long as the loader. */
const wk_cluster *loader_cluster(const wk_loader *loader);

/* What decides which examples are in which batch, with the names that checkpoints store them under. */
enum { LOADER_FACTS = 5 };
extern const char *const loader_fact_names[LOADER_FACTS];
void loader_facts(const wk_loader *loader, int64_t facts[LOADER_FACTS]);
