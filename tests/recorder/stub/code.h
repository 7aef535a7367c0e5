/* What a CUfunction or a CUkernel points to. */
#pragma once

#include <stdbool.h>

typedef struct Module Module;

typedef struct {
    const char *name;
    bool in_library, is_compiled;
    Module *module;
} Kernel;
