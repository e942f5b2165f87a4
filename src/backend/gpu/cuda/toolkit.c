/* Finding the libraries of CUDA's toolkit. */
#include "backend/gpu/cuda/toolkit.h"
#include "base/memory.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST = 11 };

void *toolkit_open(const char *name, int newest) {
    const char *home = getenv("CUDA_HOME");
    const char *const places[][2] = {{home, "/lib64/"}, {home, "/lib/"}, {"", ""}, {"/usr/local/cuda", "/lib64/"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        for (int major = newest; places[i][0] && major >= OLDEST; major--) {
            char file[4096];
            const char *minor = major == OLDEST && strcmp(name, "nvrtc") == 0 ? ".2" : "";
            snprintf(file, sizeof file, "%s%slib%s.so.%d%s", places[i][0], places[i][1], name, major, minor);
            void *library = library_open((const char *[]){file, NULL});
            if (library) return library;
        }
    }
    return NULL;
}
