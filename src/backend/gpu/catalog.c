/* Finding the machine's GPUs, and starting them. */
#include "backend/gpu/catalog.h"
#include "backend/gpu/gpu.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 16 }; /* of one API */

typedef struct {
    const gpu_driver *driver;
    int count;        /* 0 until it has been asked, and then at least 1 */
    incident problem; /* why it has no device */
    char names[MOST_DEVICES][16];
    gpu *devices[MOST_DEVICES];
} api;

/* In the order that "best" tries. */
static const gpu_driver *const drivers[] = {&cuda_driver, &opencl_driver};
static api apis[COUNT_OF(drivers)];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static status enter(void) {
    TRY(gpu_refuse_after_fork());
    pthread_mutex_lock(&lock);
    return STATUS_OK;
}

static status leave(status result) {
    pthread_mutex_unlock(&lock);
    return result;
}

static api *surveyed(size_t which) {
    api *self = &apis[which];
    if (self->count) return self;
    self->driver = drivers[which];
    const char *allowed = getenv("WICK_GPU_APIS");
    int found = 0;
    if (allowed && !strstr(allowed, self->driver->name)) {
        incident_note(WK_ERROR_DEVICE, NULL, "WICK_GPU_APIS leaves it out");
    } else {
        gpu_watch_for_fork();
        if (self->driver->count(&found) == STATUS_NO_MEMORY) incident_note(WK_ERROR_MEMORY, NULL, "out of memory");
    }
    if (!found) self->problem = incident_take();
    self->count = found ? (int)smaller(found, MOST_DEVICES) : 1;
    for (int i = 0; i < self->count; i++)
        snprintf(self->names[i], sizeof self->names[i], "%s:%d", self->driver->name, i);
    return self;
}

const char *gpu_name_at(size_t index) {
    const char *name = NULL;
    if (enter() != STATUS_OK) return NULL;
    for (size_t i = 0; i < COUNT_OF(apis) && !name; i++) {
        const api *each = surveyed(i);
        if (index < (size_t)each->count) name = each->names[index];
        else index -= (size_t)each->count;
    }
    leave(STATUS_OK);
    return name;
}

static status open_device(api *self, long number, bool unless_cpu, device **opened) {
    if (self->problem.kind) return incident_note(self->problem.kind, NULL, "%s", self->problem.reason);
    if (number >= self->count)
        return incident_note(WK_ERROR_DEVICE, NULL, "the last %s device is %s", self->driver->name,
                             self->names[self->count - 1]);
    gpu **slot = &self->devices[number];
    if (!*slot) TRY(gpu_make(self->driver, (int)number, self->names[number], slot));
    if (unless_cpu && (*slot)->facts.is_cpu) return STATUS_DECLINED;
    TRY(gpu_start(*slot));
    *opened = &(*slot)->device;
    return STATUS_OK;
}

/* The number in "api:number", 0 for "api" alone, and -1 for any other name. */
static long number_in(const char *name, const char *api_name) {
    size_t length = strlen(api_name);
    if (strncmp(name, api_name, length) != 0) return -1;
    const char *rest = name + length;
    if (!*rest) return 0;
    return rest[0] == ':' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")] ? strtol(rest + 1, NULL, 10) : -1;
}

status gpu_open(const char *name, device **opened) {
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        long number = number_in(name, drivers[i]->name);
        if (number < 0) continue;
        TRY(enter());
        return leave(open_device(surveyed(i), number, false, opened));
    }
    return STATUS_DECLINED;
}

device *gpu_best(void) {
    device *best = NULL;
    if (enter() == STATUS_OK) {
        for (size_t i = 0; i < COUNT_OF(apis) && !best; i++)
            for (int number = 0; !best && number < surveyed(i)->count; number++)
                open_device(&apis[i], number, true, &best);
        leave(STATUS_OK);
    }
    (void)incident_take();
    return best;
}
