/* Hooks on functions that one of PyTorch's libraries calls in another. Each has the exact mangled name of
 * its function, and so its parameters: where a release changes those, the hook is never called. */
#pragma once

#include "base/process.h"

/* The definition that ours hides, or NULL. */
void *torch_symbol(const char *name);

#define TORCH_REAL(hook, name)                              \
    ({                                                      \
        static void *cache;                                 \
        if (!LOAD(cache)) STORE(cache, torch_symbol(name)); \
        (__typeof__(&hook))LOAD(cache);                     \
    })
