#include "stub.h"

int library_allocate(size_t size) { return cuMemAlloc_v2(&(CUdeviceptr){0}, size) == CUDA_SUCCESS; }
