/* The pool runs one task for each thread, which takes the real tasks from the shares. */
#include "base/shares.h"
#include <stdatomic.h>
#include <wick/modes.h>

enum { MOST_SHARES = 64 };

#define FROM_BACK ((uint64_t)1 << 32)

typedef struct {
    parallel_task *task;
    void *context;
    const void *caller;
    int64_t count, share_count;
    struct {
        _Alignas(128) _Atomic uint64_t taken; /* counts of 1 from the front, and of FROM_BACK */
    } shares[MOST_SHARES];
} sharing;

static _Thread_local int64_t helper_number; /* from 1, once this thread has helped another */

static void empty_share(sharing *s, int64_t share, uint64_t side, void *scratch) {
    int64_t first = s->count * share / s->share_count, end = s->count * (share + 1) / s->share_count;
    for (;;) {
        uint64_t taken = atomic_fetch_add_explicit(&s->shares[share].taken, side, memory_order_relaxed);
        int64_t front = first + (int64_t)(taken % FROM_BACK), back = end - 1 - (int64_t)(taken / FROM_BACK);
        if (front > back) return;
        s->task(s->context, side == FROM_BACK ? back : front, scratch);
    }
}

static void take_part(void *context, int64_t part, void *scratch) {
    static _Atomic int64_t helpers;
    sharing *s = context;
    bool is_caller = s->caller == &helper_number;
    if (is_caller && part > 0) return; /* in part 0 it has emptied every share */
    if (!is_caller && !helper_number) helper_number = ++helpers;
    int64_t own = is_caller ? 0 : 1 + (helper_number - 1) % (s->share_count - 1);
    for (int64_t i = 0; i < s->share_count; i++) empty_share(s, (own + i) % s->share_count, i ? FROM_BACK : 1, scratch);
}

bool run_in_shares(int64_t count, size_t scratch_bytes, parallel_task *task, void *context) {
    int64_t threads = count > 2 ? smaller(wk_get_threads(), count) : 1;
    if (threads == 1 || count > INT32_MAX) return parallel_run(count, scratch_bytes, task, context);
    sharing s;
    s.task = task, s.context = context, s.caller = &helper_number;
    s.count = count, s.share_count = smaller(threads, MOST_SHARES);
    for (int64_t i = 0; i < s.share_count; i++) atomic_init(&s.shares[i].taken, 0);
    return parallel_run(threads, scratch_bytes, take_part, &s);
}
