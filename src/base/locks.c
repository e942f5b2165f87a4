/* The process-wide locks. */
#include "base/locks.h"
#include <pthread.h>

static pthread_mutex_t locks[LOCK_COUNT];
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void take_all(void) {
    for (int i = 0; i < LOCK_COUNT; i++) pthread_mutex_lock(&locks[i]);
}

static void give_all(void) {
    for (int i = LOCK_COUNT - 1; i >= 0; i--) pthread_mutex_unlock(&locks[i]);
}

static void prepare(void) {
    for (int i = 0; i < LOCK_COUNT; i++) pthread_mutex_init(&locks[i], NULL);
    pthread_atfork(take_all, give_all, give_all);
}

void lock_take(process_lock which) {
    pthread_once(&once, prepare);
    pthread_mutex_lock(&locks[which]);
}

void lock_give(process_lock which) { pthread_mutex_unlock(&locks[which]); }
