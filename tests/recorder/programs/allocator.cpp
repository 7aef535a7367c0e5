// The parts of PyTorch's c10 that the recorder watches, with their names and calling conventions.
#include <cstddef>
#include <cstdint>

extern "C" int cuMemAlloc_v2(unsigned long long *, size_t);

namespace c10 {
struct Device {
    int8_t type, index;
};

struct DataPtr {
    void *data, *deleter, *context;
    Device device;
};

struct Allocator {
    virtual ~Allocator() = default;
    virtual DataPtr allocate(size_t size) = 0;
    virtual void release(void *data) = 0;
};

int reports;
void reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, Device) { reports++; }

namespace cuda {
int8_t device_count_ensure_non_zero() { return 2; }

namespace CUDACachingAllocator {
namespace Native {
struct NativeCachingAllocator : Allocator {
    unsigned long long next = 0;

    DataPtr allocate(size_t) override {
        if (!next) cuMemAlloc_v2(&next, 2 << 20);
        void *piece = reinterpret_cast<void *>((next += 512) - 512);
        reportMemoryUsageToProfiler(piece, 512, 0, 0, {1, 1});
        return {piece, nullptr, nullptr, {1, 1}};
    }

    void release(void *data) override { reportMemoryUsageToProfiler(data, -512, 0, 0, {1, 1}); }
} instance;
}  // namespace Native

Allocator *allocator = &Native::instance;
}  // namespace CUDACachingAllocator
}  // namespace cuda
}  // namespace c10

using c10::cuda::CUDACachingAllocator::allocator;

extern "C" int make_tensors() {
    if (c10::cuda::device_count_ensure_non_zero() != 2) return -1;
    void *first = allocator->allocate(100).data;
    allocator->allocate(200);
    allocator->release(first);
    c10::reportMemoryUsageToProfiler(&first, 64, 0, 0, {0, -1});  // on the CPU
    return c10::reports;
}
