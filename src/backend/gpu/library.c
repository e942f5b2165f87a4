/* Loading a vendor's library at run time. */
#include "backend/gpu/library.h"
#include <dlfcn.h>
#include <string.h>

const char *library_bind(void *library, const library_function *functions, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address) return functions[i].name;
        memcpy(functions[i].slot, &address, sizeof address);
    }
    return NULL;
}

void *library_open(const char *const *files) {
    void *library = NULL;
    for (; *files && !library; files++) library = dlopen(*files, RTLD_LAZY | RTLD_LOCAL);
    return library;
}
