#include "stacks/torch_symbols.h"

#include <dlfcn.h>
#include <link.h>

#include "base/loader.h"
#include "base/modules.h"

typedef struct {
    size_t to_skip;
    const char *name;
} Pick;

static int pick(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    Pick *wanted = argument;
    wanted->name = info->dlpi_name;
    return !wanted->to_skip--;
}

/* Python loads extensions with RTLD_LOCAL, out of the reach of RTLD_NEXT. The library that has the
 * symbol stays open, since its address is kept. */
static void *find_in_any_library(const char *name) {
    Pick library;
    for (size_t index = 1; library.to_skip = index, dl_iterate_phdr(pick, &library); index++) {
        void *handle = dlopen(library.name, RTLD_LAZY | RTLD_NOLOAD);
        void *found = handle ? real_dlsym(handle, name) : NULL;
        if (found && !module_is_ours((uintptr_t)found)) return found;
        if (handle) dlclose(handle);
    }
    return NULL;
}

COLD void *torch_symbol(const char *name) {
    void *found = real_dlsym(RTLD_NEXT, name) ?: find_in_any_library(name);
    dlerror();
    return found;
}
