/* The one device, and errors. */
#include <pthread.h>

#include "runtime.h"

static __thread cudaError_t last_error;

static void start(void) { cuInit(0), cuDevicePrimaryCtxRetain(&(CUcontext){0}, 0); }

void runtime_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

cudaError_t runtime_result(int result) {
    if (result && result != cudaErrorNotReady) last_error = result;
    return result;
}

cudaError_t cudaPeekAtLastError(void) { return last_error; }
cudaError_t cudaGetLastError(void) { return __atomic_exchange_n(&last_error, cudaSuccess, __ATOMIC_RELAXED); }
const char *cudaGetErrorName(cudaError_t error) { return error ? "cudaError" : "cudaSuccess"; }
const char *cudaGetErrorString(cudaError_t error) { return error ? "an error from the stub" : "no error"; }

cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return DRIVER(device ? cudaErrorInvalidDevice : 0); }
cudaError_t cudaDeviceSynchronize(void) { return DRIVER(cuCtxSynchronize()); }
cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) { return DRIVER(limit > 2 ? 0 : cuCtxSetLimit((int)limit, value)); }

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    return DRIVER(cuDeviceGetAttribute(value, (int)attribute, device));
}

static int ask(enum cudaDeviceAttr attribute) {
    int value;
    return cudaDeviceGetAttribute(&value, attribute, 0), value;
}

#define ASK(name) ask(cudaDevAttr##name)

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){
        .name = "Stub H100",
        .major = ASK(ComputeCapabilityMajor),
        .minor = ASK(ComputeCapabilityMinor),
        .multiProcessorCount = ASK(MultiProcessorCount),
        .warpSize = ASK(WarpSize),
        .maxThreadsPerBlock = ASK(MaxThreadsPerBlock),
        .maxThreadsPerMultiProcessor = ASK(MaxThreadsPerMultiProcessor),
        .maxThreadsDim = {ASK(MaxBlockDimX), ASK(MaxBlockDimY), ASK(MaxBlockDimZ)},
        .maxGridSize = {ASK(MaxGridDimX), ASK(MaxGridDimY), ASK(MaxGridDimZ)},
        .sharedMemPerBlock = ASK(MaxSharedMemoryPerBlock),
        .sharedMemPerBlockOptin = ASK(MaxSharedMemoryPerBlockOptin),
        .sharedMemPerMultiprocessor = ASK(MaxSharedMemoryPerMultiprocessor),
        .l2CacheSize = ASK(L2CacheSize),
        .persistingL2CacheMaxSize = ASK(MaxPersistingL2CacheSize),
        .accessPolicyMaxWindowSize = ASK(MaxAccessPolicyWindowSize),
        .canMapHostMemory = 1,
        .concurrentKernels = 1,
        .cooperativeLaunch = 1,
        .managedMemory = 1,
        .unifiedAddressing = 1,
    };
    return DRIVER(cuDeviceTotalMem(&properties->totalGlobalMem, device));
}
