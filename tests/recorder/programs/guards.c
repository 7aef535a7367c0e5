#include "scenario.h"

enum { MB = 1 << 20, POISON = 0x7b };
#define STREAM ((CUstream)0x50)

static CUdeviceptr allocate_in_order(size_t size) {
    CUdeviceptr address;
    OK(cuMemAllocAsync(&address, size, STREAM));
    return address;
}

static void report_wait(void) { printf("%d\n", cuCtxSynchronize()); }
static void spin(void) { OK(launch(stub_kernel("spin", 0), STREAM, 0, 0)); }

static void make_many(void) {
    for (int i = 0; i < 1500; i++) OK(cuMemFree_v2(allocate(64)));
}

/* Placement */

SCENARIO(sizes) {
    static const size_t sizes[] = {1, 4004, 4000, 4032, 4096, 2 * MB, 2 * MB + 16};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        CUdeviceptr buffer = allocate(sizes[i]);
        for (size_t j = 0; number && j < sizes[i]; j++) CHECK(BYTES(buffer)[j] == POISON);
        memset(BYTES(buffer), 0, sizes[i]);
        OK(cuMemFree_v2(buffer));
    }
}

SCENARIO(store_at) {
    poke(allocate(4000), (int)number);
    report_wait();
}

SCENARIO(pitched_store_at) {
    CUdeviceptr rows;
    size_t pitch;
    OK(cuMemAllocPitch_v2(&rows, &pitch, 700, 3, 4));
    CHECK(pitch == 1024 && rows % 512 == 0);
    poke(rows, (int)number);
    report_wait();
}

SCENARIO(queries) {
    CUdeviceptr buffer = allocate(1001), start;
    CUcontext context = NULL, current;
    size_t size;
    OK(cuMemGetAddressRange_v2(&start, &size, buffer + 1000) | cuCtxGetCurrent(&current));
    CHECK(start == buffer && size == 1001);
    start = size = 0;
    OK(cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, buffer + 5));
    OK(cuPointerGetAttributes(2, (int[]){CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR},
                              (void *[]){&context, &start}, buffer + 5));
    CHECK(start == buffer && size == 1001 && context == current);
    char host[1002] = {0};
    OK(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, buffer));
    OK(cuMemcpyHtoD_v2(buffer, host, 1001) | cuMemcpyDtoH_v2(host, buffer + 1, 1000));
    CHECK(cuMemcpyHtoD_v2(buffer, host, 1002) && cuMemcpyDtoH_v2(host, buffer + 1, 1001) && cuMemsetD8Async(buffer, 0, 1002, NULL));
    CHECK(cuMemFree_v2(buffer + 16) == CUDA_ERROR_INVALID_VALUE && cuMemAlloc_v2(&start, 0) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemAlloc_v2(&start, SIZE_MAX - 5) == CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemFree_v2(buffer));
    CHECK(cuMemFree_v2(buffer) == CUDA_ERROR_INVALID_VALUE);
}

SCENARIO(pool_statistics) {
    CUmemoryPool pool;
    cuuint64_t used, most;
    allocate_in_order(100);
    OK(cuMemFreeAsync(allocate_in_order(200), STREAM) | cuDeviceGetDefaultMemPool(&pool, 1));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &most));
    CHECK(used == 100 && most == 300);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(cuuint64_t){0}));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &most));
    CHECK(most == 100);
}

/* Freeing */

SCENARIO(use_after_free) {
    CUdeviceptr buffer = number == 1 ? allocate_in_order(4000) : allocate(4000);
    poke(buffer, 0);
    OK(number == 1 ? cuMemFreeAsync(buffer, STREAM) : cuMemFree_v2(buffer));
    if (number == 2) make_many();
    for (int i = 0; i < 10; i++) allocate(4000);
    report_wait();
    poke(buffer, 0);
    report_wait();
}

SCENARIO(free_waits) {
    CUdeviceptr other = allocate(16), freed = allocate(16);
    poke(other, 0);
    OK(cuMemFree_v2(freed));
    CHECK(BYTES(other)[0] == 42);
}

SCENARIO(free_behind_busy_stream) {
    CUdeviceptr buffer = allocate_in_order(4000);
    spin();
    poke(buffer, 0);
    OK(cuMemFreeAsync(buffer, STREAM));
    poke(allocate_in_order(4000), 0);
    stub_end_spin();
    report_wait();
    poke(buffer, 0);
    report_wait();
}

SCENARIO(use_behind_busy_stream) {
    pthread_t thread;
    CUdeviceptr buffer = allocate_in_order(4000);
    spin();
    OK(cuMemFreeAsync(buffer, STREAM));
    CHECK(!pthread_create(&thread, NULL, end_spin_soon, NULL));
    poke(buffer + 8, 0);
    report_wait();
    pthread_join(thread, NULL);
}

/* The stream never moves, so a call that waited for it would never return. */
SCENARIO(host_runs_ahead) {
    spin();
    for (int i = 0; i < 200; i++) OK(cuMemFreeAsync(allocate_in_order(4 * MB), STREAM));
    for (int i = 0; i < 2; i++) OK(cuMemFreeAsync(allocate_in_order(140 * MB), STREAM));
    stub_end_spin();
}

SCENARIO(plain_free_of_ordered) {
    CUdeviceptr buffer = allocate_in_order(4000);
    OK(cuStreamSynchronize(STREAM) | cuMemFree_v2(buffer));
    CHECK(stub_state()->waits == 0 && stub_state()->mapped_bytes == 0);
}

SCENARIO(last_of_a_loop) {
    CUdeviceptr buffer = 0;
    for (long i = 0; i < number; i++) OK(cuMemFree_v2(buffer = allocate(4000)));
    printf("%ld\n", stub_state()->unmaps);
    poke(buffer, 0);
    report_wait();
}

SCENARIO(quarantine_many) {
    for (int i = 0; i < 140000; i++) OK(cuMemFree_v2(allocate(100)));
    printf("%ld\n", stub_state()->reserved_ranges);
}

SCENARIO(slack) {
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, 1));
    CUdeviceptr buffer = allocate(4004);
    poke(buffer, number == 3 ? -8 : 4008);
    if (number == 0) OK(cuMemFree_v2(buffer));
    if (number == 1) OK(cuDevicePrimaryCtxReset_v2(1));
    if (number == 4) OK(cuMemFreeAsync(buffer, STREAM));
    for (int i = 0; number == 0 && i < 20000; i++) OK(cuMemFree_v2(allocate(64)));
}

SCENARIO(reset) {
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, 1));
    CUdeviceptr survivor = allocate_in_order(100);
    allocate(100);
    OK(cuMemFree_v2(allocate(5 * MB)));
    OK(cuDevicePrimaryCtxReset_v2(1) | cuDevicePrimaryCtxRetain(&context, 1));
    CHECK(stub_state()->used_bytes == 2 * MB && stub_state()->mapped_bytes == 2 * MB);
    OK(cuMemFree_v2(survivor));
    CHECK(stub_state()->mapped_bytes == 0 && BYTES(allocate(100))[0] == POISON);
}

/* Stepping aside */

SCENARIO(many) {
    for (long i = 0; i < number; i++) allocate(100);
    poke(allocate(4000), 4000);
    report_wait();
}

SCENARIO(nearly_full) {
    for (int round = 0; round < 2; round++) {
        CUdeviceptr buffers[2004];
        for (int i = 0; i < 2004; i++) buffers[i] = allocate(i < 4 ? 62 * MB : 3000);
        for (int i = 0; i < 2004; i++) OK(cuMemFree_v2(buffers[i]));
    }
    size_t available, total;
    CUdeviceptr everything;
    OK(cuMemFree_v2(allocate(100)) | cuMemAllocManaged(&everything, 1, 1) | cuMemFree_v2(everything));
    OK(cuMemFree_v2(allocate(256 * MB - 1)) | cuMemFree_v2(allocate(100)));
    OK(cuMemGetInfo_v2(&available, &total));
    CHECK(available == total);
}

SCENARIO(refused_for_guards) {
    CUdeviceptr large;
    allocate(100);
    CHECK(cuMemAlloc_v2(&large, number * MB) == CUDA_ERROR_OUT_OF_MEMORY);
}

SCENARIO(capture) {
    CUgraph graph;
    CUdeviceptr early = allocate(100), beside;
    OK(cuStreamBeginCapture_v2(STREAM, 0));
    OK(cuMemFreeAsync(allocate_in_order(200), STREAM));
    OK(cuMemAllocAsync(&beside, 300, (CUstream)0x60) | cuMemFreeAsync(beside, (CUstream)0x60));
    OK(cuThreadExchangeStreamCaptureMode(&(int){CU_STREAM_CAPTURE_MODE_RELAXED}));
    allocate(400);
    OK(cuMemFree_v2(early));
    OK(cuStreamEndCapture(STREAM, &graph));
    CHECK(!stub_state()->broken_captures && stub_state()->mapped_bytes == 2 * MB);
    OK(cuMemFree_v2(allocate(500)));
    CHECK(stub_state()->mapped_bytes == 0);
}

SCENARIO(busy_gpu) {
    spin();
    for (int i = 0; i < 6; i++) allocate(100);
    stub_end_spin();
    allocate(200);
}

SCENARIO(pools) {
    CUmemoryPool pool;
    CUdeviceptr buffer;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
    OK(cuMemPoolCreate(&pool, &properties) | cuMemAllocFromPoolAsync(&buffer, 100, pool, STREAM));
    properties.handleTypes = 1;
    OK(cuMemPoolCreate(&pool, &properties) | cuMemAllocFromPoolAsync(&buffer, 200, pool, STREAM));
    OK(cuMemAllocManaged(&buffer, 300, 1));
}

/* `library_allocate` comes from a preloaded library, whose name is what matters. */
SCENARIO(library) { CHECK(((CUresult (*)(size_t))dlsym(RTLD_DEFAULT, "library_allocate"))(1000) == 1); }

/* Other users of a buffer */

SCENARIO(peers) {
    CUcontext owner;
    CUmemoryPool pool;
    OK(cuCtxGetCurrent(&owner) | cuDeviceGetDefaultMemPool(&pool, 1));
    allocate(100);
    OK(cuCtxPushCurrent_v2(stub_other_context()));
    if (number) OK(cuMemPoolSetAccess(pool, &(CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, 0}, 3}, 1));
    else OK(cuCtxEnablePeerAccess(owner, 0));
    CHECK(stub_state()->access_grants == 2);
    allocate(100);
    CHECK(stub_state()->access_grants == 3);
    OK(cuCtxPopCurrent_v2(&owner));
    allocate(100);
    CHECK(stub_state()->access_grants == 5);
}

SCENARIO(texture) { printf("%d\n", cuTexObjectCreate(&(CUtexObject){0}, BYTES(allocate(1000)), NULL, NULL)); }

SCENARIO(copies_between_gpus) {
    CUdeviceptr from = allocate(100), beside = allocate(100);
    OK(cuCtxPushCurrent_v2(stub_other_context()));
    CUdeviceptr to = allocate(100);
    OK(cuMemcpyHtoD_v2(from, "abc", 4) | cuMemcpy(beside, from, 4));
    CHECK(stub_state()->peer_copies == 0);
    OK(cuMemcpy(to, from, 4) | cuMemcpyDtoDAsync_v2(to + 4, from, 4, STREAM));
    OK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = from,
                                      .dstMemoryType = CU_MEMORYTYPE_UNIFIED, .dstDevice = to, .Height = 1}));
    OK(cuMemcpyBatchAsync_v2(&(CUdeviceptr){to + 8}, &from, &(size_t){4}, 1, NULL, NULL, 0, STREAM));
    CHECK(stub_state()->peer_copies == 4 && !memcmp(BYTES(to), "abc\0abc\0abc", 12));
}

/* Prints a live buffer's handle and a freed one's, and stays until its input ends. */
SCENARIO(export) {
    for (int freed = 0; freed < 2; freed++) {
        CUipcMemHandle handle;
        CUdeviceptr buffer = allocate(4000);
        if (cuIpcGetMemHandle(&handle, buffer)) continue;
        for (size_t i = 0; i < sizeof handle; i++) printf("%02hhx", handle.reserved[i]);
        if (freed) OK(cuMemFree_v2(buffer));
        puts("");
    }
    getchar();
}

SCENARIO(import) {
    CUipcMemHandle handle;
    CUdeviceptr buffer;
    for (size_t i = 0; i < sizeof handle; i++) CHECK(sscanf(getenv("HANDLE") + 2 * i, "%2hhx", (unsigned char *)&handle.reserved[i]) == 1);
    if (cuIpcOpenMemHandle_v2(&buffer, handle, 1)) exit(4);
    poke(buffer, 3999);
    OK(cuIpcCloseMemHandle(buffer));
    CHECK(stub_state()->used_bytes == 0);
    OK(cuIpcOpenMemHandle_v2(&buffer, handle, 1));
    poke(buffer, 4000);
    report_wait();
}
