/* Allocations, copies and memsets. */
#include "runtime.h"

#define KIND enum cudaMemcpyKind kind

cudaError_t cudaMalloc(void **address, size_t size) {
    return size ? DRIVER(cuMemAlloc((CUdeviceptr *)address, size)) : (*address = NULL, cudaSuccess);
}

cudaError_t cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t rows) {
    return DRIVER(cuMemAllocPitch((CUdeviceptr *)address, pitch, width, rows, 4));
}

cudaError_t cudaMallocManaged(void **address, size_t size, unsigned flags) { return DRIVER(cuMemAllocManaged((CUdeviceptr *)address, size, flags)); }
cudaError_t cudaMallocAsync(void **address, size_t size, cudaStream_t s) { return DRIVER(cuMemAllocAsync((CUdeviceptr *)address, size, s)); }
cudaError_t cudaHostAlloc(void **address, size_t size, unsigned flags) { return DRIVER(cuMemHostAlloc(address, size, flags)); }
cudaError_t cudaMallocHost(void **address, size_t size) { return cudaHostAlloc(address, size, 0); }
cudaError_t cudaHostRegister(void *address, size_t size, unsigned flags) { return DRIVER(cuMemHostRegister(address, size, flags)); }
cudaError_t cudaHostUnregister(void *address) { return DRIVER(cuMemHostUnregister(address)); }
cudaError_t cudaHostGetDevicePointer(void **address, void *host, unsigned flags) { return *address = host, cudaSuccess; }
cudaError_t cudaFree(void *address) { return DRIVER(address ? cuMemFree(DEVICE(address)) : 0); }
cudaError_t cudaFreeAsync(void *address, cudaStream_t stream) { return DRIVER(cuMemFreeAsync(DEVICE(address), stream)); }
cudaError_t cudaFreeHost(void *address) { return DRIVER(cuMemFreeHost(address)); }
cudaError_t cudaMemGetInfo(size_t *available, size_t *total) { return DRIVER(cuMemGetInfo(available, total)); }
cudaError_t cudaMemset(void *to, int value, size_t size) { return DRIVER(cuMemsetD8(DEVICE(to), value, size)); }
cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t s) { return DRIVER(cuMemsetD8Async(DEVICE(to), value, size, s)); }

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, KIND) {
    return DRIVER(kind == cudaMemcpyHostToDevice     ? cuMemcpyHtoD(DEVICE(to), from, size)
                  : kind == cudaMemcpyDeviceToHost   ? cuMemcpyDtoH(to, DEVICE(from), size)
                  : kind == cudaMemcpyDeviceToDevice ? cuMemcpyDtoD(DEVICE(to), DEVICE(from), size)
                                                     : cuMemcpy(DEVICE(to), DEVICE(from), size));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, KIND, cudaStream_t stream) {
    return DRIVER(kind == cudaMemcpyHostToDevice     ? cuMemcpyHtoDAsync(DEVICE(to), from, size, stream)
                  : kind == cudaMemcpyDeviceToHost   ? cuMemcpyDtoHAsync(to, DEVICE(from), size, stream)
                  : kind == cudaMemcpyDeviceToDevice ? cuMemcpyDtoDAsync(DEVICE(to), DEVICE(from), size, stream)
                                                     : cuMemcpyAsync(DEVICE(to), DEVICE(from), size, stream));
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset, KIND) {
    void *to;
    return cudaGetSymbolAddress(&to, symbol) ?: cudaMemcpy((char *)to + offset, from, size, kind);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, KIND) {
    void *from;
    return cudaGetSymbolAddress(&from, symbol) ?: cudaMemcpy(to, (char *)from + offset, size, kind);
}

#define ROWS void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows, KIND
#define SIDE(host_kind) (kind == cudaMemcpyDefault ? CU_MEMORYTYPE_UNIFIED : kind == host_kind ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE)
#define DESCRIBED_ROWS                                                                                                           \
    &(CUDA_MEMCPY2D){.srcMemoryType = SIDE(cudaMemcpyHostToDevice), .srcHost = from, .srcDevice = DEVICE(from), .srcPitch = from_pitch, \
                     .dstMemoryType = SIDE(cudaMemcpyDeviceToHost), .dstHost = to, .dstDevice = DEVICE(to), .dstPitch = to_pitch,       \
                     .WidthInBytes = width, .Height = rows}

cudaError_t cudaMemcpy2D(ROWS) { return DRIVER(cuMemcpy2D(DESCRIBED_ROWS)); }
cudaError_t cudaMemcpy2DAsync(ROWS, cudaStream_t stream) { return DRIVER(cuMemcpy2DAsync(DESCRIBED_ROWS, stream)); }
