/* The thread pool.
 *
 * A caller posts its job in a free slot and works on it too. Each slot has a ticket: the tasks that are left, and how
 * many threads may take them. A thread owns a task once it has lowered the ticket, and only then reads the job, which
 * cannot end before that task does. So a caller never waits for a worker that is asleep or has lost its CPU, only for
 * tasks that have begun. */
#include "base/parallel.h"
#include "base/allowance.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/placement.h"
#include "base/threads.h"
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wick/modes.h>

enum {
    MAX_THREADS = 1024,
    SLOTS = 8,
    WIDTH_SHIFT = 48,
    SPINS = 256,                /* pauses between two looks at the clock: some microseconds */
    AWAKE_NANOSECONDS = 400000, /* longer than the gaps between a model's operations, and than sampling a token */
    MOVE_NANOSECONDS = 2000000, /* between a worker's tries to get a CPU of its own */
};

#define TASKS_MASK (((uint64_t)1 << WIDTH_SHIFT) - 1)

/* A cache line takes up to a hundred nanoseconds to pass between two cores, so what a job must pass is kept together,
 * and apart from what the other side is watching. */
typedef struct {
    _Alignas(128) _Atomic uint64_t ticket;
    parallel_task *task;
    void *context;
    char *scratch;
    size_t scratch_stride;
    int64_t count;
    _Alignas(128) _Atomic int64_t finished; /* by the workers, of all the jobs that this slot has had */
    _Alignas(128) _Atomic bool taken;
    int64_t handed_out; /* to the workers, likewise */
} job_slot;

static job_slot slots[SLOTS];
static _Atomic int thread_count; /* 0 until the default is worked out */
static _Atomic int workers;
static _Atomic int first_sleeper = MAX_THREADS;           /* the lowest number among the workers asleep */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards `sleeping`, and the starting of workers */
static pthread_cond_t *sleeping[MAX_THREADS];             /* what each worker waits on, or NULL if it is awake */
static _Atomic int running_on[MAX_THREADS]; /* the last CPU of the last caller, and of each worker that is awake */
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static _Thread_local bool inside_task;

static int default_threads(void) {
    const char *setting = getenv("WICK_THREADS");
    if (setting && *setting) {
        char *end;
        long count = strtol(setting, &end, 10);
        if (!*end && count > 0) return (int)smaller(count, MAX_THREADS);
        log_warning_once("WICK_THREADS=%s is ignored: it takes a whole number from 1", setting);
    }
    return (int)smaller(usable_cpus(), MAX_THREADS);
}

void wk_set_threads(int count) { thread_count = count < 1 ? default_threads() : (int)smaller(count, MAX_THREADS); }

int wk_get_threads(void) {
    int count = atomic_load_explicit(&thread_count, memory_order_relaxed);
    if (!count) atomic_compare_exchange_strong(&thread_count, &count, default_threads());
    return count ? count : thread_count;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* The caller is thread 0 of its job, and the workers are numbered from 1. */
static bool offers_work(uint64_t ticket, int thread) {
    return (ticket & TASKS_MASK) && (uint64_t)thread < ticket >> WIDTH_SHIFT;
}

/* Returns how many tasks it ran. */
static int64_t work_on(job_slot *slot, int thread) {
    int64_t done = 0;
    for (uint64_t ticket = slot->ticket; offers_work(ticket, thread);) {
        if (!atomic_compare_exchange_weak(&slot->ticket, &ticket, ticket - 1)) continue;
        char *scratch = slot->scratch ? slot->scratch + (size_t)thread * slot->scratch_stride : NULL;
        slot->task(slot->context, slot->count - (int64_t)(ticket & TASKS_MASK), scratch);
        if (thread > 0) atomic_fetch_add_explicit(&slot->finished, 1, memory_order_release);
        ticket = slot->ticket;
        done++;
    }
    return done;
}

static void sleep_until_called(int thread, pthread_cond_t *wake) {
    pthread_mutex_lock(&mutex);
    /* Said before the look at the tickets, as a caller posts before it looks for sleepers: one sees the other. */
    sleeping[thread] = wake;
    if (thread < first_sleeper) first_sleeper = thread;
    for (int i = 0; i < SLOTS; i++)
        if (offers_work(slots[i].ticket, thread)) sleeping[thread] = NULL;
    while (sleeping[thread]) pthread_cond_wait(wake, &mutex);
    pthread_mutex_unlock(&mutex);
}

static void wake_workers(int width) {
    if (first_sleeper >= width) return;
    pthread_mutex_lock(&mutex);
    int thread = first_sleeper;
    for (; thread <= workers && (thread < width || !sleeping[thread]); thread++) {
        if (sleeping[thread]) pthread_cond_signal(sleeping[thread]);
        sleeping[thread] = NULL;
    }
    first_sleeper = thread <= workers ? thread : MAX_THREADS;
    pthread_mutex_unlock(&mutex);
}

static int note_cpu(int thread) {
    int cpu = current_cpu();
    if (atomic_load_explicit(&running_on[thread], memory_order_relaxed) != cpu) running_on[thread] = cpu;
    return cpu;
}

/* A scheduler may wake a worker on its waker's CPU, and then leave the two to take turns there for many milliseconds
 * while another CPU idles. Of two threads that meet, the one with the higher number leaves. */
static void keep_apart(int thread, int64_t *next_move) {
    int cpu = note_cpu(thread), other = 0;
    while (other < thread && atomic_load_explicit(&running_on[other], memory_order_relaxed) != cpu) other++;
    if (!cpu || other == thread || clock_nanoseconds() < *next_move) return;
    move_off_cpus(running_on, workers + 1);
    note_cpu(thread);
    *next_move = clock_nanoseconds() + MOVE_NANOSECONDS;
}

static void *worker_main(void *own_entry) {
    int thread = (int)((pthread_cond_t **)own_entry - sleeping);
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
    inside_task = true;
    int64_t next_move = 0;
    keep_apart(thread, &next_move);
    for (int64_t idle_spins = 0, idle_since = 0;;) {
        bool worked = false;
        for (int i = 0; i < SLOTS; i++) worked |= work_on(&slots[i], thread) > 0;
        idle_spins = worked ? 0 : idle_spins + 1;
        if (worked || idle_spins % SPINS) {
            relax();
        } else if (idle_spins == SPINS) {
            keep_apart(thread, &next_move);
            idle_since = clock_nanoseconds();
        } else if (clock_nanoseconds() - idle_since < AWAKE_NANOSECONDS) {
            sched_yield();
        } else {
            running_on[thread] = 0;
            sleep_until_called(thread, &wake);
            keep_apart(thread, &next_move);
            idle_spins = 0;
        }
    }
    return NULL;
}

/* A child has no workers and no callers, and starts anew. */
static void reset_in_child(void) {
    memset(slots, 0, sizeof slots);
    memset(sleeping, 0, sizeof sleeping);
    memset(running_on, 0, sizeof running_on);
    workers = 0;
    first_sleeper = MAX_THREADS;
    pthread_mutex_init(&mutex, NULL);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

/* If the system refuses a thread, the job runs on fewer. */
static void start_workers(int wanted) {
    pthread_once(&fork_once, watch_forks);
    pthread_mutex_lock(&mutex);
    for (pthread_t id; workers < wanted && thread_start(&id, worker_main, &sleeping[workers + 1]); workers++)
        pthread_detach(id);
    pthread_mutex_unlock(&mutex);
}

static job_slot *take_slot(void) {
    for (int i = 0; i < SLOTS; i++)
        if (!atomic_exchange_explicit(&slots[i].taken, true, memory_order_acquire)) return &slots[i];
    return NULL;
}

/* The first task is the caller's from the start, so it need not contend with the workers for it. */
static void run_in_slot(job_slot *slot, int64_t count, int width, parallel_task *task, void *context, char *scratch) {
    atomic_store(&slot->ticket, (uint64_t)width << WIDTH_SHIFT | (uint64_t)(count - 1));
    wake_workers(width);

    inside_task = true;
    task(context, 0, scratch);
    slot->handed_out += count - 1 - work_on(slot, 0);
    inside_task = false;
    for (int64_t spins = 0; atomic_load_explicit(&slot->finished, memory_order_acquire) != slot->handed_out; spins++) {
        if (spins < 4 * SPINS) relax();
        else sched_yield();
    }
}

bool parallel_run(int64_t count, size_t scratch_bytes, parallel_task *task, void *context) {
    if (count <= 0) return true;
    int width = count == 1 || inside_task ? 1 : (int)smaller(count, wk_get_threads());
    job_slot *slot = width > 1 ? take_slot() : NULL;
    if (!slot) width = 1;

    /* Two cache lines apart, since processors fetch them in pairs. */
    size_t stride = (scratch_bytes + 127) / 128 * 128, bytes = width == 1 ? scratch_bytes : stride * (size_t)width;
    char *scratch = scratch_bytes && scratch_bytes <= PTRDIFF_MAX / MAX_THREADS ? block_allocate(bytes) : NULL;
    bool ready = scratch || !scratch_bytes;
    if (ready && slot) {
        note_cpu(0);
        if (workers < width - 1) start_workers(width - 1);
        slot->task = task;
        slot->context = context;
        slot->scratch = scratch;
        slot->scratch_stride = stride;
        slot->count = count;
        run_in_slot(slot, count, width, task, context, scratch);
    } else if (ready) {
        for (int64_t i = 0; i < count; i++) task(context, i, scratch);
    }
    if (slot) atomic_store_explicit(&slot->taken, false, memory_order_release);
    block_free(scratch, bytes);
    return ready;
}
