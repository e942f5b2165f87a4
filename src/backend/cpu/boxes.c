/* The geometry of boxes. */
#include "backend/cpu/boxes.h"

enum {
    CACHED_FLOATS = 48 << 10,
    FEWEST_PLACES = 48,
    FEWEST_ROWS = 4, /* of a box, where neighbouring rows share elements */
    MOST_WASTE = 8,  /* staged elements for each tap of each place */
    MOST_STAGED = 1 << 24,
    WIDEST_VECTOR = 16,
    LINE_FLOATS = 16,
};

void box_axes(window_axis axes[BOX_AXES], int64_t batch, const windows *w) {
    for (int i = 0; i < BOX_AXES; i++) {
        int own = i - (BOX_AXES - w->count);
        int64_t size = i == 0 ? batch : 1;
        axes[i] = own >= 0 ? w->axes[own] : (window_axis){size, 1, 1, 1, 0, 0, size};
    }
}

planes planes_of(float *data, int64_t channels, const window_axis axes[BOX_AXES], bool of_places) {
    planes p = {data, 1};
    for (int i = LAST_AXIS; i > 0; i--) {
        p.strides[i] = p.channel_stride;
        p.channel_stride *= of_places ? axes[i].places : axes[i].size;
    }
    p.strides[0] = channels * p.channel_stride;
    return p;
}

/* Returns the size of a staged channel, which may be too large for an integer. */
static double shape_box(boxes *all, int64_t most_places) {
    const window_axis *rows = &all->axes[LAST_AXIS - 1];
    double staged = 1;
    all->count = all->places = 1;
    for (int i = LAST_AXIS; i >= 0; i--) {
        const window_axis *a = &all->axes[i];
        int64_t room = most_places / all->places;
        if (i == LAST_AXIS && rows->kernel > 1 && a->places > room / 2) room /= smaller(rows->places, FEWEST_ROWS);
        int64_t pieces = divide_up(a->places, larger(room, 1));
        all->extent[i] = divide_up(a->places, pieces);
        all->count *= divide_up(a->places, all->extent[i]);
        all->places *= all->extent[i];
        all->pitch[i] = staged < MOST_STAGED ? (int64_t)staged : 0;
        staged *= (double)(all->extent[i] - 1) * (double)a->stride + (double)window_span(a);
    }
    return staged;
}

bool boxes_cut(boxes *all, const window_axis axes[BOX_AXES], int64_t most_places, int64_t channels) {
    all->taps = 1;
    for (int i = 0; i < BOX_AXES; i++) {
        all->axes[i] = axes[i];
        all->taps *= axes[i].kernel;
        if (axes[i].stride > MOST_STAGED / WIDEST_VECTOR) return false;
    }
    double staged = shape_box(all, most_places);
    while (staged * (double)channels > CACHED_FLOATS && all->places / 2 >= FEWEST_PLACES)
        staged = shape_box(all, all->places * 3 / 4);
    if (staged > MOST_WASTE * (double)all->places * (double)all->taps || staged * (double)channels >= MOST_STAGED)
        return false;
    /* An odd number of cache lines, so that a walk across the channels meets every set of the cache. */
    all->plane = (divide_up((int64_t)staged, LINE_FLOATS) | 1) * LINE_FLOATS;
    return true;
}

box box_at(const boxes *all, int64_t number) {
    box b = {.places = 1};
    for (int i = LAST_AXIS; i >= 0; i--) {
        int64_t pieces = divide_up(all->axes[i].places, all->extent[i]);
        b.start[i] = number % pieces * all->extent[i];
        b.extent[i] = smaller(all->extent[i], all->axes[i].places - b.start[i]);
        b.places *= b.extent[i];
        number /= pieces;
    }
    return b;
}

int64_t staged_floats(const boxes *all, int64_t channels) {
    return channels * all->plane + WIDEST_VECTOR * (all->axes[LAST_AXIS].stride + 1);
}

int64_t list_offsets(int64_t *offsets, const int64_t extent[BOX_AXES], const int64_t strides[BOX_AXES], int64_t first) {
    int64_t count = 1;
    offsets[0] = first;
    for (int axis = LAST_AXIS; axis >= 0; count *= extent[axis--]) {
        for (int64_t i = 1; i < extent[axis]; i++) {
            int64_t *copy = offsets + i * count, shift = i * strides[axis];
            for (int64_t j = 0; j < count; j++) copy[j] = offsets[j] + shift;
        }
    }
    for (int i = 0; i < SPARE_OFFSETS; i++) offsets[count + i] = offsets[count - 1];
    return count;
}

void list_places(int64_t *offsets, const boxes *all, const box *b) {
    int64_t strides[BOX_AXES];
    for (int i = 0; i < BOX_AXES; i++) strides[i] = all->pitch[i] * all->axes[i].stride;
    list_offsets(offsets, b->extent, strides, 0);
}

static int64_t first_target(const planes *target, const box *b) {
    int64_t first = 0;
    for (int i = 0; i < BOX_AXES; i++) first += b->start[i] * target->strides[i];
    return first;
}

void list_targets(int64_t *offsets, const planes *target, const box *b) {
    list_offsets(offsets, b->extent, target->strides, first_target(target, b));
}

void list_taps(int64_t *offsets, const boxes *all, int64_t channels, bool flipped) {
    int64_t extent[BOX_AXES] = {channels}, strides[BOX_AXES] = {all->plane}, first = 0;
    for (int i = 1; i < BOX_AXES; i++) {
        int64_t apart = all->pitch[i] * all->axes[i].dilation;
        extent[i] = all->axes[i].kernel;
        strides[i] = flipped ? -apart : apart;
        if (flipped) first += (extent[i] - 1) * apart;
    }
    list_offsets(offsets, extent, strides, first);
}

int64_t list_sites(site *sites, const boxes *all, const box *b, const planes *target, int64_t lanes, bool overlap) {
    int64_t count = 0, width = b->extent[LAST_AXIS], first = first_target(target, b);
    for (int64_t x = 0; x < width; x += lanes) {
        int64_t at = overlap ? larger(smaller(x, width - lanes), 0) : x;
        sites[count++] = (site){at * all->axes[LAST_AXIS].stride, first + at * target->strides[LAST_AXIS],
                                smaller(width - at, lanes)};
    }
    for (int axis = LAST_AXIS - 1; axis >= 0; count *= b->extent[axis--]) {
        for (int64_t i = 1; i < b->extent[axis]; i++) {
            int64_t staged = i * all->pitch[axis] * all->axes[axis].stride, targeted = i * target->strides[axis];
            for (int64_t j = 0; j < count; j++)
                sites[i * count + j] = (site){sites[j].staged + staged, sites[j].target + targeted, sites[j].count};
        }
    }
    for (int i = 0; i < SPARE_OFFSETS; i++) sites[count + i] = sites[count - 1];
    return count;
}
