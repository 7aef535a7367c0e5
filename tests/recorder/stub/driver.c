#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "code.h"
#include "stub.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)
#define HOST(address) ((char *)(uintptr_t)(address))

enum { GRANULE = 2 << 20, QUEUE = 64, LAUNCH_QUEUE = 1022, INVALID_HANDLE = 400, NOT_WHILE_CAPTURING = 900 };

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static StubState state;
static struct {
    char *address, value;
    bool is_lone;
} queue[QUEUE];
static size_t queued, limits[3] = {1024, 0, 8 << 20};
static CUresult sticky;
static bool active = true, spinning, latched;
static long in_flight;
static CUstream captured_stream;
static CUgraph captured_graph;
static uintptr_t handles = 0x1000;
static char the_context, other_context, the_pool, urgent_stream;
static __thread int capture_mode, depth;
static __thread CUcontext pushed[8];
static __thread struct {
    char *address, value;
    size_t size;
} fill; /* on the stream with priority, which runs beside the queue */

static void unlock(int *unused) { pthread_mutex_unlock(&lock); }
static bool is_spinning(void) { return __atomic_load_n(&spinning, __ATOMIC_RELAXED); }
static void *new_handle(void) { return (void *)__atomic_add_fetch(&handles, 16, __ATOMIC_RELAXED); }
static size_t total_memory(void) { return getenv("STUB_MEGABYTES") ? (size_t)atoi(getenv("STUB_MEGABYTES")) << 20 : 16UL << 30; }
static bool is_mapped(const char *a) { return a && syscall(SYS_rt_sigprocmask, -1, (uintptr_t)a & ~7UL, 0, 8) && errno != EFAULT; }

static void reset_lock(void) { lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, queued = 0; }
__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(NULL, NULL, reset_lock); }

StubState *stub_state(void) { return &state; }
CUcontext stub_other_context(void) { return &other_context; }
void stub_end_spin(void) { __atomic_store_n(&spinning, false, __ATOMIC_RELAXED); }

static bool is_armed(void) { return getenv("CUDA_DEVICE_WAITS_ON_EXCEPTION") || getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION"); }

/* The core is whichever file STUB_CORE names. */
static void dump_core(void) {
    char *command, *name = strdup(getenv("CUDA_COREDUMP_FILE"));
    static const char START[] = "Starting GPU coredump generation, set the CUDA_COREDUMP_SHOW_PROGRESS variable\n";
    fwrite(START, 1, strlen(START), stderr);
    sticky = 0; /* as the real one can, it forgets the error */
    *strstr(name, "%p") = 0;
    if (asprintf(&command, "cp \"$STUB_CORE\" '%s%d'", name, getpid()) < 0 || system(command)) abort();
}

static void *announce(void *unused) {
    if (getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION")) dump_core();
    else if (is_armed()) fprintf(stderr, "%s: hit a device error, and CUDA_DEVICE_WAITS_ON_EXCEPTION is set\n", "stub");
    return NULL;
}

/* As the real one's debugger support can, once its debugger has been killed. */
static void *crash(void *address) { return *(volatile char *)address = 1, NULL; }

static pthread_t crashed_thread;

static void join_own_thread(void) { pthread_join(crashed_thread, NULL); }

/* Its exit handler is registered late, and so is the first to run. */
void stub_crash_in_own_thread(void) {
    atexit(join_own_thread);
    pthread_create(&crashed_thread, NULL, crash, (void *)8);
    usleep(100000);
}

/* Like the real driver, one that waits keeps its lock for ever. */
static void fault(void) {
    sticky = getenv("STUB_ERROR") ? atoi(getenv("STUB_ERROR")) : getenv("STUB_ASSERTS") ? CUDA_ERROR_ASSERT : CUDA_ERROR_ILLEGAL_ADDRESS;
    if (getenv("STUB_ERROR")) return;
    for (int line = 0; getenv("STUB_ASSERTS") && line < atoi(getenv("STUB_ASSERTS")); line++) {
        fprintf(stderr, "%s:%u", "kernel.cu", 12);
        fprintf(stderr, ": void poke(char *, int, char): block: [3,0,0], thread: [%d,0,0] Assertion `%s` failed.\n", 5 + line,
                getenv("STUB_CONDITION") ?: "i < n");
    }
    pthread_t thread;
    pthread_create(&thread, NULL, announce, NULL);
    pthread_join(thread, NULL);
    while (getenv("CUDA_DEVICE_WAITS_ON_EXCEPTION") && !getenv("STUB_DOES_NOT_WAIT")) pause();
}

static CUresult drain(void) {
    while (is_spinning()) usleep(1000);
    LOCKED;
    for (size_t i = 0; i < queued && !sticky; i++) {
        if (latched) fault();
        else if (!queue[i].address && !queue[i].value) continue;
        else if (is_mapped(queue[i].address)) *queue[i].address = queue[i].value;
        else if (queue[i].is_lone && is_armed()) latched = true;
        else fault();
    }
    queued = in_flight = 0;
    return sticky;
}

/* Work waits in the launch queue while "spin" runs. */
static void take_entries(long count) {
    LOCKED;
    in_flight = is_spinning() ? in_flight + count : 0;
    state.filled_queue |= in_flight > LAUNCH_QUEUE;
}

/* What the driver forbids while a stream is being captured. */
static bool breaks_capture(bool even_when_relaxed) {
    LOCKED;
    bool breaks = captured_stream && (even_when_relaxed || capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED);
    state.broken_captures += breaks;
    return breaks;
}

static CUresult wait_for_all(void) {
    __atomic_add_fetch(&state.waits, 1, __ATOMIC_RELAXED);
    return breaks_capture(true) ? NOT_WHILE_CAPTURING : drain();
}

CUresult cuInit(unsigned flags) { return getenv("STUB_NO_DEVICE") ? 100 : 0; }
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = depth ? pushed[depth - 1] : &the_context, 0; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = !depth || pushed[depth - 1] == &the_context, 0; }
CUresult cuCtxPushCurrent_v2(CUcontext context) { return pushed[depth++] = context, 0; }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { return *context = pushed[--depth], 0; }
CUresult cuCtxSetLimit(CUlimit limit, size_t value) { return limits[limit] = value, 0; }
CUresult cuCtxGetLimit(size_t *value, CUlimit limit) { return *value = limits[limit], 0; }
CUresult cuCtxSynchronize(void) { return wait_for_all(); }
CUresult cuCtxSynchronize_v2(CUcontext context) { return context == &the_context ? wait_for_all() : INVALID_HANDLE; }
CUresult cuCtxDestroy_v2(CUcontext context) { return queued = 0; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return active = true, *context = &the_context, 0; }
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return 0; }
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return active = false, queued = 0; }
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is) { return *is = active, 0; }
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) { return *stream = &urgent_stream, 0; }
CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return *stream = new_handle(), 0; }
CUresult cuStreamDestroy_v2(CUstream stream) { return 0; }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { return drain(); }
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) { return cuCtxGetCurrent(context); }
CUresult cuStreamSynchronize(CUstream stream) { return breaks_capture(false) ? NOT_WHILE_CAPTURING : drain(); }
CUresult cuEventCreate(CUevent *event, unsigned flags) { return *event = new_handle(), 0; }
CUresult cuEventDestroy_v2(CUevent event) { return 0; }
CUresult cuEventRecord(CUevent event, CUstream stream) { return 0; }
CUresult cuEventSynchronize(CUevent event) { return drain(); }
CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void *data, unsigned flags) {
    return queued ? 0 : (function(stream, 0, data), 0);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) { return drain() ? sticky : (function(data), 0); }
CUresult cuEventQuery(CUevent event) { return is_spinning() ? CUDA_ERROR_NOT_READY : drain(); }
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) { return 0; }

CUresult cuStreamQuery(CUstream stream) {
    if (stream != &urgent_stream) return drain();
    if (breaks_capture(false)) return NOT_WHILE_CAPTURING;
    if (is_spinning() && getenv("STUB_SPIN_FILLS_GPU")) return CUDA_ERROR_NOT_READY;
    if (fill.size) memset(fill.address, fill.value, fill.size);
    return fill.size = 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    static const int H100[][2] = {
        {1, 1024},   {2, 1024},    {3, 1024},    {4, 64},       /* threads in a block, and along each axis */
        {5, INT32_MAX}, {6, 65535}, {7, 65535},                 /* blocks along each axis */
        {8, 49152},  {97, 232448}, {81, 233472}, {111, 1024},   /* shared bytes: usual, most, per SM, reserved */
        {9, 65536},  {38, 50 << 20},                            /* constant and L2 bytes */
        {108, 30 << 20}, {109, 128 << 20},                      /* L2 bytes that may persist, and their window */
        {10, 32},    {16, 132},    {39, 2048},   {106, 32},     /* lanes, SMs, and threads and blocks per SM */
        {12, 65536}, {82, 65536},                               /* registers per block and per SM */
        {13, 1980000}, {36, 2619000}, {37, 5120},               /* kHz of SMs and of memory, and the bus's bits */
        {14, 512},   {51, 32},                                  /* alignment of textures and of their rows */
        {17, 0},     {18, 0},      {20, 0},                     /* no watchdog, not integrated, not exclusive */
    };
    *value = !getenv("STUB_NO_VIRTUAL_MEMORY");
    for (size_t i = 0; i < sizeof H100 / sizeof *H100; i++)
        if (H100[i][0] == attribute) *value = H100[i][1];
    int architecture = getenv("STUB_ARCHITECTURE") ? atoi(getenv("STUB_ARCHITECTURE")) : 90;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = architecture / 10;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = architecture % 10;
    return device > 1;
}

/* Memory */

static CUresult claim(size_t size) {
    LOCKED;
    if (size > total_memory() - state.used_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    state.used_bytes += size;
    return sticky;
}

static CUresult allocate(CUdeviceptr *address, size_t size) {
    CUresult result = size ? claim(size) : CUDA_ERROR_INVALID_VALUE;
    size_t *block;
    if (result || posix_memalign((void **)&block, 512, size + 512)) return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
    *block = size;
    *address = (uintptr_t)block + 512;
    return 0;
}

static CUresult give_back(CUdeviceptr address) {
    LOCKED;
    if (!address) return 0;
    if (address % 512 || !is_mapped(HOST(address - 512)) || !is_mapped(HOST(address))) return CUDA_ERROR_INVALID_VALUE;
    state.used_bytes -= *(size_t *)HOST(address - 512);
    free(HOST(address - 512));
    return 0;
}

CUresult cuDeviceTotalMem_v2(size_t *total, CUdevice device) { return *total = total_memory(), 0; }
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) { return breaks_capture(false) ? NOT_WHILE_CAPTURING : allocate(address, size); }
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) { return allocate(address, size); }
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) { return allocate(address, size); }
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream s) { return allocate(address, size); }
CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags) { return allocate((CUdeviceptr *)address, size); }
CUresult cuMemFree_v2(CUdeviceptr address) { return drain() ? sticky : give_back(address); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { return is_spinning() ? give_back(address) : cuMemFree_v2(address); }
CUresult cuMemFreeHost(void *address) { return give_back((uintptr_t)address); }
CUresult cuMemHostRegister_v2(void *address, size_t size, unsigned flags) { return 0; }
CUresult cuMemHostUnregister(void *address) { return 0; }
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) { return *pool = device == 1 ? &the_pool : NULL, device > 1; }
CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) { return *pool = &the_pool, 0; }
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) { return *pool = new_handle(), 0; }
CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) { return INVALID_HANDLE; }
CUresult cuIpcCloseMemHandle(CUdeviceptr address) { return INVALID_HANDLE; }
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, int attribute, void *value) { return *(cuuint64_t *)value = 0; }
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, int attribute, void *value) { return 0; }
CUresult cuMemPoolDestroy(CUmemoryPool pool) { return 0; }
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count) { return 0; }
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr at) { return *base = at & -GRANULE, *size = GRANULE, 0; }
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) { return 0; }
CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr at) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address) { return 0; }

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
    LOCKED;
    return *total = total_memory(), *available = *total - state.used_bytes, 0;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t rows, unsigned element) {
    return allocate(address, (*pitch = (width + 511) / 512 * 512) * rows);
}

/* Virtual memory. A handle is its size. */

CUresult cuMemGetAllocationGranularity(size_t *size, const CUmemAllocationProp *properties, int option) { return *size = GRANULE, 0; }

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
    LOCKED;
    return state.reserved_ranges--, munmap(HOST(address), size) != 0;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    LOCKED;
    return state.used_bytes -= handle, 0;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *p, unsigned long long flags) {
    return size % GRANULE ? CUDA_ERROR_INVALID_VALUE : claim(*handle = size);
}

/* The descriptor carries the handle, but not the memory's contents. */
CUresult cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle, int type, unsigned long long flags) {
    if (getenv("STUB_NO_EXPORT")) return CUDA_ERROR_INVALID_VALUE;
    return write(*(int *)descriptor = memfd_create("stub", 0), &handle, sizeof handle) != sizeof handle;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor, int type) {
    return pread((int)(intptr_t)descriptor, handle, sizeof *handle, 0) != sizeof *handle || claim(*handle);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint, unsigned long long flags) {
#ifdef __SANITIZE_THREAD__
    if (size > 4UL << 30 || __atomic_load_n(&state.reserved_ranges, __ATOMIC_RELAXED) > 40)
        return CUDA_ERROR_OUT_OF_MEMORY; /* it leaves the program little address space */
#endif
    char *wider = mmap(NULL, size + GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (wider == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    size_t before = -(uintptr_t)wider % GRANULE;
    if (before) munmap(wider, before);
    munmap(wider + before + size, GRANULE - before);
    LOCKED;
    return state.reserved_ranges++, *address = (uintptr_t)wider + before, 0;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags) {
    LOCKED;
    if (address % GRANULE || size % GRANULE || size != handle) return CUDA_ERROR_INVALID_VALUE;
    return state.mapped_bytes += size, 0;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count) {
    LOCKED;
    return state.access_grants += count, mprotect(HOST(address), size, PROT_READ | PROT_WRITE) != 0;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
    LOCKED;
    state.mapped_bytes -= size;
    state.unmaps++;
    return mmap(HOST(address), size, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED;
}

CUresult cuTexObjectCreate(CUtexObject *texture, const void *address, const void *sampling, const void *view) {
    return (uintptr_t)address % 512 ? CUDA_ERROR_INVALID_VALUE : 0;
}

/* Copies and memsets */

static CUresult copy(void *to, const void *from, size_t size) { return drain() ? sticky : (memcpy(to, from, size), 0); }

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) { return copy(HOST(to), from, size); }
CUresult cuMemcpyHtoD_v2_ptds(CUdeviceptr to, const void *from, size_t size) { return copy(HOST(to), from, size); }
CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) { return copy(to, HOST(from), size); }
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream s) { return copy(HOST(to), HOST(from), size); }
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream s) { return take_entries(size > 4096 ? size / 4096 : 1), 0; }
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) { return copy(HOST(to), HOST(from), size); }
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream s) { return copy(HOST(to), HOST(from), size); }
CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) { return copy(HOST(to), HOST(from), size); }
CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) { return cuMemsetD8Async(to, value, count, NULL); }
CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *rows, CUstream stream) { return 0; }
CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *rows) { return 0; }
CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *slices) { return 0; }
CUresult cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t count, size_t rows) { return 0; }

/* Counted when they name device 0's context as the receiver's, and device 1's as the sender's. */
static CUresult by_peers(CUcontext to, CUcontext from) { return state.peer_copies += to == &other_context && from == &the_context, 0; }

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext receiver, CUdeviceptr from, CUcontext sender, size_t size) {
    return by_peers(receiver, sender) | copy(HOST(to), HOST(from), size);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext receiver, CUdeviceptr from, CUcontext sender, size_t size, CUstream stream) {
    return cuMemcpyPeer(to, receiver, from, sender, size);
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, void *attributes,
                               size_t *indices, size_t attribute_count, CUstream stream) {
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *slices) { return by_peers(slices->reserved1, slices->reserved0); }

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    return stream == &urgent_stream ? (memcpy(to, HOST(from), size), 0) : copy(to, HOST(from), size);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    if (stream != &urgent_stream && is_spinning()) return memset(HOST(to), value, count), 0;
    if (stream != &urgent_stream) return drain() ? sticky : (memset(HOST(to), value, count), 0);
    LOCKED;
    return fill.address = HOST(to), fill.value = value, fill.size = count, sticky;
}

/* Kernels and graphs */

static CUresult launch(const Kernel *kernel, CUstream stream, void **values) {
    const char *role = kernel->is_compiled ? "" : kernel->name;
    bool is_probe = !strcmp(role, "tracer_probe"), is_lone = !strcmp(role, "lone");
    bool stores = is_lone || !strcmp(role, "poke");
    if (is_spinning()) take_entries(1);
    if (!is_probe && !stores && strcmp(role, "spin")) return 0;
    LOCKED;
    if (sticky || (stream && stream == captured_stream)) return sticky;
    if (!is_probe && !stores) return __atomic_store_n(&spinning, true, __ATOMIC_RELAXED), 0;
    if (queued == QUEUE && drain()) return sticky;
    state.probes += is_probe;
    queue[queued].address = stores ? *(char **)values[0] + *(int *)values[1] : NULL;
    queue[queued].is_lone = is_lone;
    queue[queued++].value = stores ? *(char *)values[2] : 0;
    return 0;
}

#define SHAPE unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared
CUresult cuLaunchKernel(CUfunction f, SHAPE, CUstream stream, void **values, void **extra) { return launch(f, stream, values); }
CUresult cuLaunchKernel_ptsz(CUfunction f, SHAPE, CUstream stream, void **values, void **extra) { return launch(f, stream, values); }
CUresult cuLaunchCooperativeKernel(CUfunction f, SHAPE, CUstream stream, void **values) { return launch(f, stream, values); }
CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction f, void **values, void **extra) { return launch(f, c->hStream, values); }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    int before = capture_mode;
    return capture_mode = *mode, *mode = before, 0;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, int *status, cuuint64_t *id, CUgraph *graph, const CUgraphNode **after, size_t *n) {
    if (graph) *graph = captured_graph;
    if (after) state.captured_node = new_handle(), *after = &state.captured_node, *n = 1;
    return *status = stream && stream == captured_stream, 0;
}

#define NODE CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count
CUresult cuStreamBeginCapture_v2(CUstream stream, int mode) { return captured_stream = stream, captured_graph = new_handle(), 0; }
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, int mode, CUgraph graph, void *callback, void *data) {
    return captured_stream = stream, captured_graph = graph, 0;
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { return captured_stream = NULL, *graph = captured_graph, 0; }
CUresult cuGraphCreate(CUgraph *graph, unsigned flags) { return *graph = new_handle(), 0; }
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) { return *count = 0; }
/* One node that two others follow. */
CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count) {
    for (size_t i = 0; from && i < 2; i++) from[i] = (CUgraphNode)8, to[i] = (CUgraphNode)(16 + 8 * i);
    return *count = 2, getenv("STUB_GRAPH_EDGES") ? 0 : CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr at, cuuint32_t value, unsigned flags) { return 0; }
CUresult cuGraphAddKernelNode_v2(NODE, const CUDA_KERNEL_NODE_PARAMS_v2 *kernel) { return *node = new_handle(), 0; }
CUresult cuGraphAddMemsetNode(NODE, const CUDA_MEMSET_NODE_PARAMS *rows, CUcontext context) { return *node = new_handle(), 0; }
CUresult cuGraphAddChildGraphNode(NODE, CUgraph child) { return *node = new_handle(), 0; }
CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *kernel) { return 0; }
CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec graph, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *kernel) { return 0; }
CUresult cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph graph, unsigned long long flags) { return *made = new_handle(), 0; }
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) { return take_entries(3), 0; }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return 0; }
CUresult cuGraphDestroy(CUgraph graph) { return 0; }

/* The resolver. cuMemAlloc has a form from a future release, which takes other parameters. */

static CUresult future_allocate(void) { return 12345; }

CUresult cuGetProcAddress_v2(const char *api, void **function, int version, cuuint64_t flags, int *status) {
    static const struct {
        const char *api;
        int since;
        cuuint64_t flags;
        void *function;
    } forms[] = {
        {"cuGetProcAddress", 12000, 0, cuGetProcAddress_v2}, {"cuInit", 2000, 0, cuInit},
        {"cuMemAlloc", 99000, 0, future_allocate},           {"cuMemAlloc", 3020, 0, cuMemAlloc_v2},
        {"cuCtxSynchronize", 13000, 0, cuCtxSynchronize_v2}, {"cuCtxSynchronize", 2000, 0, cuCtxSynchronize},
        {"cuMemcpyHtoD", 7000, 2, cuMemcpyHtoD_v2_ptds},     {"cuMemcpyHtoD", 3020, 0, cuMemcpyHtoD_v2},
        {"cuLaunchKernel", 7000, 2, cuLaunchKernel_ptsz},    {"cuLaunchKernel", 4000, 0, cuLaunchKernel},
        {"cuStreamWaitEvent", 3020, 0, cuStreamWaitEvent},
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (!strcmp(forms[i].api, api) && forms[i].since <= version && (forms[i].flags & flags) == forms[i].flags)
            return *function = forms[i].function, 0;
    return *function = NULL, 0;
}
