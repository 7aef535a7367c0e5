#include "hooks/old_drivers.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "calls/call.h"
#include "images/images.h"
#include "images/signatures.h"
#include "ledger/store.h"

enum { FIRST_TO_DESCRIBE_KERNELS = 12040 };

/* Neither is freed, as a handle may be asked about after its image has gone, or given to another kernel. */
typedef struct {
    Signature *signatures;
    bool is_unloaded;
} Loaded;

typedef struct {
    const Loaded *image; /* NULL if it was not seen to load */
    const Signature *signature;
    char name[];
} LookedUp;

PER_PROCESS Table by_holder, by_handle;

bool driver_is_old(void) {
    static int known_version;
    int version = LOAD(known_version);
    if (!version && !REAL(cuDriverGetVersion)(&version)) STORE(known_version, version);
    return version && version < FIRST_TO_DESCRIBE_KERNELS;
}

static void set(Table *table, const void *key, const void *value) {
    store_lock();
    table_remove(table, (uintptr_t)key);
    if (value) table_put(table, (uintptr_t)key, (uintptr_t)value);
    store_unlock();
}

static void *get(const Table *table, const void *key) {
    store_lock();
    void *value = (void *)table_get(table, (uintptr_t)key);
    store_unlock();
    return value;
}

void old_driver_loaded(const void *holder, const void *image, size_t limit, int architecture) {
    Bytes code = image_code_for(image, limit, architecture, SIZE_MAX);
    Loaded *loaded = malloc(sizeof *loaded);
    if (loaded) *loaded = (Loaded){.signatures = signatures_in(code)};
    set(&by_holder, holder, loaded);
    free(code.start);
}

void old_driver_unloaded(const void *holder) {
    Loaded *loaded = get(&by_holder, holder);
    if (!loaded) return;
    set(&by_holder, holder, NULL);
    STORE(loaded->is_unloaded, true);
    signatures_free(EXCHANGE(loaded->signatures, NULL));
}

static const LookedUp *kernel_of(CUfunction handle) {
    const LookedUp *kernel = get(&by_handle, handle);
    return kernel && !(kernel->image && LOAD(kernel->image->is_unloaded)) ? kernel : NULL;
}

static void note_lookup(CUfunction handle, const void *holder, const char *name) {
    const LookedUp *known = kernel_of(handle);
    size_t length = strlen(name);
    LookedUp *kernel = known && !strcmp(known->name, name) ? NULL : malloc(sizeof *kernel + length + 1);
    if (!kernel) return;
    kernel->image = get(&by_holder, holder);
    kernel->signature = kernel->image ? kernel->image->signatures : NULL;
    for (uint64_t hash = hash_of(name, length); kernel->signature && kernel->signature->name != hash;)
        kernel->signature = kernel->signature->next;
    memcpy(kernel->name, name, length + 1);
    set(&by_handle, handle, kernel);
}

CUresult looked_up_name(const char **name, CUfunction handle) {
    const LookedUp *kernel = kernel_of(handle);
    return kernel ? (*name = kernel->name, CUDA_SUCCESS) : CUDA_ERROR_NOT_FOUND;
}

CUresult looked_up_parameter(CUfunction handle, size_t index, size_t *offset, size_t *size) {
    const LookedUp *kernel = kernel_of(handle);
    if (!kernel || !kernel->signature || index >= kernel->signature->count) return CUDA_ERROR_NOT_FOUND;
    *offset = kernel->signature->parameters[index].offset;
    *size = kernel->signature->parameters[index].size;
    return CUDA_SUCCESS;
}

HOOK(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name), (function, module, name)) {
    CUresult result = real(function, module, name);
    if (!result && driver_is_old()) note_lookup(*function, module, name);
    return result;
}
TWIN(cuLibraryGetKernel, cuModuleGetFunction, (CUkernel *kernel, CUlibrary library, const char *name), (kernel, library, name))

HOOK(cuKernelGetFunction, (CUfunction *function, CUkernel kernel), (function, kernel)) {
    CUresult result = real(function, kernel);
    if (!result && driver_is_old()) set(&by_handle, *function, kernel_of(kernel));
    return result;
}

HOOK(cuLibraryGetModule, (CUmodule *module, CUlibrary library), (module, library)) {
    CUresult result = real(module, library);
    if (!result && driver_is_old()) set(&by_holder, *module, get(&by_holder, library));
    return result;
}
