/* Describing every tensor of a set of weights, with totals. */
#include "listing.h"
#include <stdlib.h>

static int64_t stored_elements(const wk_weight_info *info) {
    if (info->bytes == 0 || info->shape.count < 0) return 0;
    uint64_t count = 1;
    for (int i = 0; i < info->shape.count; i++) count *= (uint64_t)info->shape.at[i];
    return (int64_t)count;
}

wk_error *list_weights(const wk_weights *weights, listing *self) {
    *self = (listing){0};
    if (wk_failed(weights)) return wk_error_of(weights);
    while (wk_weights_name_at(weights, self->count)) self->count++;
    self->items = calloc(self->count + 1, sizeof *self->items);
    if (!self->items) return wk_fail(WK_ERROR_MEMORY, "weights", "out of memory");
    for (size_t i = 0; i < self->count; i++) {
        listed_weight *item = &self->items[i];
        item->name = wk_weights_name_at(weights, i);
        item->info.size = sizeof item->info;
        wk_error *error = wk_weights_info(weights, item->name, &item->info);
        if (error) {
            free(self->items);
            *self = (listing){0};
            return error;
        }
        self->bytes += item->info.bytes;
        if (!*item->info.tied_to) self->parameters += stored_elements(&item->info);
    }
    return NULL;
}
