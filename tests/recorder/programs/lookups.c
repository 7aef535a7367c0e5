/* Each way from the file that IMAGE names to a handle of its kernel `shift`. */
#include "scenario.h"

static const char NAME[] = "_Z5shiftcPf6Windowi";

static void launch_with_zeros(CUfunction kernel) {
    static char zeros[64];
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){zeros, zeros, zeros, zeros}, NULL));
}

SCENARIO(each_way) {
    CUmodule module, of_library;
    CUlibrary library;
    CUfunction handles[4];
    OK(cuModuleLoad(&module, getenv("IMAGE")));
    OK(cuLibraryLoadFromFile(&library, getenv("IMAGE"), NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetModule(&of_library, library));
    OK(cuModuleGetFunction(&handles[0], module, NAME));
    OK(cuModuleGetFunction(&handles[1], of_library, NAME));
    OK(cuLibraryGetKernel(&handles[2], library, NAME));
    OK(cuKernelGetFunction(&handles[3], handles[2]));
    for (int i = 0; i < 4; i++) launch_with_zeros(handles[i]);
    OK(cuLibraryUnload(library));
    for (int i = 0; i < 2; i++) launch_with_zeros(handles[i]); /* the stub lets a handle outlive its code */
}

SCENARIO(load_numbered_files) {
    char path[4096];
    for (long i = 0; i < number; i++) {
        CUmodule module;
        snprintf(path, sizeof path, "%s.%ld", getenv("IMAGE"), i);
        OK(cuModuleLoad(&module, path) | cuModuleUnload(module));
    }
}
