/* Times the sum of two tensors of 4 elements, with its release, and prints it and its median seconds as JSON. */
#include "clock.h"
#include <stdio.h>
#include <stdlib.h>
#include <wick/wick.h>

enum { BATCHES = 101, REPEATS = 1000 };

static double time_batch(const wk_tensor *x) {
    double start = now();
    for (int i = 0; i < REPEATS; i++) wk_release(wk_add(x, x));
    return now() - start;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    wk_tensor *x = wk_arange(NULL, wk_int(4), NULL, WK_F32, NULL);
    double seconds[BATCHES];
    for (int i = 0; i < BATCHES; i++) seconds[i] = time_batch(x);
    qsort(seconds, BATCHES, sizeof *seconds, compare);
    float sum[4];
    wk_error *error = wk_read(wk_add(x, x), sum, 4, WK_F32);
    if (error) {
        fprintf(stderr, "%s\n", wk_error_message(error));
        return 1;
    }
    printf("{\"seconds\": %g, \"sum\": [%g, %g, %g, %g]}\n", seconds[BATCHES / 2] / REPEATS, sum[0], sum[1], sum[2],
           sum[3]);
    return 0;
}
