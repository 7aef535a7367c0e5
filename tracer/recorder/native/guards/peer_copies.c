#include "guards/peer_copies.h"

#include "guards/guards.h"

typedef struct {
    CUcontext to, from;
} Ends;

/* NULL for host memory. Stream-ordered memory has no context of its own, so any on its device serves. */
static Context *context_holding(uint64_t address) {
    GuardedRange buffer;
    if (guards_find(address, &buffer)) return context_on(buffer.mapping.device);
    unsigned type = 0, is_managed = 0;
    int device = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    if (REAL(cuPointerGetAttributes)(COUNT(asked), asked, (void *[]){&type, &is_managed, &device}, address)) return NULL;
    return type == CU_MEMORYTYPE_DEVICE && !is_managed ? context_on(device) : NULL;
}

static bool is_guarded(uint64_t address) { return guards_find(address, &(GuardedRange){0}); }

static bool crosses(const Call *call, uint64_t to, uint64_t from, Ends *ends) {
    if (settings()->memcheck == MEMCHECK_OFF || call->graph || !(is_guarded(to) || is_guarded(from))) return false;
    const Context *receiver = context_holding(to), *sender = context_holding(from);
    if (!receiver || !sender || receiver == sender) return false;
    *ends = (Ends){receiver->handle, sender->handle};
    return true;
}

bool peer_copy(Call *call, uint64_t to, uint64_t from, size_t size, CUresult *result) {
    Ends ends;
    if (!crosses(call, to, from, &ends)) return false;
    *result = call->stream ? REAL(cuMemcpyPeerAsync)(to, ends.to, from, ends.from, size, call->stream)
                           : REAL(cuMemcpyPeer)(to, ends.to, from, ends.from, size);
    return true;
}

static bool is_by_pointer(CUmemorytype type) { return type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED; }

bool peer_copy_3d(Call *call, const CUDA_MEMCPY3D *copy, CUresult *result) {
    Ends ends;
    if (!copy || !is_by_pointer(copy->dstMemoryType) || !is_by_pointer(copy->srcMemoryType) ||
        !crosses(call, copy->dstDevice, copy->srcDevice, &ends))
        return false;
    CUDA_MEMCPY3D_PEER peer = *copy;
    peer.srcMemoryType = peer.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    peer.reserved0 = ends.from;
    peer.reserved1 = ends.to;
    *result = call->stream ? REAL(cuMemcpy3DPeerAsync)(&peer, call->stream) : REAL(cuMemcpy3DPeer)(&peer);
    return true;
}

bool peer_copy_batch(Call *call, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count,
                     CUresult *result) {
    bool any = false;
    for (size_t i = 0; to && from && sizes && i < count && !any; i++) any = crosses(call, to[i], from[i], &(Ends){0});
    *result = CUDA_SUCCESS;
    for (size_t i = 0; any && i < count && !*result; i++)
        if (!peer_copy(call, to[i], from[i], sizes[i], result)) *result = REAL(cuMemcpyAsync)(to[i], from[i], sizes[i], call->stream);
    return any;
}
