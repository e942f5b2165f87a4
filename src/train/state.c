/* Checkpoints: one safetensors file, whose names docs/training.md lists. */
#include "base/options.h"
#include "train/loader.h"
#include "train/settings.h"
#include <inttypes.h>

#define VERSION_NAME "wick_checkpoint_version"
enum { FORMAT_VERSION = 1 };

static const wk_training_state state_defaults = WK_TRAINING_STATE_DEFAULTS;

void wk_training_state_init(wk_training_state *state, size_t size) { options_init(state, size, &state_defaults); }

static bool begin_state(op_call *call, const char *name, const wk_training_state *given, wk_training_state *state,
                        const char *path) {
    *state = state_defaults;
    if (!op_begin_on(call, name, NULL) || !op_ok(call, options_read(state, sizeof *state, given, name))) return false;
    wk_set_grad_enabled(false);
    op_ok(call, wk_weights_device(state->weights));
    op_ok(call, state->optimizer);
    op_ok(call, state->extra);
    if (state->loader) op_ok(call, handle_check(state->loader, &loader_class, name, "the loader"));
    return path ? !call->failure : op_fail(call, WK_ERROR_ARGUMENT, "the path is NULL");
}

/* The tensor of this name if a checkpoint holds it, or else NULL: it is another name's, or its own file has it. */
static wk_tensor *changeable(op_call *call, wk_weights *weights, const char *name) {
    wk_weight_info info = {sizeof info};
    if (!op_ok(call, wk_weights_info(weights, name, &info)) || *info.tied_to || !info.dtype) return NULL;
    bool always = info.is_trainable || info.is_buffer || !*info.file;
    if (!always && info.status != WK_WEIGHT_USED) return NULL;
    wk_tensor *t = wk_weights_get_raw(weights, name);
    /* One that was trained and then frozen has been written to. */
    return op_ok(call, t) && (always || view_of(t)->storage->version) ? t : NULL;
}

static bool copy_names(op_call *call, wk_weights *to, wk_weights *from) {
    const char *name;
    for (size_t i = 0; op_ok(call, from) && (name = wk_weights_name_at(from, i)); i++)
        op_ok(call, wk_weights_set(to, name, wk_clone(wk_weights_get_raw(from, name))));
    return !call->failure;
}

/* ---- Saving ---- */

static void store_weights(op_call *call, wk_weights *weights, wk_weights *into) {
    const char *name;
    for (size_t i = 0; !call->failure && (name = wk_weights_name_at(weights, i)); i++) {
        wk_tensor *t = changeable(call, weights, name);
        parameter largest;
        if (t && count_of(t) && op_parameter(call, wk_amax(t, WK_ALL_DIMS, false), &largest) && isnan(largest.real))
            op_fail(call, WK_ERROR_ARGUMENT, "%s holds a NaN, so no checkpoint is written", name);
        if (t) op_ok(call, wk_weights_set(into, name, t));
    }
}

static void store_loader(op_call *call, const wk_loader *loader, wk_weights *into) {
    int64_t facts[LOADER_FACTS];
    loader_facts(loader, facts);
    for (int i = 0; i < LOADER_FACTS; i++) store_integer(call, into, loader_fact_names[i], facts[i]);
    store_integer(call, into, "position", wk_loader_position(loader));
}

wk_error *wk_training_save(const wk_training_state *given, const char *path) {
    op_call call;
    wk_training_state state;
    wk_generator_state random;
    if (!begin_state(&call, "training_save", given, &state, path) ||
        !op_ok(&call, wk_generator_get_state(NULL, &random)))
        return op_end_error(&call, NULL);
    wk_weights *file = wk_weights_new(WK_F32, wk_weights_device(state.weights));
    store_integer(&call, file, VERSION_NAME, FORMAT_VERSION);
    store_integer(&call, file, "random.seed", (int64_t)random.seed);
    store_integer(&call, file, "random.position", (int64_t)random.position);
    store_weights(&call, state.weights, wk_weights_sub(file, "weights"));
    if (state.optimizer) op_ok(&call, wk_optimizer_store(state.optimizer, wk_weights_sub(file, "optimizer")));
    if (state.loader) store_loader(&call, state.loader, wk_weights_sub(file, "loader"));
    if (state.extra) copy_names(&call, wk_weights_sub(file, "extra"), state.extra);
    return op_end_error(&call, call.failure ? NULL : wk_weights_save(file, path));
}

/* ---- Loading ---- */

static bool check_version(op_call *call, wk_weights *file, const char *path) {
    parameter version;
    if (!op_ok(call, file)) return false;
    if (!wk_weights_has(file, VERSION_NAME))
        return op_fail(call, WK_ERROR_FORMAT,
                       "%s holds tensors but is no checkpoint; for weights alone use wk_weights_load", path);
    return stored_number(call, file, VERSION_NAME, &version) &&
           (version.real == FORMAT_VERSION ||
            op_fail(call, WK_ERROR_FORMAT,
                    "%s is a checkpoint of format %g, but wick " WK_VERSION " reads only format %d; use a newer wick",
                    path, version.real, FORMAT_VERSION));
}

/* Each of our tensors that the checkpoint has, followed by its stored values. */
static wk_list *pair_weights(op_call *call, wk_weights *weights, wk_weights *stored, const char *path) {
    const char *name;
    for (size_t i = 0; op_ok(call, stored) && (name = wk_weights_name_at(weights, i)); i++)
        if (changeable(call, weights, name) && !wk_weights_has(stored, name))
            op_fail(call, WK_ERROR_FORMAT, "%s is of another model: it lacks %s", path, name);

    wk_list *pairs = wk_list_of(NULL, 0);
    for (size_t i = 0; op_ok(call, pairs) && (name = wk_weights_name_at(stored, i)); i++) {
        if (!wk_weights_has(weights, name))
            op_fail(call, WK_ERROR_FORMAT, "%s is of another model: only it has %s", path, name);
        wk_tensor *ours = wk_weights_get_raw(weights, name), *theirs = wk_weights_get_raw(stored, name);
        wk_dims shape = wk_shape_of(ours), their_shape = wk_shape_of(theirs);
        if (!op_append(call, pairs, ours) || !op_append(call, pairs, theirs) || !op_may_write(call, ours)) break;
        if (dtype_of(ours) != dtype_of(theirs) || !dims_equal(&shape, &their_shape))
            op_fail(call, WK_ERROR_FORMAT, "%s is of another model: its %s is %s%s, not %s%s", path, name,
                    dtype_name(dtype_of(theirs)), dims_text(their_shape).text, dtype_name(dtype_of(ours)),
                    dims_text(shape).text);
    }
    return pairs;
}

static int64_t stored_position(op_call *call, const wk_loader *loader, wk_weights *stored, const char *path) {
    int64_t facts[LOADER_FACTS], position = 0;
    loader_facts(loader, facts);
    parameter theirs;
    for (int i = 0; i < LOADER_FACTS && stored_number(call, stored, loader_fact_names[i], &theirs); i++)
        if (theirs.integer != facts[i])
            op_fail(call, WK_ERROR_FORMAT,
                    "%s is of a run with other batches: %s was %" PRId64 ", and is %" PRId64 " now", path,
                    loader_fact_names[i], theirs.integer, facts[i]);
    stored_count(call, stored, "position", &position);
    return position;
}

wk_error *wk_training_load(const wk_training_state *given, const char *path) {
    op_call call;
    wk_training_state state;
    if (!begin_state(&call, "training_load", given, &state, path)) return op_end_error(&call, NULL);
    wk_weights *file = wk_weights_open(path, WK_F32, NULL);
    parameter seed, draws;
    if (!check_version(&call, file, path) || !stored_number(&call, file, "random.seed", &seed) ||
        !stored_number(&call, file, "random.position", &draws) || !op_device(&call, wk_weights_device(state.weights)))
        return op_end_error(&call, NULL);
    wk_list *pairs = pair_weights(&call, state.weights, wk_weights_sub(file, "weights"), path);
    int64_t position = state.loader ? stored_position(&call, state.loader, wk_weights_sub(file, "loader"), path) : 0;

    /* The optimizer is the last that can refuse, and the first to change. */
    if (!call.failure && state.optimizer)
        op_ok(&call, wk_optimizer_restore(state.optimizer, wk_weights_sub(file, "optimizer")));
    for (size_t i = 0; !call.failure && i < wk_list_count(pairs); i += 2)
        op_ok(&call, wk_copy_(wk_list_get(pairs, i), wk_list_get(pairs, i + 1)));
    if (!call.failure && state.loader) op_ok(&call, wk_loader_seek(state.loader, position));
    if (!call.failure && state.extra) copy_names(&call, state.extra, wk_weights_sub(file, "extra"));
    return op_end_error(&call, call.failure
                                   ? NULL
                                   : wk_generator_set_state(
                                         NULL, (wk_generator_state){(uint64_t)seed.integer, (uint64_t)draws.integer}));
}
