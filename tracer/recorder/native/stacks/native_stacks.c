#include "stacks/native_stacks.h"

#include <limits.h>
#include <string.h>

#include "base/loader.h"
#include "base/modules.h"
#include "base/table.h"
#include "ledger/store.h"

PER_PROCESS Table stacks, paths;

static Ref remembered(const Table *table, uint64_t key) {
    store_lock();
    Ref ref = (Ref)table_get(table, key);
    store_unlock();
    return ref;
}

static Ref remember(Table *table, uint64_t key, const void *bytes, size_t size) {
    store_lock();
    Ref ref = store_text(bytes, size);
    if (ref) table_put(table, key, ref);
    store_unlock();
    return ref;
}

static void note_caching_allocator(const char *path, size_t length) {
    static const char *const allocators[] = {"/libc10_cuda", "/cupy/cuda/memory."};
    for (size_t i = 0; i < COUNT(allocators); i++)
        if (memmem(path, length, allocators[i], strlen(allocators[i]))) STORE(store_header()->uses_pool, 1);
}

static NativeFrame frame_at(uintptr_t address) {
    Module module;
    if (!module_at(address, &module)) return (NativeFrame){.offset = address};
    uint64_t key = hash_with(hash_with(1, loader_generation()), (uintptr_t)module.name) + module.bias;
    char path[PATH_MAX];
    Ref ref = remembered(&paths, key);
    if (!ref) {
        size_t length = module_path(&module, address, path, sizeof path);
        note_caching_allocator(path, length);
        ref = remember(&paths, key, path, length);
    }
    return (NativeFrame){.offset = address - module.bias, .module = ref};
}

Ref stack_of(const uintptr_t *return_addresses, size_t count) {
    uint64_t key = hash_with(1, loader_generation());
    for (size_t i = 0; i < count; i++) key = hash_with(key, return_addresses[i]);
    Ref ref = remembered(&stacks, key);
    if (ref) return ref;

    NativeFrame frames[MAX_NATIVE_FRAMES];
    size_t kept = 0;
    for (size_t i = 0; i < count && kept < COUNT(frames); i++)
        if (!module_is_ours(return_addresses[i])) frames[kept++] = frame_at(return_addresses[i] - 1);
    return remember(&stacks, key, frames, kept * sizeof *frames);
}
