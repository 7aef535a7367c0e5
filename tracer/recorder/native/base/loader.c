/* Sanitizer runtimes call dlsym before they are ready to be called back, so this file is never instrumented. */
#include "base/loader.h"

#include <dlfcn.h>
#include <link.h>

static uint64_t generation;

Dlsym *next_dlsym(void) {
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
