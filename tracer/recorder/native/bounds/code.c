#include "bounds/code.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/modules.h"
#include "base/table.h"
#include "bounds/files.h"
#include "driver/functions.h"
#include "images/images.h"
#include "ledger/contexts.h"
#include "ledger/store.h"
#include "stacks/unwind.h"

enum { MAX_IMAGE_BYTES = 32 << 20, MAX_SAVED_BYTES = 128 << 20 };
enum { OF_LIBRARY = UINT32_MAX, NOT_SAVED = UINT32_MAX - 1 }; /* in place of an image's number */

PER_PROCESS pthread_mutex_t lock; /* not the store's, for which the program's threads would wait */
PER_PROCESS Table images_by_handle, images_by_kernel, by_kernel, by_name;
PER_PROCESS uint32_t images;
PER_PROCESS size_t saved_bytes;

/* Their code is large, and not the user's to fix. */
static bool is_library(const Module *module) {
    static const char *const names[] = {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse",
                                        "libcutensor", "libcudss", "libcufile", "libnpp", "libnvjpeg", "libnvinfer",
                                        "libnvoptix", "libnvcomp", "libnvcuvid", "libnccl", "libnvshmem", "libmagma",
                                        "libtorch_cuda", "libtorch_nvshmem", "libtensorflow", "xla_cuda_plugin", NULL};
    return has_prefix(basename(module->name), names);
}

/* An image that lies in no binary was compiled at run time, for whoever is loading it. */
static bool belongs_to_library(void *const *frame, const void *image) {
    Module module;
    if (module_at((uintptr_t)image, &module)) return is_library(&module);
    Walked walked;
    unwind_from_hook(frame, true, &walked);
    for (size_t i = 0; i < walked.count && module_at(walked.addresses[i] - 1, &module); i++)
        if (!strstr(module.name, "libcudart")) return is_library(&module);
    return false;
}

/* Where two images have a kernel of one name, the name tells nothing. */
static void note_kernel(const char *name, size_t length) {
    uint64_t key = hash_of(name, length), earlier = table_get(&images_by_kernel, key);
    table_put(&images_by_kernel, key, earlier && earlier != images ? NOT_SAVED : images);
}

static void save(const void *image, size_t limit, int architecture) {
    Bytes code = image_code_for(image, limit, architecture, MAX_IMAGE_BYTES);
    char name[32];
    snprintf(name, sizeof name, "%u.%d.code", images, architecture);
    if (code.start) image_list_kernels(code, note_kernel);
    if (code.start && saved_bytes + code.size <= MAX_SAVED_BYTES && file_put(name, 0, code.start, code.size))
        saved_bytes += code.size;
    free(code.start);
}

bool code_loaded(void *const *frame, const void *handle, const void *image, size_t limit, const Targets *targets) {
    bool is_theirs = belongs_to_library(frame, image);
    pthread_mutex_lock(&lock);
    table_put(&images_by_handle, (uintptr_t)handle, is_theirs ? OF_LIBRARY : ++images);
    for (size_t i = 0; i < targets->count && !is_theirs; i++)
        if (!i || targets->architectures[i] != targets->architectures[i - 1]) save(image, limit, targets->architectures[i]);
    pthread_mutex_unlock(&lock);
    return !is_theirs;
}

void code_unloaded(const void *handle) {
    pthread_mutex_lock(&lock);
    table_remove(&images_by_handle, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
}

static const void *holder_of(CUfunction handle) {
    CUmodule module;
    CUlibrary library;
    const char *name;
    if (!REAL(cuFuncGetName)(&name, handle)) return REAL(cuFuncGetModule)(&module, handle) ? NULL : module;
    return REAL(cuKernelGetLibrary)(&library, (CUkernel)handle) ? NULL : library;
}

static const KernelCode *add_kernel(uint64_t key, KernelCode draft, const char *name) {
    KernelCode *kernel = malloc(sizeof *kernel);
    if (!kernel) return NULL;
    *kernel = draft;
    store_lock();
    kernel->name = store_blob(name, strlen(name));
    store_unlock();
    table_put(&by_kernel, key, (uintptr_t)kernel);
    table_put(&by_name, kernel->name, (uintptr_t)kernel);
    return kernel;
}

/* A function of a library lies in a module that was never seen to load, and is found by its name. */
Ref code_name_for(CUfunction handle, const char *name) {
    const void *holder = holder_of(handle);
    uint32_t architecture = (uint32_t)device_architecture(context_device(context_current()));
    uint64_t hash = hash_of(name, strlen(name));
    pthread_mutex_lock(&lock);
    uint64_t image = table_get(&images_by_handle, (uintptr_t)holder);
    image = image ? image : table_get(&images_by_kernel, hash);
    uint64_t key = hash_with(hash_with(hash, image), architecture);
    const KernelCode *kernel = (const KernelCode *)table_get(&by_kernel, key);
    if (!kernel && image && image != OF_LIBRARY)
        kernel = add_kernel(key, (KernelCode){image == NOT_SAVED ? 0 : (uint32_t)image, architecture, 0}, name);
    pthread_mutex_unlock(&lock);
    return kernel ? kernel->name : 0;
}

const KernelCode *code_of(Ref name) {
    pthread_mutex_lock(&lock);
    const KernelCode *kernel = (const KernelCode *)table_get(&by_name, name);
    pthread_mutex_unlock(&lock);
    return kernel;
}
