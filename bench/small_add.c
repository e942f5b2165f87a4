/* Times the sum of two tensors of 4 elements, with its release, and prints it and its seconds as JSON. */
#include <stdio.h>
#include <time.h>
#include <wick/wick.h>

enum { REPEATS = 500000 };

int main(void) {
    wk_tensor *x = wk_arange(NULL, wk_int(4), NULL, WK_F32, NULL);
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < REPEATS; i++) wk_release(wk_add(x, x));
    clock_gettime(CLOCK_MONOTONIC, &end);
    float sum[4];
    wk_error *error = wk_read(wk_add(x, x), sum, 4, WK_F32);
    if (error) {
        fprintf(stderr, "%s\n", wk_error_message(error));
        return 1;
    }
    double seconds = (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9;
    printf("{\"seconds\": %g, \"sum\": [%g, %g, %g, %g]}\n", seconds / REPEATS, sum[0], sum[1], sum[2], sum[3]);
    return 0;
}
