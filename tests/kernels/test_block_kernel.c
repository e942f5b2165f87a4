/* Products with blocks, against sums in f64 over the decoded weights, which the gguf package vouches for. */
#include "arrays.h"
#include "backend/cpu/block_dtypes.h"
#include "backend/cpu/isa.h"
#include "tensor/tensor.h"
#include <stdio.h>

/* Where each dtype has its f16 scales. */
static const struct {
    wk_dtype dtype;
    int halves_at, halves;
} formats[] = {{WK_Q8_0, 0, 1}, {WK_Q4_0, 0, 1}, {WK_Q4_1, 0, 2}, {WK_Q5_0, 0, 1},
               {WK_Q5_1, 0, 2}, {WK_Q4_K, 0, 2}, {WK_Q5_K, 0, 2}, {WK_Q6_K, 208, 1}};

/* Any bytes, or all `fill` if that is not negative, but that the scales are of either sign and 1/16 to 1 in size. */
static wk_tensor *block_bytes(size_t format, int64_t rows, int64_t width, int fill) {
    wk_dtype dtype = formats[format].dtype;
    wk_tensor *bytes = wk_empty(WK_DIMS(rows, dtype_bytes(dtype, width)), WK_U8, NULL);
    uint8_t *data = view_data(view_of(bytes));
    uint64_t state = format + 1;
    for (int64_t i = 0; i < count_of(bytes); i++) data[i] = (uint8_t)(fill < 0 ? next_random(&state) : (uint64_t)fill);
    for (uint8_t *block = data; block < data + count_of(bytes); block += dtype_size(dtype))
        for (int i = 0; i < formats[format].halves; i++)
            block[formats[format].halves_at + 2 * i + 1] = (uint8_t)((next_random(&state) & 0x8f) + 0x2c);
    return bytes;
}

static wk_tensor *in_gguf_order(const wk_tensor *bytes, wk_dtype dtype) {
    int64_t width = size_of(bytes, 1) / dtype_size(dtype) * dtype_block_length(dtype);
    return wk_from_memory(view_data(view_of(bytes)), WK_DIMS(size_of(bytes, 0), width), dtype, NULL);
}

static status run(const void *job) { return cpu_block_linear(NULL, job); }

/* Inputs that 8 bits hold exactly: in each group, whole steps of a power of two, and 127 of them at least once. */
static view exact_inputs(int64_t rows, int64_t width, bool extreme) {
    view in = new_array(WK_DIMS(rows, width), WK_F32, LAYOUT_ROWS);
    uint64_t state = 7;
    for (int64_t group = 0; group < rows * width / 32; group++) {
        double step = ldexp(group % 3 ? 1 : -1, (int)(next_random(&state) % 4) - 8);
        for (int64_t i = 0; i < 32; i++)
            set_element(&in, group * 32 + i,
                        step * (extreme || i == group % 32 ? 127 : (double)(next_random(&state) % 255) - 127));
    }
    return in;
}

/* `values` are the weight's, in f32. An input may be off by `steps` of a 127th of its group's largest. */
static void check_product(const view *in, const wk_tensor *weight, const wk_tensor *values, bool biased, double steps) {
    int64_t rows = in->shape[0], width = in->shape[1], columns = size_of(weight, 0);
    view out = new_array(WK_DIMS(rows, columns), WK_F32, LAYOUT_ROWS);
    view bias = random_array(WK_DIMS(columns), WK_F32, LAYOUT_ROWS, -9, 9);
    const float *x = view_data(in), *w = view_data(view_of(wk_contiguous(values))), *added = view_data(&bias);
    double *expected = new_doubles(rows * columns), *allowed = new_doubles(rows * columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        double sum = biased ? added[i % columns] : 0, size = fabs(sum), reach = 0;
        for (int64_t group = 0; group < width; group += 32) {
            double largest = 0, weights = 0;
            for (int64_t k = group; k < group + 32; k++) {
                double a = x[i / columns * width + k], b = w[i % columns * width + k];
                sum += a * b;
                size += fabs(a * b);
                weights += fabs(b);
                largest = fabs(a) > largest ? fabs(a) : largest;
            }
            reach += weights * largest / 127;
        }
        expected[i] = sum;
        allowed[i] = size * 1e-6 + steps * reach;
    }
    kernel_case c = {run, &(block_linear_job){&out, in, view_of(weight), biased ? &bias : NULL}, &out, expected,
                     allowed};
    snprintf(c.label, sizeof c.label, "%s, %d x %d x %d", dtype_name(dtype_of(weight)), (int)rows, (int)width,
             (int)columns);
    check_kernel(&c);
}

static void check_exact(size_t format, int64_t rows, int64_t width, int64_t columns, int fill) {
    wk_tensor *bytes = block_bytes(format, columns, width, fill);
    wk_dtype dtype = formats[format].dtype;
    view in = exact_inputs(rows, width, fill >= 0);
    check_product(&in, wk_from_block_bytes(bytes, dtype), wk_cast(in_gguf_order(bytes, dtype), WK_F32), columns % 2, 0);
    release_arrays();
}

TEST(every_dtype_and_tile) {
    for (size_t format = 0; format < COUNT_OF(formats); format++) {
        int64_t block = dtype_block_length(formats[format].dtype);
        check_exact(format, 1, 3 * block, 97, -1);
        check_exact(format, 5, block, 31, -1);
        check_exact(format, 8, 1024, 33, -1); /* in two stretches */
    }
    for (int64_t rows = 2; rows <= 13; rows++) check_exact(0, rows, 64, 64, -1);
    check_exact(1, 200, 192, 35, -1); /* several tasks of rows, and of rounding */
    check_exact(1, 1, 1024, 130, -1);
}

TEST(the_largest_products_do_not_saturate) {
    for (int64_t rows = 2; rows <= 4; rows += 2) { /* streamed, and in tiles */
        for (size_t format = 0; format < COUNT_OF(formats); format++) {
            check_exact(format, rows, 256, 32, 0xff);
            check_exact(format, rows, 256, 32, 0);
        }
        check_exact(0, rows, 32, 32, 0x80);
        check_exact(0, rows, 32, 32, 0x7f);
    }
}

/* One block of weights, so that the bound is close enough to tell rounding to nearest from rounding down. */
TEST(an_input_is_off_by_half_a_step_at_most) {
    wk_tensor *weight = wk_cast(wk_eye(32, 32, WK_F32, NULL), WK_Q8_0);
    view in = random_array(WK_DIMS(9, 32), WK_F32, LAYOUT_ROWS, -3, 2);
    for (int64_t i = 0; i < 32; i++) set_element(&in, i, 0);
    check_product(&in, weight, wk_cast(weight, WK_F32), false, 0.5001);
    release_arrays();
}

TEST(any_view_of_any_layout) {
    wk_tensor *bytes = block_bytes(3, 100, 128, -1), *plain = in_gguf_order(bytes, WK_Q5_0);
    wk_tensor *values = wk_cast(plain, WK_F32), *packed = wk_from_block_bytes(bytes, WK_Q5_0);
    assert_int_equal(view_of(packed)->storage->panel_width, 128);
    for (int i = 0; i < 2; i++) {
        view in = exact_inputs(3, 128, false), half = exact_inputs(1, 64, false);
        wk_tensor *t = i ? packed : plain;
        check_product(&in, wk_narrow(t, 0, 32, 40), wk_narrow(values, 0, 32, 40), true, 0);
        check_product(&in, wk_narrow(t, 0, 5, 64), wk_narrow(values, 0, 5, 64), true, 0);
        check_product(&in, wk_slice(t, 0, 0, 100, 3), wk_slice(values, 0, 0, 100, 3), true, 0);
        check_product(&half, wk_narrow(t, 1, 32, 64), wk_narrow(values, 1, 32, 64), true, 0);
        check_product(&half, wk_reshape(t, WK_DIMS(-1, 64)), wk_reshape(values, WK_DIMS(-1, 64)), true, 0);
        release_arrays();
    }
}

TEST(panels_lose_no_bit) {
    for (size_t format = 0; format < COUNT_OF(formats); format++) {
        wk_dtype dtype = formats[format].dtype;
        wk_tensor *bytes = block_bytes(format, 35, 1280, -1), *packed = wk_from_block_bytes(bytes, dtype);
        assert_close(wk_block_bytes(packed), bytes, 0);
        assert_close(wk_cast(packed, WK_F32), wk_cast(in_gguf_order(bytes, dtype), WK_F32), 0);
    }
}

static void check_rows_alone(void) {
    wk_tensor *x = sample(WK_DIMS(11, 1024), WK_F32, -2, 2, 3), *bias = sample(WK_DIMS(40), WK_F32, -2, 2, 4);
    for (size_t format = 0; format < COUNT_OF(formats); format++) {
        wk_tensor *bytes = block_bytes(format, 40, 1024, -1);
        wk_tensor *weight = wk_from_block_bytes(bytes, formats[format].dtype), *all = wk_linear(x, weight, bias);
        for (int64_t row = 0; row < 11; row += 2)
            assert_close(wk_linear(wk_select(x, 0, row), weight, bias), wk_select(all, 0, row), 0);
        assert_close(wk_linear(wk_narrow(x, 0, 3, 2), in_gguf_order(bytes, formats[format].dtype), bias),
                     wk_narrow(all, 0, 3, 2), 0);
    }
}

TEST(a_row_has_the_same_bits_in_any_batch) { for_each_isa(check_rows_alone); }

/* The gguf package vouches for the usual instruction set, and here the others agree with the portable one. */
static void check_encoding(void) {
    wk_tensor *x = wk_div(wk_round(sample(WK_DIMS(3, 37 * 32), WK_F32, -20, 20, 5)), wk_int(3)); /* with ties */
    cpu_isa own = cpu_isa_in_use();
    for (wk_dtype dtype = WK_Q8_0; dtype <= WK_Q4_0; dtype++) {
        cpu_isa_use(ISA_PORTABLE);
        wk_tensor *expected = wk_block_bytes(wk_cast(x, dtype));
        cpu_isa_use(own);
        assert_close(wk_block_bytes(wk_cast(x, dtype)), expected, 0);
    }
}

TEST(every_instruction_set_encodes_alike) { for_each_isa(check_encoding); }

static void check_odd_inputs(void) {
    const double odd[] = {NAN, INFINITY, -INFINITY, 1e-44};
    wk_tensor *x = wk_zeros(WK_DIMS(4, 64), WK_F32, NULL),
              *weight = wk_from_block_bytes(block_bytes(1, 32, 64, -1), WK_Q4_0);
    for (int64_t i = 0; i < 4; i++) assert_ok(wk_fill_(wk_select(wk_select(x, 0, i), 0, 13 * i), wk_float(odd[i])));
    assert_values(wk_sum(wk_isfinite(wk_linear(x, weight, NULL)), WK_DIMS(1), false), 0, 0, 0, 32);
}

TEST(what_is_not_finite_reaches_its_own_row_alone) { for_each_isa(check_odd_inputs); }

TEST(lack_of_memory_is_reported) {
    view in = exact_inputs(40, 256, false), out = new_array(WK_DIMS(40, 33), WK_F32, LAYOUT_ROWS);
    wk_tensor *weight = wk_from_block_bytes(block_bytes(0, 33, 256, -1), WK_Q8_0);
    check_allocation_failures(run, &(block_linear_job){&out, &in, view_of(weight)});
    release_arrays();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(every_dtype_and_tile),
        CASE(the_largest_products_do_not_saturate),
        CASE(an_input_is_off_by_half_a_step_at_most),
        CASE(any_view_of_any_layout),
        CASE(panels_lose_no_bit),
        CASE(a_row_has_the_same_bits_in_any_batch),
        CASE(every_instruction_set_encodes_alike),
        CASE(what_is_not_finite_reaches_its_own_row_alone),
        CASE(lack_of_memory_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
