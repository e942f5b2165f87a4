/* Starting the library's own threads. */
#pragma once
#include <pthread.h>
#include <stdbool.h>

/* A joinable thread with a stack as large as a main thread's, which takes none of the host's signals. */
bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);
