#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <cuda_runtime.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

#define DRIVER_CHECK(call)                                                    \
    do {                                                                      \
        CUresult result = (call);                                             \
        if (result != CUDA_SUCCESS) {                                         \
            std::fprintf(stderr, "line %d: CUresult %d\n", __LINE__, result); \
            std::exit(1);                                                     \
        }                                                                     \
    } while (0)

constexpr int kCount = 1000, kBytes = kCount * sizeof(int);
static int failures = 0;

__global__ void number(int* values) { values[threadIdx.x] = threadIdx.x; }

static void exercise(const char* kind, void* memory) {
    std::vector<int> host(kCount);
    cudaPointerAttributes attributes;
    number<<<1, kCount>>>(static_cast<int*>(memory));
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaMemcpy(host.data(), memory, kBytes, cudaMemcpyDefault));
    CUDA_CHECK(cudaPointerGetAttributes(&attributes, memory));
    int wrong = 0;
    for (int i = 0; i < kCount; ++i) wrong += host[i] != i;
    std::printf("%s: memory type %d, %d wrong\n", kind, attributes.type, wrong);
    failures += wrong;
}

static void device_kinds() {
    void* memory;
    size_t pitch;
    cudaPitchedPtr volume;
    CUDA_CHECK(cudaMalloc(&memory, kBytes));
    exercise("plain", memory);
    CUDA_CHECK(cudaFree(memory));
    CUDA_CHECK(cudaMallocPitch(&memory, &pitch, kBytes, 3));
    exercise("pitched", static_cast<char*>(memory) + 2 * pitch);
    CUDA_CHECK(cudaFree(memory));
    CUDA_CHECK(cudaMalloc3D(&volume, make_cudaExtent(kBytes, 2, 2)));
    exercise("volume", static_cast<char*>(volume.ptr) + 3 * volume.pitch);
    CUDA_CHECK(cudaFree(volume.ptr));
    CUDA_CHECK(cudaMallocManaged(&memory, kBytes));
    exercise("managed", memory);
    CUDA_CHECK(cudaFree(memory));
    CUDA_CHECK(cudaMalloc(&memory, 0));
    CUDA_CHECK(cudaFree(memory));
}

static void host_kinds() {
    void *memory, *mapped;
    CUDA_CHECK(cudaMallocHost(&memory, kBytes));
    exercise("pinned", memory);
    CUDA_CHECK(cudaFreeHost(memory));
    memory = std::aligned_alloc(4096, 4096);
    CUDA_CHECK(cudaHostRegister(memory, 4096, cudaHostRegisterMapped));
    CUDA_CHECK(cudaHostGetDevicePointer(&mapped, memory, 0));
    exercise("registered", mapped);
    CUDA_CHECK(cudaHostUnregister(memory));
    std::free(memory);
}

static void pooled_kinds() {
    void* memory;
    CUDA_CHECK(cudaMallocAsync(&memory, kBytes, 0));
    exercise("stream-ordered", memory);
    CUDA_CHECK(cudaFreeAsync(memory, 0));

    cudaMemPool_t pool;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    CUDA_CHECK(cudaMemPoolCreate(&pool, &properties));
    CUDA_CHECK(cudaMallocFromPoolAsync(&memory, kBytes, pool, 0));
    exercise("own pool", memory);
    CUDA_CHECK(cudaFreeAsync(memory, 0));
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaMemPoolDestroy(pool));
}

static void mapped_kind() {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t page;
    CUdeviceptr range;
    DRIVER_CHECK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    DRIVER_CHECK(cuMemAddressReserve(&range, 2 * page, 0, 0, 0));
    for (size_t offset : {size_t{0}, page}) {
        CUmemGenericAllocationHandle physical;
        DRIVER_CHECK(cuMemCreate(&physical, page, &properties, 0));
        DRIVER_CHECK(cuMemMap(range + offset, page, 0, physical, 0));
        DRIVER_CHECK(cuMemRelease(physical));
    }
    DRIVER_CHECK(cuMemSetAccess(range, 2 * page, &access, 1));
    exercise("across two mappings", reinterpret_cast<void*>(range + page - kBytes / 2));
    DRIVER_CHECK(cuMemUnmap(range, 2 * page));
    DRIVER_CHECK(cuMemAddressFree(range, 2 * page));
}

int main() {
    device_kinds();
    host_kinds();
    pooled_kinds();
    mapped_kind();
    return failures != 0;
}
