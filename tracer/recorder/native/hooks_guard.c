/* Calls that would tell a guarded buffer from one of the driver's own. */
#include "guards.h"

HOOK(cuMemGetAddressRange_v2, (CUdeviceptr *start, size_t *size, CUdeviceptr address), (start, size, address)) {
    GuardedRange buffer;
    if (!guards_find(address, &buffer)) return real(start, size, address);
    if (start) *start = buffer.extent.start;
    if (size) *size = buffer.extent.end - buffer.extent.start;
    return CUDA_SUCCESS;
}

static bool answer(const GuardedRange *buffer, CUpointer_attribute attribute, void *value) {
    if (!value) return false;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) *(CUdeviceptr *)value = buffer->extent.start;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *(size_t *)value = buffer->extent.end - buffer->extent.start;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT) *(CUcontext *)value = buffer->context;
    else return false;
    return true;
}

HOOK(cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr address), (value, attribute, address)) {
    GuardedRange buffer;
    return guards_find(address, &buffer) && answer(&buffer, attribute, value) ? CUDA_SUCCESS : real(value, attribute, address);
}

HOOK(cuPointerGetAttributes, (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address),
     (count, attributes, values, address)) {
    GuardedRange buffer;
    CUresult result = real(count, attributes, values, address);
    if (result == CUDA_SUCCESS && guards_find(address, &buffer))
        for (unsigned i = 0; i < count; i++) answer(&buffer, attributes[i], values[i]);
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
