/* dlsym finds RTLD_NEXT and RTLD_DEFAULT from its return address, so ours must leave by a tail call:
 * this file is always optimised. Sanitizer runtimes call dlsym before they are ready to be called
 * back, so it is never instrumented either. */
#include "loader.h"

#include <dlfcn.h>
#include <link.h>

#include "driver.h"
#include "modules.h"

typedef void *Dlsym(void *, const char *);

static uint64_t generation;

static Dlsym *next_dlsym(void) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static Dlsym *next;
    for (size_t i = 0; !LOAD(next) && i < COUNT(versions); i++)
        STORE(next, (Dlsym *)dlvsym(RTLD_NEXT, "dlsym", versions[i]));
    return next;
}

void *real_dlsym(void *handle, const char *symbol) {
    void *volatile found = next_dlsym()(handle, symbol); /* no tail call: RTLD_NEXT means after us */
    return found;
}

void *find_in_driver(const char *symbol) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *function = real_dlsym(library ? library : RTLD_NEXT, symbol);
    if (!function) dlerror();
    return function;
}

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
            void *hook = driver_hook_for(handle, symbol);
            if (hook) return hook;
        }
    }
    return next_dlsym()(handle, symbol);
}

static int note_unloads(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    STORE(generation, info->dlpi_subs);
    return 1;
}

/* Most calls unload nothing, and must not empty the caches of stacks. */
EXPORT int dlclose(void *handle) {
    int result = ((int (*)(void *))real_dlsym(RTLD_NEXT, "dlclose"))(handle);
    dl_iterate_phdr(note_unloads, NULL);
    return result;
}

uint64_t loader_generation(void) { return LOAD(generation); }

/* AddressSanitizer refuses to run a program when any library is loaded ahead of its own. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
