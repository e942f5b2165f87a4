/* Ctrl-C. Between the two calls below it asks the work to stop; at any other time it ends the process, as usual. */
#pragma once
#include <wick/wick.h>

/* The generation, which may be NULL, is what Ctrl-C cancels. A second Ctrl-C does not wait for that. */
void catch_interrupt(wk_generation *generation);
void stop_catching_interrupt(void);

bool was_interrupted(void);

/* For a session at a terminal: from now on no Ctrl-C ends the process. It cancels `generation` or, if that is NULL,
 * makes a wait for input fail with EINTR. */
void outlast_interrupts(wk_generation *generation);

/* Makes was_interrupted false again. */
void forget_interrupt(void);
