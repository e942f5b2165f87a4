/* The loss plot. */
#include "train/curve.h"
#include "base/memory.h"
#include <math.h>

enum {
    WIDTH = 720,
    HEIGHT = 420,
    LEFT = 72,
    RIGHT = 700,
    TOP = 36,
    BOTTOM = 368,
    MOST_POINTS = 400,
    TREND_POINTS = 60,
    MARKED_POINTS = 50
};

size_t curve_thin(const curve *self, point *out, size_t most) {
    size_t groups = self->count < most ? self->count : most, count = 0;
    for (size_t i = 0; i < groups; i++) {
        size_t first = i * self->count / groups, end = (i + 1) * self->count / groups;
        point mean = {0};
        for (size_t j = first; j < end; j++) {
            mean.step += self->points[j].step / (double)(end - first);
            mean.loss += self->points[j].loss / (double)(end - first);
        }
        if (isfinite(mean.step) && isfinite(mean.loss)) out[count++] = mean;
    }
    return count;
}

typedef struct {
    double low, high, tick;
    bool by_ratio; /* logarithmic; the ends are then exponents of ten, and the tick is in decades */
} scale;

/* A range around the values that ends on ticks, which are 1, 2 or 5 times a power of ten and at least `least_tick`. */
static scale scale_over(double low, double high, double least_tick) {
    if (!(low <= high)) low = high = 0;
    double rough = fmax(fmax(high / 6 - low / 6, fmax(fabs(low), fabs(high)) * 1e-4), least_tick),
           unit = pow(10, floor(log10(rough)));
    double tick = unit * (rough <= unit ? 1 : rough <= 2 * unit ? 2 : rough <= 5 * unit ? 5 : 10);
    low = floor(low / tick) * tick;
    return (scale){low, fmax(ceil(high / tick) * tick, low + tick), tick};
}

/* Losses that fall more than tenfold would lie flat on the floor of an even scale. */
static scale scale_of_losses(double low, double high) {
    if (!(low > 0 && high > 10 * low)) return scale_over(low, high, 1e-12);
    double decades = log10(high) - log10(low), margin = decades / 25;
    return (scale){log10(low) - margin, log10(high) + margin, decades <= 3 ? 1.0 / 3 : ceil(decades / 8), true};
}

/* The value at tick number `index`, which may be below the range, or past it. Thirds of a decade are 1, 2 and 5. */
static double tick_value(const scale *s, int index) {
    if (!s->by_ratio) return (round(s->low / s->tick) + index) * s->tick + 0.0; /* never -0 */
    if (s->tick >= 1) return pow(10, (ceil(s->low / s->tick) + index) * s->tick);
    static const double firsts[] = {1, 2, 5};
    int decade = index / 3;
    return firsts[index % 3] * pow(10, floor(s->low) + decade);
}

static double place(const scale *s, double value, double from, double to) {
    if (s->by_ratio) value = log10(value);
    return from + (to - from) * (value - s->low) / (s->high - s->low);
}

static void draw_axes(const scale *x, const scale *y, buffer *out) {
    enum { MOST_TICKS = 15 };
    for (int i = 0; i < MOST_TICKS; i++) {
        double value = tick_value(y, i), at = place(y, value, BOTTOM, TOP);
        if (!(at >= TOP - 1 && at <= BOTTOM + 1)) continue;
        buffer_format(out,
                      "<path d='M%d %.1fH%d' stroke='#e4e4e4'/><text x='%d' y='%.1f' text-anchor='end'>%g</text>\n",
                      LEFT, at, RIGHT, LEFT - 8, at + 4, value);
    }
    for (int i = 0; i < MOST_TICKS && x->low + i * x->tick < x->high + x->tick / 2; i++) {
        double value = x->low + i * x->tick, at = place(x, value, LEFT, RIGHT);
        buffer_format(out,
                      "<path d='M%.1f %dv5' stroke='#666'/><text x='%.1f' y='%d' text-anchor='middle'>%.0f</text>\n",
                      at, BOTTOM, at, BOTTOM + 20, value);
    }
    buffer_format(out, "<path d='M%d %dV%dH%d' fill='none' stroke='#666'/>\n", LEFT, TOP, BOTTOM, RIGHT);
    buffer_format(out, "<text x='%d' y='%d' text-anchor='middle'>step</text><text x='%d' y='%d'>loss%s</text>\n",
                  (LEFT + RIGHT) / 2, HEIGHT - 10, LEFT - 28, TOP - 16, y->by_ratio ? " (log scale)" : "");
}

typedef struct {
    const char *name, *colour;
    point points[MOST_POINTS];
    size_t count;
} series;

static void draw_series(const series *s, int legend_at, const scale *x, const scale *y, buffer *out) {
    if (!s->count) return;
    buffer_format(out,
                  "<g id='%s' fill='%s'><text x='%d' y='%d' text-anchor='end'>%s</text>\n<polyline fill='none' "
                  "stroke='%s' stroke-width='1.5' points='",
                  s->name, s->colour, legend_at, TOP - 16, s->name, s->colour);
    for (size_t i = 0; i < s->count; i++)
        buffer_format(out, "%.1f,%.1f ", place(x, s->points[i].step, LEFT, RIGHT),
                      place(y, s->points[i].loss, BOTTOM, TOP));
    buffer_append_text(out, "'/>\n");
    for (size_t i = 0; s->count <= MARKED_POINTS && i < s->count; i++)
        buffer_format(out, "<circle cx='%.1f' cy='%.1f' r='2.5'/>", place(x, s->points[i].step, LEFT, RIGHT),
                      place(y, s->points[i].loss, BOTTOM, TOP));
    buffer_append_text(out, "</g>\n");
}

void curves_plot(const curve *training, const curve *validation, buffer *out) {
    /* In a long run the batches' noise hides the trend, so they are drawn faintly behind their means. */
    enum { BATCHES, TRAINING, VALIDATION };
    series all[] = {{"batches", "#a9c8e4"}, {"training", "#1f6fb5"}, {"validation", "#d9651a"}};
    bool is_long = training->count >= 2 * (size_t)TREND_POINTS;
    if (is_long) all[BATCHES].count = curve_thin(training, all[BATCHES].points, MOST_POINTS);
    all[TRAINING].count = curve_thin(training, all[TRAINING].points, is_long ? TREND_POINTS : MOST_POINTS);
    all[VALIDATION].count = curve_thin(validation, all[VALIDATION].points, MOST_POINTS);
    double low = INFINITY, high = -INFINITY, last = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        for (size_t j = 0; j < all[i].count; j++) {
            low = fmin(low, all[i].points[j].loss);
            high = fmax(high, all[i].points[j].loss);
            last = fmax(last, all[i].points[j].step);
        }
    }
    scale x = scale_over(0, last, 1), y = scale_of_losses(low, high);
    buffer_format(out,
                  "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
                  "font-family='sans-serif' font-size='13' fill='#333'>\n"
                  "<rect width='100%%' height='100%%' fill='white'/>\n",
                  WIDTH, HEIGHT, WIDTH, HEIGHT);
    draw_axes(&x, &y, out);
    for (size_t i = 0; i < COUNT_OF(all); i++) draw_series(&all[i], RIGHT - 90 * (VALIDATION - (int)i), &x, &y, out);
    buffer_append_text(out, "</svg>\n");
}
