/* Memory that another process or a graphics API owns, and may write with no call of this process. */
#include "calls/buffers.h"
#include "ledger/contexts.h"

static void log_import(Call *call, uint64_t address, size_t size, const void *owner) {
    Allocation draft = {.kind = KIND_IMPORTED, .address = address, .size = size};
    draft.device = (int16_t)context_device(context_current());
    buffers_allocated(call, &draft, CUDA_SUCCESS, owner);
}

HOOK(cuExternalMemoryGetMappedBuffer,
     (CUdeviceptr *address, CUexternalMemory memory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part), (address, memory, part)) {
    CUresult result = real(address, memory, part);
    if (result == CUDA_SUCCESS) log_import(call, *address, part->size, context_current());
    return result;
}

HOOK(cuMemPoolImportPointer, (CUdeviceptr *address, CUmemoryPool pool, CUmemPoolPtrExportData *exported),
     (address, pool, exported)) {
    CUresult result = real(address, pool, exported);
    CUdeviceptr start;
    size_t size;
    /* The program frees the address that it was given, so the buffer starts there. */
    if (result == CUDA_SUCCESS && !REAL(cuMemGetAddressRange_v2)(&start, &size, *address))
        log_import(call, *address, start + size - *address, NULL);
    return result;
}

HOOK(cuGraphicsResourceGetMappedPointer_v2, (CUdeviceptr *address, size_t *size, CUgraphicsResource resource),
     (address, size, resource)) {
    CUresult result = real(address, size, resource);
    CUdeviceptr start;
    size_t bytes;
    /* The program may have asked for only one of the two, or have asked before. */
    if (!result && !real(&start, &bytes, resource) && !buffers_has(start)) log_import(call, start, bytes, resource);
    return result;
}

STREAM_HOOK(cuGraphicsUnmapResources, _ptsz, (unsigned count, CUgraphicsResource *resources, CUstream stream),
            (count, resources, stream)) {
    call_on_stream(call, stream);
    CUresult result = real(count, resources, stream);
    for (unsigned i = 0; result == CUDA_SUCCESS && i < count; i++) buffers_free_owned(call, resources[i]);
    return result;
}

HOOK(cuGraphicsUnregisterResource, (CUgraphicsResource resource), (resource)) {
    if (resource) buffers_free_owned(call, resource); /* first, as another thread may then be given the handle */
    return real(resource);
}
