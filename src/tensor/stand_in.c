/* Each thread's stand-ins, as a chain that its scopes own. */
#include "base/failure.h"
#include "base/thread_state.h"
#include "tensor/tensor.h"

typedef struct stand_in {
    object object;
    tensor *original, *decoded;
    const struct stand_in *older;
} stand_in;

static void stand_in_destroy(void *target) {
    stand_in *self = target;
    object_release(self->original);
    object_release(self->decoded);
}

static const object_class stand_in_class = {"stand-in", sizeof(stand_in), stand_in_destroy};

bool stand_in_add(tensor *original, tensor *decoded) {
    stand_in *self = object_new(&stand_in_class);
    if (!self || is_failure(handle_new(self))) return false;
    thread_modes *modes = &this_thread()->modes;
    self->original = object_retain(original);
    self->decoded = object_retain(decoded);
    self->older = modes->stand_ins;
    modes->stand_ins = self;
    return true;
}

tensor *stand_in_for(tensor *original) {
    for (const stand_in *each = this_thread_storage.modes.stand_ins; each; each = each->older)
        if (each->original == original) return each->decoded;
    return original;
}

const tensor *stand_in_original(const tensor *t) {
    for (const stand_in *each = this_thread_storage.modes.stand_ins; each; each = each->older)
        if (each->decoded == t) return each->original;
    return t;
}
