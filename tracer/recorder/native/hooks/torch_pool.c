/* Tensors inside PyTorch's pool. Its allocator reports each one to the profiler, whether or not that is
 * on, but with the size of the piece that it cut. The size that was asked for is seen on the way in. */
#include <string.h>

#include "calls/call.h"
#include "calls/history.h"
#include "ledger/store.h"
#include "python/runtime.h"
#include "stacks/torch_symbols.h"

#define REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define COUNT_DEVICES "_ZN3c104cuda28device_count_ensure_non_zeroEv"
#define CURRENT_ALLOCATOR "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
#define CACHING_ALLOCATOR_TYPE "N3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocatorE"

enum { DEVICE_TYPE_CUDA = 1 };

typedef struct {
    int8_t type, index;
} Device;

typedef struct {
    void *data, *deleter, *context;
    Device device;
} DataPtr;

typedef DataPtr Allocate(void *allocator, size_t size);

/* c10::Allocator's virtual table, in the Itanium C++ ABI. An object points at `destructors`. */
typedef struct {
    ptrdiff_t offset_to_top;
    const struct {
        void *table;
        const char *name;
    } *type;
    void *destructors[2];
    Allocate *allocate;
    void *others[120]; /* about twice as many as there are */
} VirtualTable;

static Allocate *real_allocate;

static HOT DataPtr allocate(void *allocator, size_t size) {
    python_expect_fingerprint();
    this_thread.tensor_bytes = size;
    DataPtr data = real_allocate(allocator, size);
    this_thread.tensor_bytes = 0;
    return data;
}

/* PyTorch's own table is read-only, so the allocator is given a copy that differs in one entry. */
static __attribute__((no_sanitize("address"))) void watch_requests(void) {
    static VirtualTable copy;
    static bool watching;
    if (EXCHANGE(watching, true)) return;
    char ***current = torch_symbol(CURRENT_ALLOCATOR), **allocator = current ? *current : NULL;
    if (!allocator) return;
    const VirtualTable *table = (VirtualTable *)(*allocator - offsetof(VirtualTable, destructors));
    if (!table->type || strcmp(table->type->name, CACHING_ALLOCATOR_TYPE)) return;
    copy = *table;
    real_allocate = copy.allocate;
    copy.allocate = allocate;
    STORE(*allocator, (char *)copy.destructors);
}

/* PyTorch calls this as it starts to use CUDA, before the first tensor. */
EXPORT int8_t count_devices(void) __asm__(COUNT_DEVICES);
int8_t count_devices(void) {
    if (settings()->directory[0]) watch_requests();
    return TORCH_REAL(count_devices, COUNT_DEVICES)();
}

static void log_event(Call *call, EventType type, Event *draft, size_t size) {
    call_take_stacks(call);
    call_describe(call, draft, type, CUDA_SUCCESS);
    store_lock();
    history_add(draft, size);
    store_unlock();
}

static void log_tensor(Call *call, uint64_t address, int64_t change, Device device) {
    if (change < 0) return log_event(call, EVENT_FREE, &(Free){.address = address}.event, sizeof(Free));
    uint64_t size = this_thread.tensor_bytes ? smaller(this_thread.tensor_bytes, (uint64_t)change) : (uint64_t)change;
    Allocation made = {.address = address, .size = size, .kind = KIND_TENSOR, .device = device.index};
    log_event(call, EVENT_ALLOCATION, &made.event, offsetof(Allocation, guard));
    if (settings()->pools_off) store_tally("tensors that PyTorch kept in its pool");
}

EXPORT void report_memory(void *, int64_t, size_t, size_t, Device) __asm__(REPORT_MEMORY);
HOT void report_memory(void *address, int64_t change, size_t allocated, size_t reserved, Device device) {
    Call call;
    Api api = change < 0 ? API_TENSOR_FREE : API_TENSOR_ALLOCATE;
    if (device.type == DEVICE_TYPE_CUDA && call_enter(&call, api, __builtin_frame_address(0))) {
        log_tensor(&call, (uintptr_t)address, change, device);
        call_leave(&call, CUDA_SUCCESS);
    }
    TORCH_REAL(report_memory, REPORT_MEMORY)(address, change, allocated, reserved, device);
}
