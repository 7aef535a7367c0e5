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

extern "C" void *stub_kernel(const char *, int);
extern "C" int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                              void **);

static void launch(void *kernel, void *tensor, int turn) {
    void *values[] = {&tensor, &turn, &turn};
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, values, nullptr);
}

extern "C" void train_then_idle() {
    c10::cuda::device_count_ensure_non_zero();
    void *weights = allocator->allocate(100).data, *update = stub_kernel("update", 0), *idle = stub_kernel("idle", 0);
    launch(stub_kernel("initialise", 0), weights, 0);
    for (int turn = 0; turn < 20000; turn++) {
        void *scratch = allocator->allocate(200).data;
        launch(update, weights, turn);
        allocator->release(scratch);
        c10::cuda::CUDACachingAllocator::Native::instance.next -= 512;
    }
    for (int turn = 0; turn < 60000; turn++) launch(idle, nullptr, turn);
}

extern "C" void *new_tensor(size_t size) {
    c10::cuda::device_count_ensure_non_zero();
    return allocator->allocate(size).data;
}
