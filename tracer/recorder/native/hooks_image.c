/* GPU code on its way into the driver. */
#include <stdlib.h>

#include "call.h"
#include "contexts.h"
#include "exit_barriers.h"
#include "store.h"

enum { BINARY_IS_PRESERVED = 1 };

static void *patched_copy(const void *image) {
    if (!settings()->patch_exits || !image) return NULL;
    int major = 0;
    REAL(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, context_device(context_current()));
    BarrierCount count = {0, 0};
    void *copy = with_exit_barriers(image, major, &count);
    ADD(store_header()->kernels_patched, count.patched);
    ADD(store_header()->kernels_unpatched, count.unpatched);
    return copy;
}

HOOK(cuModuleLoadData, (CUmodule *module, const void *image), (module, image)) {
    void *copy = patched_copy(image);
    CUresult result = real(module, copy ? copy : image);
    free(copy);
    return result;
}

HOOK(cuModuleLoadDataEx, (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values),
     (module, image, count, options, values)) {
    void *copy = patched_copy(image);
    CUresult result = real(module, copy ? copy : image, count, options, values);
    free(copy);
    return result;
}

HOOK(cuLibraryLoadData,
     (CUlibrary *library, const void *image, CUjit_option *jit_options, void **jit_values, unsigned jit_count,
      CUlibraryOption *options, void **values, unsigned count),
     (library, image, jit_options, jit_values, jit_count, options, values, count)) {
    void *copy = patched_copy(image);
    CUresult result = real(library, copy ? copy : image, jit_options, jit_values, jit_count, options, values, count);
    /* The runtime promises that its images stay, and the driver then reads them only when it needs to. */
    bool must_stay = false;
    for (unsigned i = 0; i < count && options; i++) must_stay |= options[i] == BINARY_IS_PRESERVED;
    if (result || !must_stay) free(copy);
    return result;
}
