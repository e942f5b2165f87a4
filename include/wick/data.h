/* Datasets, and the loader that deals them out in batches. A batch is a list of tensors, such as inputs and labels. */
#pragma once
#include <wick/cluster.h>

WK_BEGIN_DECLARATIONS

/** Example i is entry i of the first axis of each tensor. Refuses an empty list, and first axes of different sizes. */
WK_API wk_dataset *wk_dataset_from_tensors(const wk_list *tensors);

/** Makes the batch of these examples, or returns a failed list. It runs in a scope, with gradients disabled, and on a
 * loader's own thread unless that has a `prefetch` of 0. What it draws from the default generator depends only on the
 * loader's seed, the rank and the batch's position, so augmentation repeats when a run is resumed. */
typedef wk_list *(*wk_fetch_function)(const int64_t *indices, size_t count, void *user);

/** A dataset of `count` examples that `fetch` makes. `release` (or NULL) is called once, when `user` is no longer
 * needed, even if the call fails. */
WK_API wk_dataset *wk_dataset_from_function(int64_t count, wk_fetch_function fetch, void *user,
                                            void (*release)(void *user));

/** The number of examples; 0 for a failed dataset. */
WK_API int64_t wk_dataset_count(const wk_dataset *dataset);

/** The tensor in an IDX file, the format of MNIST and its kin, which may be gzipped. It is on the CPU, in the file's
 * dtype. Refuses a file whose length does not fit its header. */
WK_API wk_tensor *wk_idx_read(const char *path);

/** The options of wk_loader_new. */
typedef struct {
    size_t size;
    int64_t batch_size; /* for each rank */
    int64_t shuffle;    /* if not 0, each epoch has its own order, which depends only on the seed */
    int64_t drop_last;  /* if not 0, an epoch's last batch is dropped when it is short */
    int64_t prefetch;   /* how many batches a thread makes ahead, up to 64; with 0 the caller makes each */
    uint64_t seed;
    const wk_device *device;   /* where batches go; NULL leaves them where the dataset makes them */
    const wk_cluster *cluster; /* whose ranks share out each batch of batch_size times their number; or NULL */
} wk_loader_options;
/* clang-format off */
#define WK_LOADER_DEFAULTS {sizeof(wk_loader_options), 1, 0, 0, 2, 0, NULL, NULL}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_LOADER_DEFAULTS. */
WK_API void wk_loader_options_init(wk_loader_options *options, size_t size);

/** A loader at the start of epoch 0. It serves one thread at a time. Refuses settings that leave no batch. When a short
 * last batch has no example left for a rank, that rank repeats another's; wk_fit and wk_evaluate do not count it. */
WK_API wk_loader *wk_loader_new(const wk_dataset *dataset, const wk_loader_options *options);

/** The next batch, or NULL once at the end of each epoch. After a failure, the next call tries that batch again. */
WK_API wk_list *wk_loader_next(wk_loader *loader);

/** The number of batches in an epoch; 0 for a failed loader. */
WK_API int64_t wk_loader_length(const wk_loader *loader);

/** How many batches the loader has given, over all epochs; 0 for a failed loader. */
WK_API int64_t wk_loader_position(const wk_loader *loader);

/** Goes to a position, from which the same batches follow as ever. Refuses a negative one. */
WK_API WK_MUST_USE wk_error *wk_loader_seek(wk_loader *loader, int64_t position);

WK_END_DECLARATIONS
