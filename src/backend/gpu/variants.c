/* Choosing the compiled form of a kernel.
 *
 * A general kernel serves every dtype and layout, so a program waits for few compilations. A mix of dtypes and choices
 * that has done about a compilation's worth of work gets a kernel of its own, in which they are constants. Both are the
 * same source, compiled with no freedom to reorder or fuse, and so give the same bits. */
#include "backend/gpu/gpu.h"
#include "backend/gpu/kernel_cache.h"
#include "base/file.h"

enum {
    BUSY_WORK = 1 << 24,
    LAUNCH_WORK = 1 << 15, /* on a real GPU, a small launch of a general kernel wastes as much as this many elements */
};

typedef struct variant {
    kernel_key key;
    int64_t work;
    void *kernel;
    struct variant *next;
} variant;

static void describe_kernel(const gpu *self, const kernel_key *key, buffer *text) {
    buffer_format(text, "%s\n%s\n%s\n%s\n", self->driver->name, self->facts.name, self->facts.software,
                  embedded_sources_digest);
    program_settings(text, key, self->facts.has_f64);
}

static bool load_cached(gpu *self, const char *path, const buffer *description, void **kernel) {
    buffer binary = {0};
    bool loaded = kernel_cache_read(path, description, &binary) &&
                  self->driver->load(self->state, binary.data, binary.length, kernel) == STATUS_OK;
    buffer_free(&binary);
    if (loaded) self->counts.loaded++;
    else (void)incident_take();
    return loaded;
}

static status compile(gpu *self, const kernel_key *key, const char *path, const buffer *description, void **kernel) {
    buffer source = {0}, binary = {0};
    program_source(&source, key, self->facts.has_f64, self->driver->prelude);
    status result = source.failed ? STATUS_NO_MEMORY
                                  : self->driver->compile(self->state, source.data, kernel, path ? &binary : NULL);
    if (result == STATUS_OK) self->counts.compiled++;
    if (result == STATUS_OK && binary.length && !binary.failed) kernel_cache_write(path, description, &binary);
    buffer_free(&source);
    buffer_free(&binary);
    return result;
}

/* Leaves `*kernel` NULL if it is not on disk and may not be compiled. */
static status obtain(gpu *self, const kernel_key *key, bool may_compile, void **kernel) {
    buffer description = {0};
    describe_kernel(self, key, &description);
    char *path = kernel_cache_path(&description);
    status result = STATUS_OK;
    if (!(path && load_cached(self, path, &description, kernel)) && may_compile)
        result = compile(self, key, path, &description, kernel);
    memory_free(path);
    buffer_free(&description);
    return result;
}

/* NULL without memory. */
static variant *find_variant(gpu *self, const kernel_key *key) {
    const uint64_t spread = 0x9e3779b97f4a7c15u;
    uint64_t hash = ((key->dtypes * spread + key->choices) * spread + key->kernel) * spread;
    variant **bucket = &self->variants[(hash >> 32) % VARIANT_BUCKETS];
    for (variant *v = *bucket; v; v = v->next)
        if (v->key.kernel == key->kernel && v->key.compute == key->compute && v->key.dtypes == key->dtypes &&
            v->key.choices == key->choices)
            return v;
    variant *made = memory_allocate(sizeof *made);
    if (!made) return NULL;
    *made = (variant){*key, .next = *bucket};
    made->key.specialized = true;
    return *bucket = made;
}

status gpu_find_kernel(gpu *self, const kernel_key *key, int64_t work, void **kernel) {
    variant *own = self->specializing == SPECIALIZE_NEVER ? NULL : find_variant(self, key);
    if (own && !own->kernel) {
        bool is_new = own->work == 0;
        own->work += smaller(work, BUSY_WORK) + (self->facts.is_cpu ? 1 : LAUNCH_WORK);
        bool is_busy = own->work >= BUSY_WORK || self->specializing == SPECIALIZE_ALWAYS;
        if (is_new || is_busy) TRY(obtain(self, &own->key, is_busy, &own->kernel));
    }
    if (own && own->kernel) {
        self->counts.specialized++;
        *kernel = own->kernel;
        return STATUS_OK;
    }
    void **general = &self->general[key->kernel][key->compute];
    if (!*general) TRY(obtain(self, &(kernel_key){key->kernel, key->compute}, true, general));
    *kernel = *general;
    return STATUS_OK;
}
