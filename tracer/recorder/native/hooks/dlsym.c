/* dlsym finds RTLD_NEXT and RTLD_DEFAULT from its return address, so ours must leave by a tail call:
 * this file is always optimised. Like loader.c, it is never instrumented. */
#include <dlfcn.h>

#include "base/loader.h"
#include "base/modules.h"
#include "base/process.h"
#include "hooks/lookups.h"

/* A program that probes for one of the driver's functions must not find our hook where there is none. */
static __attribute__((noinline)) bool only_ours(const char *symbol) {
    void *found = real_dlsym(RTLD_DEFAULT, symbol);
    return found && module_is_ours((uintptr_t)found) && !find_in_driver(symbol);
}

EXPORT void *dlsym(void *handle, const char *symbol) {
    if (symbol[0] == 'c' && symbol[1] == 'u' && symbol[2] >= 'A' && symbol[2] <= 'Z') {
        if (handle == RTLD_DEFAULT && only_ours(symbol)) return real_dlsym(RTLD_NEXT, symbol);
        if (handle != RTLD_DEFAULT && handle != RTLD_NEXT && !this_thread.in_hook &&
            !module_is_driver((uintptr_t)__builtin_return_address(0))) {
            void *hook = lookups_hook_for(handle, symbol);
            if (hook) return hook;
        }
    }
    return next_dlsym()(handle, symbol);
}
