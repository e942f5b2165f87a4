/* The kernels of combine.h for one compute type. combine.c includes this once for each, having defined ELEMENT, the
 * type ARITHMETIC in which its sums and products wrap, its LOWEST and HIGHEST values, IS_NAN, and TYPED to tell names
 * apart. */

#define HAS_ARITHMETIC _Generic((ELEMENT)0, int32_t : false, uint8_t : false, default : true)
#define VECTOR TYPED(vector)
#define WIDTH ((int)(VECTOR_BYTES / sizeof(ELEMENT)))
typedef ELEMENT VECTOR __attribute__((vector_size(VECTOR_BYTES)));

SPECIALIZED ELEMENT TYPED(identity)(combiner how) {
    return how == COMBINE_SUM ? 0 : how == COMBINE_PRODUCT ? 1 : how == COMBINE_MAX ? LOWEST : HIGHEST;
}

/* Whether `kept` stays the extreme when `other` comes after it. */
SPECIALIZED bool TYPED(holds)(combiner how, ELEMENT kept, ELEMENT other) {
    return (how == COMBINE_MAX ? kept >= other : kept <= other) | IS_NAN(kept);
}

SPECIALIZED ELEMENT TYPED(combine)(combiner how, ELEMENT a, ELEMENT b) {
    if (how == COMBINE_SUM) return (ELEMENT)((ARITHMETIC)a + (ARITHMETIC)b);
    if (how == COMBINE_PRODUCT) return (ELEMENT)((ARITHMETIC)a * (ARITHMETIC)b);
    ELEMENT extreme = how == COMBINE_MAX ? (a >= b ? a : b) : (a <= b ? a : b);
    return IS_NAN(a) ? a : extreme;
}

SPECIALIZED VECTOR TYPED(combine_lanes)(combiner how, VECTOR a, VECTOR b) {
    typedef ARITHMETIC wrapping __attribute__((vector_size(VECTOR_BYTES)));
    if (how == COMBINE_SUM) return (VECTOR)((wrapping)a + (wrapping)b);
    if (how == COMBINE_PRODUCT) return (VECTOR)((wrapping)a * (wrapping)b);
    ELEMENT x[WIDTH], y[WIDTH];
    memcpy(x, &a, sizeof a);
    memcpy(y, &b, sizeof b);
#pragma omp simd
    for (int i = 0; i < WIDTH; i++) {
        ELEMENT extreme = how == COMBINE_MAX ? (x[i] > y[i] ? x[i] : y[i]) : (x[i] < y[i] ? x[i] : y[i]);
        x[i] = IS_NAN(x[i]) ? x[i] : extreme;
    }
    memcpy(&a, x, sizeof a);
    return a;
}

SPECIALIZED VECTOR TYPED(load)(const ELEMENT *values) {
    VECTOR lanes;
    memcpy(&lanes, values, sizeof lanes);
    return lanes;
}

/* The last `count` values before `end`, and the identity in the other lanes. A whole vector lies before `end`. */
SPECIALIZED VECTOR TYPED(load_last)(combiner how, const ELEMENT *end, int64_t count) {
    vector_bits kept = last_bytes(count * (int64_t)sizeof(ELEMENT));
    VECTOR identity = (VECTOR){0} + TYPED(identity)(how);
    return (VECTOR)((kept & (vector_bits)TYPED(load)(end - WIDTH)) | (~kept & (vector_bits)identity));
}

/* Halves the lanes again and again, which is both pairwise and a short chain of instructions. */
SPECIALIZED ELEMENT TYPED(fold_lanes)(combiner how, VECTOR all) {
    ELEMENT lanes[WIDTH];
    memcpy(lanes, &all, sizeof lanes);
#pragma GCC unroll 4
    for (int half = WIDTH / 2; half > 0; half /= 2)
#pragma omp simd
        for (int i = 0; i < half; i++) lanes[i] = TYPED(combine)(how, lanes[i], lanes[i + half]);
    return lanes[0];
}

SPECIALIZED VECTOR TYPED(fold_four)(combiner how, const ELEMENT *x) {
    VECTOR low = TYPED(combine_lanes)(how, TYPED(load)(x), TYPED(load)(x + WIDTH));
    VECTOR high = TYPED(combine_lanes)(how, TYPED(load)(x + 2 * WIDTH), TYPED(load)(x + 3 * WIDTH));
    return TYPED(combine_lanes)(how, low, high);
}

/* Combines vectors in fours, and those in eights, which hides latency and keeps the chains of rounding errors short. */
SPECIALIZED ELEMENT TYPED(fold)(combiner how, const ELEMENT *values, int64_t count) {
    ELEMENT total = TYPED(identity)(how);
    if (count >= WIDTH) {
        int64_t i = 0;
        VECTOR lanes = (VECTOR){0} + total;
        while (i + 4 * WIDTH <= count) {
            VECTOR stretch = TYPED(fold_four)(how, values + i);
            int64_t end = smaller(count, i + 32 * WIDTH);
            for (i += 4 * WIDTH; i + 4 * WIDTH <= end; i += 4 * WIDTH) {
                /* The processor's own prefetching stops at each page. With AVX-512 this measured slower. */
                if (VECTOR_BYTES < 64) __builtin_prefetch((const char *)(values + i) + 1024);
                stretch = TYPED(combine_lanes)(how, stretch, TYPED(fold_four)(how, values + i));
            }
            lanes = TYPED(combine_lanes)(how, lanes, stretch);
        }
        for (; i + WIDTH <= count; i += WIDTH) lanes = TYPED(combine_lanes)(how, lanes, TYPED(load)(values + i));
        if (i < count) lanes = TYPED(combine_lanes)(how, lanes, TYPED(load_last)(how, values + count, count - i));
        return TYPED(fold_lanes)(how, lanes);
    }
    for (int64_t i = 0; i < count % WIDTH; i++) total = TYPED(combine)(how, total, values[i]);
    return total;
}

SPECIALIZED void TYPED(fold_each_row)(combiner how, ELEMENT *totals, const ELEMENT *values, int64_t rows,
                                      int64_t stride, int64_t width) {
    for (int64_t r = 0; r < rows; r++) totals[r] = TYPED(fold)(how, values + r * stride, width);
}

SPECIALIZED void TYPED(fold_each_column)(combiner how, ELEMENT *restrict totals, const ELEMENT *restrict values,
                                         int64_t rows, int64_t stride, int64_t width) {
    int64_t r = 0;
    for (; r + 4 <= rows; r += 4) {
        const ELEMENT *a = values + r * stride, *b = a + stride, *c = b + stride, *d = c + stride;
        int64_t j = 0;
        for (; (how == COMBINE_MAX || how == COMBINE_MIN) && j + WIDTH <= width; j += WIDTH) {
            VECTOR low = TYPED(combine_lanes)(how, TYPED(load)(b + j), TYPED(load)(a + j));
            VECTOR high = TYPED(combine_lanes)(how, TYPED(load)(d + j), TYPED(load)(c + j));
            VECTOR all = TYPED(combine_lanes)(how, TYPED(combine_lanes)(how, high, low), TYPED(load)(totals + j));
            memcpy(totals + j, &all, sizeof all);
        }
        for (; j < width; j++) {
            ELEMENT four = TYPED(combine)(how, TYPED(combine)(how, a[j], b[j]), TYPED(combine)(how, c[j], d[j]));
            totals[j] = TYPED(combine)(how, totals[j], four);
        }
    }
    for (; r < rows; r++)
        for (int64_t j = 0; j < width; j++) totals[j] = TYPED(combine)(how, totals[j], values[r * stride + j]);
}

static void TYPED(start)(combiner how, void *totals, int64_t count) {
    ELEMENT identity = TYPED(identity)(how);
    for (int64_t i = 0; i < count; i++) ((ELEMENT *)totals)[i] = identity;
}

static void TYPED(fold_rows)(combiner how, void *totals, const void *values, int64_t rows, int64_t stride,
                             int64_t width) {
    if (HAS_ARITHMETIC && how == COMBINE_SUM) TYPED(fold_each_row)(COMBINE_SUM, totals, values, rows, stride, width);
    else if (HAS_ARITHMETIC && how == COMBINE_PRODUCT)
        TYPED(fold_each_row)(COMBINE_PRODUCT, totals, values, rows, stride, width);
    else if (how == COMBINE_MAX) TYPED(fold_each_row)(COMBINE_MAX, totals, values, rows, stride, width);
    else TYPED(fold_each_row)(COMBINE_MIN, totals, values, rows, stride, width);
}

static void TYPED(fold_columns)(combiner how, void *totals, const void *values, int64_t rows, int64_t stride,
                                int64_t width) {
    if (HAS_ARITHMETIC && how == COMBINE_SUM) TYPED(fold_each_column)(COMBINE_SUM, totals, values, rows, stride, width);
    else if (HAS_ARITHMETIC && how == COMBINE_PRODUCT)
        TYPED(fold_each_column)(COMBINE_PRODUCT, totals, values, rows, stride, width);
    else if (how == COMBINE_MAX) TYPED(fold_each_column)(COMBINE_MAX, totals, values, rows, stride, width);
    else TYPED(fold_each_column)(COMBINE_MIN, totals, values, rows, stride, width);
}

SPECIALIZED bool TYPED(matches)(ELEMENT value, ELEMENT wanted) {
    return (value == wanted) | IS_NAN(value); /* a run with NaN has no other extreme */
}

static int64_t TYPED(find)(const void *values, int64_t count, const void *wanted) {
    const ELEMENT *x = values, target = *(const ELEMENT *)wanted;
    /* The least matching position, unlike the first, can be sought in all lanes at once. */
    int32_t first = INT32_MAX, end = (int32_t)count;
    for (int32_t i = 0; i < end; i++) {
        int32_t candidate = i | (TYPED(matches)(x[i], target) ? 0 : INT32_MAX);
        first = candidate < first ? candidate : first;
    }
    return first;
}

SPECIALIZED bool TYPED(replaces)(combiner how, bool latest, ELEMENT value, ELEMENT best) {
    return latest ? TYPED(holds)(how, value, best) : !TYPED(holds)(how, best, value);
}

SPECIALIZED void TYPED(challenge_each)(combiner how, bool latest, ELEMENT *restrict best, int64_t *restrict best_at,
                                       const ELEMENT *restrict values, int64_t position, int64_t count) {
    for (int64_t j = 0; j < count; j++) {
        bool wins = TYPED(replaces)(how, latest, values[j], best[j]);
        best[j] = wins ? values[j] : best[j];
        best_at[j] = wins ? position : best_at[j];
    }
}

static void TYPED(challenge)(combiner how, bool latest, void *best, int64_t *best_at, const void *values,
                             int64_t position, int64_t count) {
    if (how == COMBINE_MAX && latest) TYPED(challenge_each)(COMBINE_MAX, true, best, best_at, values, position, count);
    else if (how == COMBINE_MAX) TYPED(challenge_each)(COMBINE_MAX, false, best, best_at, values, position, count);
    else if (latest) TYPED(challenge_each)(COMBINE_MIN, true, best, best_at, values, position, count);
    else TYPED(challenge_each)(COMBINE_MIN, false, best, best_at, values, position, count);
}

static void TYPED(merge_extremes)(combiner how, void *best, int64_t *best_at, const void *values, const int64_t *at,
                                  int64_t count) {
    ELEMENT *kept = best;
    const ELEMENT *x = values;
    for (int64_t j = 0; j < count; j++) {
        if (TYPED(holds)(how, kept[j], x[j])) continue;
        kept[j] = x[j];
        best_at[j] = at[j];
    }
}

static void TYPED(scan)(combiner how, void *values, int64_t count, void *total) {
    ELEMENT *x = values, running = *(ELEMENT *)total;
    if (how == COMBINE_SUM)
        for (int64_t i = 0; i < count; i++) x[i] = running = TYPED(combine)(COMBINE_SUM, running, x[i]);
    else
        for (int64_t i = 0; i < count; i++) x[i] = running = TYPED(combine)(COMBINE_PRODUCT, running, x[i]);
    *(ELEMENT *)total = running;
}

static void TYPED(scan_extremes)(combiner how, void *values, int64_t *at, int64_t count, int64_t position, void *best,
                                 int64_t *best_at) {
    ELEMENT *x = values, running = *(ELEMENT *)best;
    int64_t running_at = *best_at;
    for (int64_t i = 0; i < count; i++) {
        if (TYPED(replaces)(how, true, x[i], running)) {
            running = x[i];
            running_at = position + i;
        }
        x[i] = running;
        at[i] = running_at;
    }
    *(ELEMENT *)best = running;
    *best_at = running_at;
}

static const combine_kernels TYPED(kernels) = {TYPED(start), TYPED(fold_rows),    TYPED(fold_columns),
                                               TYPED(find),  TYPED(challenge),    TYPED(merge_extremes),
                                               TYPED(scan),  TYPED(scan_extremes)};

#undef HAS_ARITHMETIC
#undef VECTOR
#undef WIDTH
#undef IS_NAN
#undef TYPED
#undef ELEMENT
#undef ARITHMETIC
#undef LOWEST
#undef HIGHEST
