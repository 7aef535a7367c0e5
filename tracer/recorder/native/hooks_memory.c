/* Allocations and frees. */
#include "buffers.h"
#include "contexts.h"

static CUresult allocated(Call *call, Allocation draft, CUresult result) {
    Context *context = context_current();
    bool outlives_context = draft.kind == KIND_ASYNC || draft.kind == KIND_VIRTUAL;
    draft.device = (int16_t)context_device(context);
    buffers_allocated(call, &draft, result, outlives_context ? NULL : context);
    return result;
}

static CUresult allocated_at(Call *call, AllocationKind kind, const CUdeviceptr *address, size_t size, CUresult result) {
    return allocated(call, (Allocation){.kind = kind, .address = result ? 0 : *address, .size = size}, result);
}

static CUresult pinned_at(Call *call, AllocationKind kind, void *const *address, size_t size, CUresult result) {
    return allocated(call, (Allocation){.kind = kind, .address = result ? 0 : (uintptr_t)*address, .size = size}, result);
}

HOOK(cuMemAlloc_v2, (CUdeviceptr *address, size_t size), (address, size)) {
    return allocated_at(call, KIND_DEVICE, address, size, real(address, size));
}

HOOK(cuMemAllocPitch_v2, (CUdeviceptr *address, size_t *pitch, size_t width, size_t rows, unsigned element),
     (address, pitch, width, rows, element)) {
    CUresult result = real(address, pitch, width, rows, element);
    Allocation draft = {.kind = KIND_PITCHED, .size = width * rows, .width = width};
    if (result == CUDA_SUCCESS) draft.address = *address, draft.pitch = *pitch, draft.size = *pitch * rows;
    return allocated(call, draft, result);
}

HOOK(cuMemAllocManaged, (CUdeviceptr *address, size_t size, unsigned flags), (address, size, flags)) {
    return allocated_at(call, KIND_MANAGED, address, size, real(address, size, flags));
}

STREAM_HOOK(cuMemAllocAsync, _ptsz, (CUdeviceptr *address, size_t size, CUstream stream), (address, size, stream)) {
    call_on_stream(call, stream);
    return allocated_at(call, KIND_ASYNC, address, size, real(address, size, stream));
}

STREAM_HOOK(cuMemAllocFromPoolAsync, _ptsz, (CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream),
            (address, size, pool, stream)) {
    call_on_stream(call, stream);
    return allocated_at(call, KIND_ASYNC, address, size, real(address, size, pool, stream));
}

HOOK(cuMemFree_v2, (CUdeviceptr address), (address)) {
    if (!address) return real(address);
    Buffer *buffer = buffers_freeing(call, address);
    return buffers_freed(call, buffer, real(address));
}

STREAM_HOOK(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream)) {
    if (!address) return real(address, stream);
    call_on_stream(call, stream);
    Buffer *buffer = buffers_freeing(call, address);
    return buffers_freed(call, buffer, real(address, stream));
}

HOOK(cuMemAllocHost_v2, (void **address, size_t size), (address, size)) {
    return pinned_at(call, KIND_PINNED, address, size, real(address, size));
}

HOOK(cuMemHostAlloc, (void **address, size_t size, unsigned flags), (address, size, flags)) {
    return pinned_at(call, KIND_PINNED, address, size, real(address, size, flags));
}

HOOK(cuMemHostRegister_v2, (void *address, size_t size, unsigned flags), (address, size, flags)) {
    return pinned_at(call, KIND_REGISTERED, &address, size, real(address, size, flags));
}

HOOK(cuMemFreeHost, (void *address), (address)) {
    if (!address) return real(address);
    Buffer *buffer = buffers_freeing(call, (uintptr_t)address);
    return buffers_freed(call, buffer, real(address));
}
TWIN(cuMemHostUnregister, cuMemFreeHost, (void *address), (address))

/* Physical memory has no address until it is mapped, so only a refusal is worth an event. */
HOOK(cuMemCreate,
     (CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties, unsigned long long flags),
     (handle, size, properties, flags)) {
    CUresult result = real(handle, size, properties, flags);
    return result ? allocated_at(call, KIND_VIRTUAL, NULL, size, result) : result;
}

HOOK(cuMemMap,
     (CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags),
     (address, size, offset, handle, flags)) {
    return allocated_at(call, KIND_VIRTUAL, &address, size, real(address, size, offset, handle, flags));
}

/* One call may unmap several mappings. The program still owns the addresses afterwards. */
HOOK(cuMemUnmap, (CUdeviceptr address, size_t size), (address, size)) {
    Buffer *first = buffers_freeing(call, address);
    CUresult result = buffers_freed(call, first, real(address, size));
    if (result == CUDA_SUCCESS) buffers_free_range(call, address, address + size);
    return result;
}

HOOK(cuIpcOpenMemHandle_v2, (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags), (address, handle, flags)) {
    CUresult result = real(address, handle, flags);
    CUdeviceptr base = 0;
    size_t size = 0;
    if (result == CUDA_SUCCESS) REAL(cuMemGetAddressRange_v2)(&base, &size, *address);
    return allocated_at(call, KIND_DEVICE, &base, size, result);
}

HOOK(cuIpcCloseMemHandle, (CUdeviceptr address), (address)) {
    Buffer *buffer = buffers_freeing(call, address);
    return buffers_freed(call, buffer, real(address));
}
