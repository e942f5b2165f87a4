/* Lists of tensors. */
#include "base/failure.h"
#include "base/memory.h"
#include "tensor/tensor.h"

static void list_destroy(void *target) {
    tensor_list *self = target;
    for (size_t i = 0; i < self->count; i++) object_release(self->items[i]);
    memory_free(self->items);
}

const object_class list_class = {"list", sizeof(tensor_list), list_destroy};

bool list_push(tensor_list *list, tensor *item) {
    if (!memory_reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items)) return false;
    list->items[list->count++] = object_retain(item);
    return true;
}

/* NULL, or the failure. */
static void *add(tensor_list *list, const wk_tensor *t, const char *op) {
    void *failure = handle_check(t, &tensor_class, op, "a tensor of the list");
    return failure || list_push(list, tensor_of(t)) ? failure : fail_out_of_memory();
}

wk_list *wk_list_of(const wk_tensor *const *tensors, size_t count) {
    if (count && !tensors) return fail(WK_ERROR_ARGUMENT, "list_of", "the array of tensors is NULL");
    tensor_list *list = object_new(&list_class);
    for (size_t i = 0; list && i < count; i++) {
        void *failure = add(list, tensors[i], "list_of");
        if (failure) {
            object_release(list);
            return failure;
        }
    }
    return handle_new(list);
}

wk_error *wk_list_append(wk_list *list, const wk_tensor *t) {
    void *failure = handle_check(list, &list_class, "list_append", "the list");
    return as_error(failure ? failure : add(list_of(list), t, "list_append"));
}

size_t wk_list_count(const wk_list *list) { return handle_is(list, &list_class) ? list_of(list)->count : 0; }

wk_tensor *wk_list_get(const wk_list *list, size_t index) {
    void *failure = handle_check(list, &list_class, "list_get", "the list");
    if (failure) return failure;
    const tensor_list *self = list_of(list);
    if (index >= self->count)
        return fail(WK_ERROR_INDEX, "list_get", "index %zu is out of range for a list of %zu", index, self->count);
    return self->items[index] ? handle_share(self->items[index]) : NULL;
}
