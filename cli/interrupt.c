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

static void install(wk_generation *generation, int flags, struct sigaction *old) {
    running = generation;
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = flags};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, old);
    if (interrupted) wk_generation_cancel(generation);
}

void catch_interrupt(wk_generation *generation) { install(generation, SA_RESTART | SA_RESETHAND, &before); }

void outlast_interrupts(wk_generation *generation) { install(generation, generation ? SA_RESTART : 0, NULL); }

void stop_catching_interrupt(void) {
    sigaction(SIGINT, &before, NULL);
    running = NULL;
}

bool was_interrupted(void) { return interrupted; }

void forget_interrupt(void) { interrupted = false; }
