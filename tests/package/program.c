/* A user's program, valid as C and as C++. It has functions named like private ones of the library. */
#include <stdio.h>
#include <wick/wick.h>

int fail(void);
int tensor_new(void);
int fail(void) { return 1; }
int tensor_new(void) { return 0; }

int main(void) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = wk_keep(wk_ones(WK_DIMS(2, 3), WK_F32, NULL));
    wk_tensor *both = wk_cat(WK_LIST(x, wk_add(x, wk_float(1))), 0);
    wk_tensor *sum = wk_scope_return(scope, wk_sum(wk_matmul(WK_INDEX(both, WK_FROM(1)), wk_t(x)), WK_ALL_DIMS, false));
    if (wk_failed(sum)) puts(wk_error_message(sum));
    bool right = wk_item(sum) == 30;
    wk_release(sum);
    wk_release(x);
    wk_release(NULL);
    return right && wk_live_handles() == 0 ? tensor_new() : fail();
}
