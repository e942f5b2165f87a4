/* The cache of attention keys and values. Each layer has its own buffers, which grow by copying. */
#include "models/cache.h"
#include "base/failure.h"
#include "base/integers.h"
#include "base/memory.h"
#include <inttypes.h>
#include <string.h>
#include <wick/wick.h>

enum { MOST_LAYERS = 1 << 16, GROWTH_STEP = 64, POSITION_AXIS = 2 };

typedef struct {
    wk_tensor *key, *value; /* (batch, heads, capacity, width), kept; NULL before the first update */
    int64_t length;
} cached_layer;

typedef struct {
    object base;
    cached_layer *layers;
    size_t count, capacity;
    int64_t expected; /* positions */
} cache_object;

static void destroy_cache(void *cache) {
    cache_object *self = cache;
    for (size_t i = 0; i < self->count; i++) {
        wk_release(self->layers[i].key);
        wk_release(self->layers[i].value);
    }
    memory_free(self->layers);
}

static const object_class cache_class = {"cache", sizeof(cache_object), destroy_cache};

wk_cache *wk_cache_new(void) { return handle_new(object_new(&cache_class)); }

int64_t wk_cache_length(const wk_cache *cache) {
    if (!handle_is(cache, &cache_class)) return 0;
    const cache_object *self = handle_object(cache);
    return self->count ? self->layers[0].length : 0;
}

void cache_expect(wk_cache *cache, int64_t positions) {
    if (handle_is(cache, &cache_class)) ((cache_object *)handle_object(cache))->expected = positions;
}

wk_error *wk_cache_truncate(wk_cache *cache, int64_t length) {
    void *failure = handle_check(cache, &cache_class, "cache_truncate", "cache");
    if (failure) return as_error(failure);
    if (length < 0) return as_error(fail(WK_ERROR_ARGUMENT, "cache_truncate", "length is negative: %" PRId64, length));
    cache_object *self = handle_object(cache);
    for (size_t i = 0; i < self->count; i++) self->layers[i].length = smaller(self->layers[i].length, length);
    return NULL;
}

/* The kind of error that it would be for `added` to follow what `held` holds, or WK_ERROR_NONE. */
static wk_error_kind mismatch(const wk_tensor *held, const wk_tensor *added, const char *held_on,
                              const char *added_on) {
    if (strcmp(held_on, added_on) != 0) return WK_ERROR_DEVICE;
    if (wk_dtype_of(held) != wk_dtype_of(added)) return WK_ERROR_DTYPE;
    for (int axis = 0; axis < 4; axis++)
        if (axis != POSITION_AXIS && wk_size(held, axis) != wk_size(added, axis)) return WK_ERROR_SHAPE;
    return WK_ERROR_NONE;
}

/* NULL, or the failure to add `added` after the first `length` positions of `*held`. A buffer that does not fit and
 * holds nothing is dropped instead. */
static void *check_fit(wk_tensor **held, int64_t length, const wk_tensor *added, const char *name) {
    if (!*held) return NULL;
    wk_device *held_device = wk_device_of(*held), *added_device = wk_device_of(added);
    if (is_failure(held_device) || is_failure(added_device)) return fail_out_of_memory();
    const char *held_on = wk_device_name(held_device), *added_on = wk_device_name(added_device);
    wk_error_kind kind = mismatch(*held, added, held_on, added_on);
    if (kind && length == 0) wk_replace(held, NULL);
    if (!kind || length == 0) return NULL;
    wk_dims shape = wk_shape_of(*held);
    shape.at[POSITION_AXIS] = length;
    return fail(kind, "cache_update",
                "the cache holds a %s of %s%s on %s, which %s%s on %s cannot continue; use one cache for each model "
                "and batch",
                name, wk_dtype_name(wk_dtype_of(*held)), dims_text(shape).text, held_on,
                wk_dtype_name(wk_dtype_of(added)), dims_text(wk_shape_of(added)).text, added_on);
}

/* Writes `added` after the first `length` positions of `*held`, which it replaces if it is too small, and gives a view
 * of them all. Those first positions stay as they are whatever fails. */
static wk_tensor *append(wk_tensor **held, int64_t length, int64_t expected, const wk_tensor *added, const char *name) {
    void *failure = check_fit(held, length, added, name);
    if (failure) return failure;
    int64_t count = wk_size(added, POSITION_AXIS);
    wk_error *error;
    if (!*held || count > wk_size(*held, POSITION_AXIS) - length) {
        if (count > INT32_MAX - length) return fail(WK_ERROR_LIMIT, "cache_update", "more than 2^31 positions");
        /* Half as much again keeps the copying linear. Room that is never written takes no resident memory. */
        int64_t wanted = larger(length + count, expected);
        wk_dims shape = wk_shape_of(added);
        shape.at[POSITION_AXIS] = round_up(wanted + wanted / 2, GROWTH_STEP);
        wk_tensor *grown = wk_empty(shape, wk_dtype_of(added), wk_device_of(added));
        if (is_failure(grown)) return grown;
        if (length > 0 &&
            (error = wk_copy_(wk_narrow(grown, POSITION_AXIS, 0, length), wk_narrow(*held, POSITION_AXIS, 0, length))))
            return (wk_tensor *)error;
        wk_replace(held, grown);
    }
    if ((error = wk_copy_(wk_narrow(*held, POSITION_AXIS, length, count), added))) return (wk_tensor *)error;
    return wk_narrow(*held, POSITION_AXIS, 0, length + count);
}

static void *check_update(const wk_cache *cache, int64_t layer, const wk_tensor *key, const wk_tensor *value) {
    void *failure = handle_check(cache, &cache_class, "cache_update", "cache");
    if (failure) return failure;
    if (is_failure(key)) return (void *)key;
    if (is_failure(value)) return (void *)value;
    if (!key || !value) return fail(WK_ERROR_ARGUMENT, "cache_update", "%s is NULL", key ? "value" : "key");
    if (layer < 0 || layer >= MOST_LAYERS)
        return fail(WK_ERROR_ARGUMENT, "cache_update", "layer %" PRId64 " is not in 0 to %d", layer, MOST_LAYERS - 1);
    if (wk_dim(key) != 4 || wk_dim(value) != 4 || wk_size(key, POSITION_AXIS) != wk_size(value, POSITION_AXIS))
        return fail(WK_ERROR_SHAPE, "cache_update",
                    "key %s and value %s must be (batch, heads, positions, width), with equal positions",
                    dims_text(wk_shape_of(key)).text, dims_text(wk_shape_of(value)).text);
    return NULL;
}

static cached_layer *layer_of(cache_object *self, size_t index) {
    if (!memory_reserve(&self->layers, &self->capacity, index + 1, sizeof *self->layers)) return NULL;
    while (self->count <= index) self->layers[self->count++] = (cached_layer){0};
    return &self->layers[index];
}

static wk_key_value both_failed(wk_scope scope, const void *failure) {
    wk_tensor *first = wk_scope_return(scope, failure);
    return (wk_key_value){first, wk_ref(first)};
}

wk_key_value wk_cache_update(wk_cache *cache, int64_t layer, const wk_tensor *key, const wk_tensor *value) {
    wk_scope scope = wk_scope_begin();
    wk_set_grad_enabled(false);
    void *failure = check_update(cache, layer, key, value);
    if (failure) return both_failed(scope, failure);
    cache_object *self = handle_object(cache);
    cached_layer *held = layer_of(self, (size_t)layer);
    if (!held) return both_failed(scope, fail_out_of_memory());
    wk_tensor *keys = append(&held->key, held->length, self->expected, key, "key");
    if (wk_failed(keys)) return both_failed(scope, keys);
    wk_tensor *values = append(&held->value, held->length, self->expected, value, "value");
    if (wk_failed(values)) return both_failed(scope, values);

    /* A scope returns one handle, so the other is carried out by keeping it. */
    wk_keep(values);
    wk_key_value all = {wk_scope_return(scope, keys), wk_ref(values)};
    wk_release(values);
    if (is_failure(all.key) || is_failure(all.value)) {
        wk_release(all.key);
        wk_release(all.value);
        return (wk_key_value){fail_out_of_memory(), fail_out_of_memory()};
    }
    held->length += wk_size(key, POSITION_AXIS);
    return all;
}
