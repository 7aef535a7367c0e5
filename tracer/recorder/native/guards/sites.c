#include "guards/sites.h"

#include <string.h>

#include "base/modules.h"
#include "base/table.h"
#include "ledger/store.h"
#include "stacks/unwind.h"

enum { NEW_FOR_BUFFERS = 4, MAKER_BITS = 2 };

PER_PROCESS Table sites; /* the count of buffers, above the Maker */

static Maker maker_of(const Call *call) {
    static const char *const sharing[] = {"libnccl", "libnvshmem", "libuct", "libucp", "libucc", "libmpi", "libfabric", NULL};
    static const char *const nvidia[] = {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse",
                                         "libcutensor", "libnpp", "libnvjpeg", "libnvinfer", "libnvoptix", NULL};
    Walked walked;
    Module module;
    unwind_from_hook(call->frame, true, &walked);
    for (size_t i = 0; i < walked.count && module_at(walked.addresses[i] - 1, &module); i++) {
        const char *name = basename(module.name);
        if (has_prefix(name, sharing)) return MADE_TO_BE_SHARED;
        if (has_prefix(name, nvidia)) return MADE_BY_NVIDIA_LIBRARY;
        if (!strstr(name, "libcudart")) break;
    }
    return MADE_BY_PROGRAM;
}

Site site_of(Call *call) {
    call_take_stacks(call);
    uint64_t key = ((uint64_t)call->stacks.python << 32 | call->stacks.native) + 1;
    store_lock();
    uint64_t entry = table_get(&sites, key);
    store_unlock();
    Site site = {entry ? entry % (1 << MAKER_BITS) : maker_of(call), entry >> MAKER_BITS < NEW_FOR_BUFFERS};
    if (site.is_new) {
        store_lock();
        table_put(&sites, key, (entry | site.maker) + (1 << MAKER_BITS));
        store_unlock();
    }
    return site;
}
