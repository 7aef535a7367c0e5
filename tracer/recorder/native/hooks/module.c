/* The variables of loaded GPU code. */
#include <string.h>

#include "calls/buffers.h"
#include "ledger/contexts.h"
#include "ledger/store.h"

#define GLOBAL_PARAMETERS (CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
#define GLOBAL_ARGUMENTS (address, size, module, name)

HOOK(cuModuleGetGlobal_v2, GLOBAL_PARAMETERS, GLOBAL_ARGUMENTS) {
    CUresult result = real(address, size, module, name);
    CUdeviceptr start;
    size_t bytes;
    /* The program may have asked for only one of the two. */
    if (result || (address && buffers_has(*address)) || real(&start, &bytes, module, name) || buffers_has(start))
        return result;
    Allocation draft = {.kind = KIND_SYMBOL, .address = start, .size = bytes};
    draft.device = (int16_t)context_device(context_current());
    store_lock();
    draft.name = store_text(name, strlen(name));
    store_unlock();
    buffers_allocated(call, &draft, result, module);
    return result;
}
TWIN(cuLibraryGetGlobal, cuModuleGetGlobal_v2, GLOBAL_PARAMETERS, GLOBAL_ARGUMENTS)
TWIN(cuLibraryGetManaged, cuModuleGetGlobal_v2, GLOBAL_PARAMETERS, GLOBAL_ARGUMENTS)
