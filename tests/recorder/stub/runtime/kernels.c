/* The code that nvcc's start-up functions register, and its launches. A fat binary is loaded at its first use. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

typedef struct {
    void *wrapper;
    CUlibrary library;
} Binary;

typedef struct Symbol {
    const void *host;
    const char *name;
    Binary *binary;
    struct Symbol *next;
} Symbol;

typedef struct {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
} Shape;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Symbol *symbols;
static __thread Shape shapes[8]; /* a launch's arguments may launch too */
static __thread int depth;

void **__cudaRegisterFatBinary(void *wrapper) {
    Binary *binary = malloc(sizeof *binary);
    return *binary = (Binary){.wrapper = wrapper}, (void **)binary;
}

void __cudaRegisterFatBinaryEnd(Binary *binary) {}
char __cudaInitModule(Binary *binary) { return 1; }

void __cudaUnregisterFatBinary(Binary *binary) {
    if (binary->library) cuLibraryUnload(binary->library);
}

/* Both are passed more, which is not needed. */
void __cudaRegisterFunction(Binary *binary, const void *host, char *device, const char *name) {
    Symbol *symbol = malloc(sizeof *symbol);
    pthread_mutex_lock(&lock);
    *symbol = (Symbol){host, name, binary, symbols};
    symbols = symbol;
    pthread_mutex_unlock(&lock);
}

void __cudaRegisterVar(Binary *binary, const void *host, char *device, const char *name) { __cudaRegisterFunction(binary, host, device, name); }

static const Symbol *loaded(const void *host) {
    CUlibraryOption preserved = CU_LIBRARY_BINARY_IS_PRESERVED;
    pthread_mutex_lock(&lock);
    const Symbol *symbol = symbols;
    while (symbol && symbol->host != host) symbol = symbol->next;
    if (symbol && !symbol->binary->library)
        DRIVER(cuLibraryLoadData(&symbol->binary->library, symbol->binary->wrapper, NULL, NULL, 0, &preserved, (void *[]){(void *)1}, 1));
    pthread_mutex_unlock(&lock);
    return symbol;
}

CUfunction runtime_kernel(const void *function) {
    const Symbol *symbol = loaded(function);
    CUkernel kernel = (CUkernel)function;
    if (symbol && cuLibraryGetKernel(&kernel, symbol->binary->library, symbol->name)) fprintf(stderr, "no kernel %s\n", symbol->name), abort();
    return (CUfunction)kernel;
}

cudaError_t cudaGetSymbolAddress(void **address, const void *variable) {
    const Symbol *symbol = loaded(variable);
    if (!symbol) return runtime_result(cudaErrorInvalidSymbol);
    return DRIVER(cuLibraryGetGlobal((CUdeviceptr *)address, &(size_t){0}, symbol->binary->library, symbol->name));
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    return shapes[depth++] = (Shape){grid, block, shared, stream}, 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    Shape shape = shapes[--depth];
    return *grid = shape.grid, *block = shape.block, *shared = shape.shared, *stream = shape.stream, cudaSuccess;
}

#define LAUNCH dim3 grid, dim3 block, void **values, size_t shared, cudaStream_t stream
#define SHAPE(grid, block) grid.x, grid.y, grid.z, block.x, block.y, block.z

cudaError_t __cudaGetKernel(CUfunction *kernel, const void *function) { return *kernel = runtime_kernel(function), cudaSuccess; }

/* The real driver refuses these, and a program may count on that. */
static int is_impossible(dim3 grid, dim3 block) {
    unsigned long threads = 1UL * block.x * block.y * block.z;
    return !threads || threads > 1024 || block.z > 64 || !grid.x || !grid.y || !grid.z || grid.y > 65535 || grid.z > 65535;
}

cudaError_t __cudaLaunchKernel(CUfunction kernel, LAUNCH) {
    if (is_impossible(grid, block)) return runtime_result(cudaErrorInvalidValue);
    return DRIVER(cuLaunchKernel(kernel, SHAPE(grid, block), shared, stream, values, NULL));
}

cudaError_t cudaLaunchKernel(const void *function, LAUNCH) {
    return __cudaLaunchKernel(runtime_kernel(function), grid, block, values, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, LAUNCH) {
    return DRIVER(cuLaunchCooperativeKernel(runtime_kernel(function), SHAPE(grid, block), shared, stream, values));
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                   const struct cudaKernelNodeParams *launch) {
    CUDA_KERNEL_NODE_PARAMS converted = {runtime_kernel(launch->func), SHAPE(launch->gridDim, launch->blockDim),
                                         launch->sharedMemBytes, launch->kernelParams, launch->extra, NULL, NULL};
    return DRIVER(cuGraphAddKernelNode(node, graph, after, count, &converted));
}

cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute, int value) { return cudaSuccess; }
