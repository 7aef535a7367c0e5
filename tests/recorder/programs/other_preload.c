#include <dlfcn.h>
#include <stdio.h>

#include "stub.h"

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    printf("other saw %zu\n", size);
    return ((__typeof__(&cuMemAlloc_v2))dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(address, size);
}
