/* Hooks on functions that one of PyTorch's libraries calls in another. Each has the exact mangled name of
 * its function, and so its parameters: where a release changes those, the hook is never called. */
#pragma once

#include "process.h"

/* The definition that ours hides, or NULL. `cache` starts as NULL. */
void *torch_symbol(void **cache, const char *name);

#define TORCH_REAL(hook, name)                          \
    ({                                                  \
        static void *cache;                             \
        (__typeof__(&hook))torch_symbol(&cache, name);  \
    })
