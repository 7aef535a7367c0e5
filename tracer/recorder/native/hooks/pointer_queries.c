/* Calls that would tell a guarded buffer from one of the driver's own. */
#include "guards/guards.h"

HOOK(cuMemGetAddressRange_v2, (CUdeviceptr *start, size_t *size, CUdeviceptr address), (start, size, address)) {
    GuardedRange buffer;
    if (!guards_find(address, &buffer)) return real(start, size, address);
    if (start) *start = buffer.extent.start;
    if (size) *size = buffer.extent.end - buffer.extent.start;
    return CUDA_SUCCESS;
}

/* `value` holds the driver's answer, which is about the mapping. */
static void correct(const GuardedRange *buffer, CUpointer_attribute attribute, void *value) {
    if (!value) return;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)value = buffer->extent.start; break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)value = buffer->extent.end - buffer->extent.start; break;
    case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)value = buffer->context; break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: *(CUmemoryPool *)value = buffer->pool; break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: *(bool *)value = !buffer->pool; break;
    }
}

HOOK(cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr address), (value, attribute, address)) {
    GuardedRange buffer;
    CUresult result = real(value, attribute, address);
    if (result == CUDA_SUCCESS && guards_find(address, &buffer)) correct(&buffer, attribute, value);
    return result;
}

/* The driver refuses this flag on mapped memory, which it reports as having the flag already. */
HOOK(cuPointerSetAttribute, (const void *value, CUpointer_attribute attribute, CUdeviceptr address), (value, attribute, address)) {
    CUresult result = real(value, attribute, address);
    bool is_moot = result == CUDA_ERROR_NOT_SUPPORTED && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS;
    return is_moot && guards_find(address, &(GuardedRange){0}) ? CUDA_SUCCESS : result;
}

HOOK(cuPointerGetAttributes, (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address),
     (count, attributes, values, address)) {
    GuardedRange buffer;
    CUresult result = real(count, attributes, values, address);
    if (result == CUDA_SUCCESS && guards_find(address, &buffer))
        for (unsigned i = 0; i < count; i++) correct(&buffer, attributes[i], values[i]);
    return result;
}

/* With less than the driver's alignment, it refuses the texture. */
HOOK(cuTexObjectCreate,
     (CUtexObject *texture, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
      const CUDA_RESOURCE_VIEW_DESC *view),
     (texture, resource, sampling, view)) {
    PER_PROCESS bool told;
    CUresult result = real(texture, resource, sampling, view);
    if (result == CUDA_ERROR_INVALID_VALUE && settings()->memcheck != MEMCHECK_OFF && settings()->align % 512 &&
        !EXCHANGE(told, true))
        tell_user("tracer: the driver refused a texture, which needs a buffer aligned to 512 bytes; try --align 512\n");
    return result;
}

/* A program that asks how much is free may go on to take it all. */
HOOK(cuMemGetInfo_v2, (size_t *available, size_t *total), (available, total)) {
    guards_make_room(call, false);
    return real(available, total);
}

HOOK(cuCtxEnablePeerAccess, (CUcontext owner, unsigned flags), (owner, flags)) {
    CUresult result = real(owner, flags);
    CUdevice peer = context_device(context_current());
    if (result == CUDA_SUCCESS && REAL(cuCtxPushCurrent_v2)(owner) == CUDA_SUCCESS) {
        guards_add_peer(context_device(context_current()), peer);
        REAL(cuCtxPopCurrent_v2)(&owner);
    }
    return result;
}
