/* GPU code on its way into the driver. Where the driver refuses a changed copy, it is given the original,
 * so that the program sees the result and the log that it would have. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/table.h"
#include "bounds/code.h"
#include "calls/buffers.h"
#include "calls/history.h"
#include "faults/probes.h"
#include "guards/mappings.h"
#include "hooks/ending.h"
#include "hooks/kernels.h"
#include "hooks/old_drivers.h"
#include "images/images.h"
#include "ledger/contexts.h"
#include "ledger/store.h"

enum { BINARY_IS_PRESERVED = 1, MAX_FILE_BYTES = 256 << 20 };

PER_PROCESS Table preserved; /* the copy that each library's code is still read from */

static __thread size_t kernels_noted __attribute__((tls_model("initial-exec")));

static void note_kernel(const char *name, size_t length) {
    kernels_noted++;
    kernels_note_barriers(name, length);
}

typedef struct {
    const void *start;
    size_t limit; /* as much as can be read */
    char *owned;
    int architectures[MAX_DEVICES];
    Targets targets;
} Original;

static void find_targets(Original *original) {
    size_t count = 0;
    while (count < MAX_DEVICES && (original->architectures[count] = device_architecture((CUdevice)count))) count++;
    original->targets = (Targets){original->architectures, count, note_kernel};
}

static bool is_wanted(void) { return settings()->patch_exits || settings()->checks_bounds || driver_is_old(); }
static Original in_memory(const void *image) { return (Original){.start = is_wanted() ? image : NULL, .limit = SIZE_MAX}; }

static Original in_file(const char *path) {
    int file = is_wanted() && path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0) return (Original){0};
    off_t size = lseek(file, 0, SEEK_END);
    char *contents = size > 0 && size <= MAX_FILE_BYTES ? calloc(1, (size_t)size + 1) : NULL;
    bool is_whole = contents && pread(file, contents, (size_t)size, 0) == size;
    close(file);
    return (Original){.start = is_whole ? contents : NULL, .limit = (size_t)size, .owned = contents};
}

static Image *patched(Original *original) {
    if (!original->start) return NULL;
    find_targets(original);
    return settings()->patch_exits ? image_with_barriers(original->start, original->limit, &original->targets) : NULL;
}

static CUresult loaded_as_built(Image *copy, CUresult result) {
    if (result == CUDA_SUCCESS) probes_expect();
    if (result == CUDA_SUCCESS && kernels_noted) kernels_doubt_barriers();
    image_free(copy);
    return result;
}

/* `with_copy` loads `data`, and `keep` then disposes of `copy`. */
#define LOAD_IMAGE(handle, source, with_copy, as_built, keep)                                         \
    kernels_noted = 0;                                                                                \
    Original original = source;                                                                       \
    Image *copy = patched(&original);                                                                 \
    const void *data = copy ? image_data(copy) : NULL;                                                \
    CUresult result = copy && (with_copy) == CUDA_SUCCESS ? keep : loaded_as_built(copy, as_built);   \
    if (result == CUDA_SUCCESS && original.start && settings()->checks_bounds &&                      \
        code_loaded(call->frame, *handle, original.start, original.limit, &original.targets))         \
        history_start_following();                                                                    \
    if (result == CUDA_SUCCESS && original.start && driver_is_old())                                  \
        old_driver_loaded(*handle, original.start, original.limit, original.architectures[0]);        \
    free(original.owned);                                                                             \
    return result

static CUresult dropping(Image *copy) { return image_free(copy), CUDA_SUCCESS; }

/* The runtime promises that its images stay, and the driver then reads them only when it needs to. */
static CUresult keeping(Image *copy, CUlibrary library, const CUlibraryOption *options, unsigned count) {
    bool must_stay = false;
    for (unsigned i = 0; i < count && options; i++) must_stay |= options[i] == BINARY_IS_PRESERVED;
    if (!must_stay) return dropping(copy);
    store_lock();
    table_put(&preserved, (uintptr_t)library, (uintptr_t)copy);
    store_unlock();
    return CUDA_SUCCESS;
}

HOOK(cuModuleLoadData, (CUmodule *module, const void *image), (module, image)) {
    LOAD_IMAGE(module, in_memory(image), real(module, data), real(module, image), dropping(copy));
}
TWIN(cuModuleLoadFatBinary, cuModuleLoadData, (CUmodule *module, const void *image), (module, image))

HOOK(cuModuleLoadDataEx, (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values),
     (module, image, count, options, values)) {
    LOAD_IMAGE(module, in_memory(image), real(module, data, count, options, values), real(module, image, count, options, values),
               dropping(copy));
}

HOOK(cuModuleLoad, (CUmodule *module, const char *path), (module, path)) {
    LOAD_IMAGE(module, in_file(path), REAL(cuModuleLoadData)(module, data), real(module, path), dropping(copy));
}

#define OPTION_PARAMETERS \
    CUjit_option *jit_options, void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values, unsigned count
#define OPTIONS jit_options, jit_values, jit_count, options, values, count

HOOK(cuLibraryLoadData, (CUlibrary *library, const void *image, OPTION_PARAMETERS), (library, image, OPTIONS)) {
    LOAD_IMAGE(library, in_memory(image), real(library, data, OPTIONS), real(library, image, OPTIONS),
               keeping(copy, *library, options, count));
}

HOOK(cuLibraryLoadFromFile, (CUlibrary *library, const char *path, OPTION_PARAMETERS), (library, path, OPTIONS)) {
    LOAD_IMAGE(library, in_file(path), REAL(cuLibraryLoadData)(library, data, OPTIONS), real(library, path, OPTIONS),
               keeping(copy, *library, options, count));
}

HOOK(cuModuleUnload, (CUmodule module), (module)) {
    store_lock();
    Image *copy = (Image *)table_get(&preserved, (uintptr_t)module);
    table_remove(&preserved, (uintptr_t)module);
    store_unlock();
    code_unloaded(module);
    CUresult result = real(module);
    if (result == CUDA_SUCCESS) old_driver_unloaded(module);
    kernels_forget();
    if (result == CUDA_SUCCESS) image_free(copy);
    if (result == CUDA_SUCCESS && !ending_has_begun()) buffers_free_owned(call, module);
    return result;
}
TWIN(cuLibraryUnload, cuModuleUnload, (CUlibrary library), (library))
