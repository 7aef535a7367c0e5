#include "hooks/kernels.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "bounds/code.h"
#include "calls/graphs.h"
#include "guards/guards.h"
#include "hooks/old_drivers.h"
#include "ledger/captures.h"
#include "ledger/contexts.h"
#include "ledger/store.h"

enum { MAX_ARGUMENT_BYTES = 32764 };

typedef struct {
    Ref name, layout;
    uint32_t size, count;
    bool has_barriers;
    Parameter parameters[];
} Kernel;

/* A Kernel is never freed, as another thread may be launching it; equal ones are shared instead. */
HOT_STATE Table by_handle;
PER_PROCESS Table by_description, with_barriers;
HOT_STATE bool barriers_in_doubt, graphs_may_hide_faults;

void kernels_note_barriers(const char *name, size_t length) {
    store_lock();
    table_put(&with_barriers, hash_of(name, length), true);
    store_unlock();
}

void kernels_doubt_barriers(void) { STORE(barriers_in_doubt, true); }
bool kernels_in_graphs_may_hide_faults(void) { return LOAD(graphs_may_hide_faults); }

static Kernel *ask_driver(CUfunction handle, const char **name) {
    /* The runtime passes a CUkernel where a CUfunction is declared. */
    __typeof__(&cuFuncGetParamInfo) parameter_info = REAL(cuFuncGetParamInfo);
    if (driver_is_old()) {
        parameter_info = looked_up_parameter;
        if (looked_up_name(name, handle)) return NULL;
    } else if (REAL(cuFuncGetName)(name, handle)) {
        parameter_info = REAL(cuKernelGetParamInfo);
        if (REAL(cuKernelGetName)(name, handle)) return NULL;
    }
    Kernel *kernel = calloc(1, sizeof *kernel);
    for (size_t offset, size; kernel && !parameter_info(handle, kernel->count, &offset, &size);) {
        if (offset + size > MAX_ARGUMENT_BYTES) break;
        Kernel *longer = realloc(kernel, sizeof *kernel + (kernel->count + 1) * sizeof(Parameter));
        if (!longer) break;
        kernel = longer;
        kernel->parameters[kernel->count++] = (Parameter){(uint32_t)offset, (uint32_t)size};
        kernel->size = (uint32_t)larger(kernel->size, offset + size);
    }
    return kernel;
}

static COLD const Kernel *describe(CUfunction handle) {
    static const Kernel unknown;
    const char *name = NULL;
    Kernel *kernel = handle ? ask_driver(handle, &name) : NULL;
    if (!kernel) return &unknown;
    if (!captures_under_way()) context_read_limits();
    if (name && settings()->checks_bounds) kernel->name = code_name_for(handle, name);
    store_lock();
    if (name && !kernel->name) kernel->name = store_text(name, strlen(name));
    kernel->has_barriers = name && table_get(&with_barriers, hash_of(name, strlen(name)));
    kernel->layout = store_text(kernel->parameters, kernel->count * sizeof(Parameter));
    uint64_t description = kernel->name && kernel->layout ? (uint64_t)kernel->name << 32 | kernel->layout : 0;
    Kernel *same = (Kernel *)table_get(&by_description, description);
    if (same) {
        free(kernel);
        kernel = same;
    }
    table_put(&by_description, description, (uintptr_t)kernel);
    table_put(&by_handle, (uintptr_t)handle, (uintptr_t)kernel);
    store_unlock();
    return kernel;
}

static const Kernel *kernel_for(CUfunction handle) {
    store_lock();
    const Kernel *kernel = (const Kernel *)table_get(&by_handle, (uintptr_t)handle);
    store_unlock();
    return kernel ? kernel : describe(handle);
}

void kernels_forget(void) {
    store_lock();
    table_clear(&by_handle);
    store_unlock();
}

/* Arguments that the program has packed itself. */
static size_t packed_arguments(void **extra, const void **bytes) {
    size_t size = 0;
    for (; extra && extra[0]; extra += 2) {
        if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) *bytes = extra[1];
        else if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT && extra[1]) size = *(size_t *)extra[1];
        else break;
    }
    return *bytes ? smaller(size, MAX_ARGUMENT_BYTES) : 0;
}

static void gather(uint8_t *arguments, const Kernel *kernel, void **values) {
    memset(arguments, 0, kernel->size);
    for (uint32_t i = 0; i < kernel->count; i++) {
        Parameter parameter = kernel->parameters[i];
        if (!values[i]) continue;
        if (parameter.size == 8) memcpy(arguments + parameter.offset, values[i], 8); /* these two are inlined */
        else if (parameter.size == 4) memcpy(arguments + parameter.offset, values[i], 4);
        else memcpy(arguments + parameter.offset, values[i], parameter.size);
    }
}

HOT LaunchFacts kernels_log_launch(Call *call, const CUDA_KERNEL_NODE_PARAMS_v1 *launch) {
    const Kernel *kernel = kernel_for(launch->func);
    const void *packed = NULL;
    size_t size = launch->kernelParams ? kernel->size : packed_arguments(launch->extra, &packed);
    bool may_hide_fault = settings()->armed && (!kernel->has_barriers || LOAD(barriers_in_doubt));
    if (may_hide_fault && call->graph) STORE(graphs_may_hide_faults, true);
    Launch *draft = __builtin_alloca(sizeof *draft + size);
    *draft = (Launch){.kernel = kernel->name,
                      .layout = kernel->layout,
                      .grid = {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                      .block = {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
                      .shared_bytes = launch->sharedMemBytes,
                      .size = (uint16_t)size,
                      .may_hide_fault = may_hide_fault};
    if (launch->kernelParams) gather(draft->arguments, kernel, launch->kernelParams);
    else if (packed) memcpy(draft->arguments, packed, size);
    if (!call->graph) guards_before_launch(call, draft->arguments, size);
    call_log(call, EVENT_LAUNCH, &draft->event, sizeof *draft + size);
    return (LaunchFacts){size, may_hide_fault};
}
