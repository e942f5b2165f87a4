/* The handler of SIGINT. */
#include "interrupt.h"
#include <signal.h>
#include <stdatomic.h>

static _Atomic(wk_generation *) running;
static atomic_bool interrupted;
static struct sigaction before;

static void on_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = true;
    wk_generation_cancel(running);
}

void catch_interrupt(wk_generation *generation) {
    running = generation;
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, &before);
    if (interrupted) wk_generation_cancel(generation);
}

void stop_catching_interrupt(void) {
    sigaction(SIGINT, &before, NULL);
    running = NULL;
}

bool was_interrupted(void) { return interrupted; }
