/* The loader. A batch depends only on its position, so a thread can make them ahead and a checkpoint is one number. */
#include "train/loader.h"
#include "base/options.h"
#include "base/thread_state.h"
#include "base/threads.h"
#include "ops/random.h"
#include "train/cluster.h"
#include "train/dataset.h"
#include "train/settings.h"
#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

enum { MOST_AHEAD = 64, DRAWS_SHIFT = 24 };

static const wk_loader_options loader_defaults = WK_LOADER_DEFAULTS;
static const setting loader_settings[] = {SETTING(wk_loader_options, batch_size, FIELD_INT64, 1, INT32_MAX),
                                          SETTING(wk_loader_options, prefetch, FIELD_INT64, 0, MOST_AHEAD),
                                          {0}};

const char *const loader_fact_names[LOADER_FACTS] = {"examples", "batch_size", "shuffle", "drop_last", "seed"};

void wk_loader_options_init(wk_loader_options *options, size_t size) { options_init(options, size, &loader_defaults); }

/* The thread that works ahead. Its queue holds the batches from the loader's position on, as kept handles. */
typedef struct {
    pid_t process; /* in which it runs, or 0 */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    wk_list *queue[MOST_AHEAD];
    int64_t taken, made; /* positions */
    bool stopping;
} prefetcher;

typedef struct {
    object object;
    dataset *data;
    wk_loader_options options; /* its handles are kept */
    int64_t whole_batch, length, position;
    bool ends_epoch; /* the next call gives NULL */

    /* Only whoever makes batches uses these: the thread while it runs, and otherwise the caller. */
    wk_tensor *order;
    int64_t order_epoch;

    prefetcher ahead;
} loader_state;

/* ---- Making a batch ---- */

/* This rank's examples in the epoch's order. Returns false if it has none of its own, and repeats the first. */
static bool share_of(const loader_state *self, int64_t position, int64_t *first, int64_t *count) {
    int64_t start = position % self->length * self->whole_batch,
            all = smaller(self->whole_batch, self->data->count - start);
    int64_t ranks = wk_cluster_size(self->options.cluster), rank = wk_cluster_rank(self->options.cluster);
    *count = all / ranks + (rank < all % ranks);
    *first = *count ? start + all / ranks * rank + smaller(rank, all % ranks) : start;
    bool own = *count > 0;
    *count = larger(*count, 1);
    return own;
}

static wk_tensor *indices_at(loader_state *self, int64_t position) {
    int64_t first, count, epoch = position / self->length;
    share_of(self, position, &first, &count);
    if (!self->options.shuffle) return wk_arange(wk_int(first), wk_int(first + count), NULL, WK_I64, NULL);
    if (!self->order || is_failure(self->order) || self->order_epoch != epoch) {
        wk_generator *generator = wk_generator_new(0);
        wk_error *error =
            wk_generator_set_state(generator, (wk_generator_state){self->options.seed, (uint64_t)epoch << DRAWS_SHIFT});
        if (wk_failed(error)) return (wk_tensor *)error;
        wk_replace(&self->order, wk_randperm(self->data->count, generator, WK_I64, NULL));
        self->order_epoch = epoch;
    }
    return wk_narrow(self->order, 0, first, count);
}

static wk_list *on_device(const loader_state *self, wk_list *batch) {
    op_call call;
    if (!op_begin_on(&call, "loader", NULL) || !op_list(&call, batch, "the dataset's batch") || !self->options.device)
        return op_end(&call, batch);
    wk_list *moved = wk_list_of(NULL, 0);
    for (size_t i = 0; i < wk_list_count(batch); i++)
        op_append(&call, moved, wk_to_device(wk_list_get(batch, i), self->options.device));
    return op_end(&call, moved);
}

static wk_list *make_batch(loader_state *self, int64_t position) {
    wk_scope scope = wk_scope_begin();
    if (!scope.id) return fail_out_of_memory();
    wk_set_grad_enabled(false);
    this_thread()->modes.call = NULL;
    wk_tensor *indices = indices_at(self, position);
    if (is_failure(indices)) return (wk_scope_return)(scope, indices);

    /* A stream of its own for each rank, apart from the shuffle's; the odd constant is 2^64 over the golden ratio. */
    random_replay draws;
    uint64_t seed = self->options.seed + 0x9e3779b97f4a7c15u * (uint64_t)(wk_cluster_rank(self->options.cluster) + 1);
    random_replay_begin(&draws, (wk_generator_state){seed, (uint64_t)position << DRAWS_SHIFT});
    wk_list *batch = self->data->fetch(view_data(view_of(indices)), (size_t)count_of(indices), self->data->user);
    random_replay_end(&draws);
    return wk_scope_return(scope, on_device(self, batch));
}

/* ---- Working ahead ---- */

static void *prefetch_main(void *target) {
    loader_state *self = target;
    prefetcher *ahead = &self->ahead;
    pthread_mutex_lock(&ahead->lock);
    for (bool failed = false; !ahead->stopping && !failed;) {
        if (ahead->made - ahead->taken >= self->options.prefetch) {
            pthread_cond_wait(&ahead->changed, &ahead->lock);
            continue;
        }
        pthread_mutex_unlock(&ahead->lock);
        wk_list *batch = make_batch(self, ahead->made);
        failed = is_failure(batch);
        pthread_mutex_lock(&ahead->lock);
        ahead->queue[ahead->made++ % MOST_AHEAD] = batch;
        pthread_cond_broadcast(&ahead->changed);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

static void stop_prefetching(loader_state *self) {
    prefetcher *ahead = &self->ahead;
    if (!ahead->process) return;
    if (ahead->process == getpid()) {
        pthread_mutex_lock(&ahead->lock);
        ahead->stopping = true;
        pthread_cond_broadcast(&ahead->changed);
        pthread_mutex_unlock(&ahead->lock);
        pthread_join(ahead->thread, NULL);
        while (ahead->taken < ahead->made) wk_release(ahead->queue[ahead->taken++ % MOST_AHEAD]);
    } else {
        self->order = NULL; /* after fork the thread is gone, and whatever it held may be half made */
    }
    ahead->process = 0;
}

/* False if the system has no thread to give; the caller then makes the batches. */
static bool start_prefetching(loader_state *self) {
    if (self->ahead.process == getpid()) return true;
    stop_prefetching(self);
    self->ahead = (prefetcher){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER,
                               .taken = self->position,
                               .made = self->position};
    if (thread_start(&self->ahead.thread, prefetch_main, self)) self->ahead.process = getpid();
    return self->ahead.process != 0;
}

static wk_list *take_prefetched(loader_state *self) {
    prefetcher *ahead = &self->ahead;
    pthread_mutex_lock(&ahead->lock);
    while (ahead->taken == ahead->made) pthread_cond_wait(&ahead->changed, &ahead->lock);
    wk_list *kept = ahead->queue[ahead->taken++ % MOST_AHEAD];
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    wk_list *batch = wk_ref(kept);
    wk_release(kept);
    if (is_failure(batch)) stop_prefetching(self);
    return batch;
}

/* ---- The loader ---- */

static void loader_destroy(void *target) {
    loader_state *self = target;
    stop_prefetching(self);
    wk_release(self->order);
    wk_release((wk_cluster *)self->options.cluster);
    object_release(self->data);
}

const object_class loader_class = {"loader", sizeof(loader_state), loader_destroy};

wk_loader *wk_loader_new(const wk_dataset *data, const wk_loader_options *given) {
    op_call call;
    wk_loader_options options = loader_defaults;
    if (!op_begin_on(&call, "loader_new", NULL) ||
        !op_ok(&call, handle_check(data, &dataset_class, call.name, "the dataset")) ||
        !op_ok(&call, options_read(&options, sizeof options, given, call.name)) || !op_device(&call, options.device) ||
        (options.cluster && !op_ok(&call, handle_check(options.cluster, &cluster_class, call.name, "the cluster"))) ||
        !settings_check(&call, loader_settings, &options))
        return op_end(&call, NULL);
    int64_t count = wk_dataset_count(data), whole = options.batch_size * wk_cluster_size(options.cluster);
    if (!count) return op_refuse(&call, WK_ERROR_ARGUMENT, "the dataset is empty");
    if (options.drop_last && count < whole)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "drop_last leaves no batch of %" PRId64 " from %" PRId64 " examples",
                         whole, count);

    wk_loader *held = handle_new(object_new(&loader_class));
    wk_cluster *cluster = wk_ref(options.cluster);
    if (!op_ok(&call, held) || !op_ok(&call, cluster)) return op_end(&call, NULL);
    loader_state *self = handle_object(held);
    self->data = object_retain(handle_object(data));
    self->options = options;
    self->options.device = options.device ? device_handle(call.device) : NULL;
    self->options.cluster = wk_keep(cluster);
    self->whole_batch = whole;
    self->length = options.drop_last ? count / whole : divide_up(count, whole);
    return op_end(&call, held);
}

wk_list *loader_take(wk_loader *loader, bool *counts) {
    loader_state *self = handle_object(loader);
    *counts = share_of(self, self->position, &(int64_t){0}, &(int64_t){0});
    self->ends_epoch = false;
    wk_list *batch =
        self->options.prefetch && start_prefetching(self) ? take_prefetched(self) : make_batch(self, self->position);
    self->position += !is_failure(batch);
    return batch;
}

wk_list *wk_loader_next(wk_loader *loader) {
    void *failure = handle_check(loader, &loader_class, "loader_next", "the loader");
    if (failure) return failure;
    loader_state *self = handle_object(loader);
    wk_list *batch = self->ends_epoch ? NULL : loader_take(loader, &(bool){false});
    self->ends_epoch = batch && !is_failure(batch) && self->position % self->length == 0;
    return batch;
}

static const loader_state *sound(const wk_loader *loader) {
    return handle_is(loader, &loader_class) ? handle_object(loader) : NULL;
}

int64_t wk_loader_length(const wk_loader *loader) { return sound(loader) ? sound(loader)->length : 0; }

int64_t wk_loader_position(const wk_loader *loader) { return sound(loader) ? sound(loader)->position : 0; }

wk_error *wk_loader_seek(wk_loader *loader, int64_t position) {
    void *failure = handle_check(loader, &loader_class, "loader_seek", "the loader");
    if (failure) return as_error(failure);
    if (position < 0 || position > INT64_MAX / 2)
        return as_error(fail(WK_ERROR_ARGUMENT, "loader_seek", "there is no position %" PRId64, position));
    loader_state *self = handle_object(loader);
    if (position != self->position) stop_prefetching(self);
    self->position = position;
    self->ends_epoch = false;
    return NULL;
}

const wk_cluster *loader_cluster(const wk_loader *loader) {
    return ((const loader_state *)handle_object(loader))->options.cluster;
}

void loader_facts(const wk_loader *loader, int64_t facts[LOADER_FACTS]) {
    const loader_state *self = handle_object(loader);
    const int64_t own[LOADER_FACTS] = {self->data->count, self->whole_batch, self->options.shuffle != 0,
                                       self->options.drop_last != 0, (int64_t)self->options.seed};
    for (int i = 0; i < LOADER_FACTS; i++) facts[i] = own[i];
}
