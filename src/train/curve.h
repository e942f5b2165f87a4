/* A loss over the steps of a run, and its pictures. */
#pragma once
#include "base/buffer.h"

typedef struct {
    double step, loss;
} point;

typedef struct {
    point *points; /* by rising step */
    size_t count, capacity;
} curve;

/* Averages neighbours into at most `most` points, and returns how many. Points that are not finite are left out. */
size_t curve_thin(const curve *self, point *out, size_t most);

/* Appends both curves as an SVG image. */
void curves_plot(const curve *training, const curve *validation, buffer *out);
