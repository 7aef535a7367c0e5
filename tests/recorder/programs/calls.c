#include "scenario.h"

SCENARIO(nothing) {}
SCENARIO(host_nothing) { fprintf(stdout, "CUDA_DEVICE_WAITS_ON_EXCEPTION is %s\n", "a variable"); }

SCENARIO(allocations) {
    static char registered[4096];
    CUdeviceptr plain = allocate(100), pitched, managed, ordered, mapped, symbol, refused;
    size_t pitch;
    void *pinned;
    CUmemGenericAllocationHandle handle;
    OK(cuMemAllocPitch_v2(&pitched, &pitch, 700, 3, 4));
    OK(cuMemAllocManaged(&managed, 300, 1));
    OK(cuMemAllocAsync(&ordered, 400, (CUstream)0x50));
    OK(cuMemHostAlloc(&pinned, 500, 0));
    OK(cuMemHostRegister_v2(registered, sizeof registered, 0));
    OK(cuMemAddressReserve(&mapped, 4 << 20, 0, 0, 0));
    for (int half = 0; half < 2; half++) {
        OK(cuMemCreate(&handle, 2 << 20, NULL, 0));
        OK(cuMemMap(mapped + half * (2 << 20), 2 << 20, 0, handle, 0));
    }
    OK(cuModuleGetGlobal_v2(&symbol, NULL, (CUmodule)0x70, "table"));
    OK(cuModuleGetGlobal_v2(NULL, &pitch, (CUmodule)0x70, "table"));
    CHECK(cuMemAlloc_v2(&refused, 1UL << 50) == CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(cuMemFree_v2(plain + 4) == CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree_v2(plain) | cuMemFree_v2(pitched) | cuMemFree_v2(managed) | cuMemFreeAsync(ordered, (CUstream)0x50));
    OK(cuMemFreeHost(pinned) | cuMemHostUnregister(registered) | cuMemUnmap(mapped, 4 << 20));
    OK(cuModuleUnload((CUmodule)0x70));
}

SCENARIO(transfers) {
    char host[64] = {0};
    CUdeviceptr buffer = allocate(64);
    OK(cuMemcpyHtoD_v2(buffer + 8, host, 40));
    OK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_ARRAY, .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                      .dstDevice = 0x10000, .dstXInBytes = 4, .dstY = 2, .dstPitch = 512,
                                      .WidthInBytes = 100, .Height = 7}));
    OK(cuMemcpy3D_v2(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = host, .srcPitch = 8, .srcHeight = 2,
                                      .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = 0x20000, .dstPitch = 256,
                                      .dstHeight = 4, .dstZ = 1, .WidthInBytes = 8, .Height = 2, .Depth = 2}));
    OK(cuMemsetD2D32_v2(0x30000, 128, 0xdeadbeef, 5, 3));
    OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 1 << 24));
}

SCENARIO(launches) {
    struct {
        CUdeviceptr base;
        int offset;
        char value;
    } packed = {0x1122334455667788, -2, 9};
    void *values[] = {&packed.base, &packed.offset, &packed.value};
    void *extra[] = {(void *)CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, &packed, (void *)CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT,
                     &(size_t){13}, NULL};
    CUfunction reused = stub_kernel("first", 0);
    OK(cuLaunchKernel(reused, 2, 3, 4, 5, 6, 7, 8, (CUstream)0x50, values, NULL)); /* LAUNCH LINE */
    OK(cuLaunchKernel(stub_kernel("by_extra", 1), 2, 3, 4, 5, 6, 7, 8, (CUstream)0x50, NULL, extra));
    OK(cuLaunchKernelEx(&(CUlaunchConfig){2, 3, 4, 5, 6, 7, 8, (CUstream)0x50, NULL, 0}, stub_kernel("ex", 1), values, NULL));
    OK(cuLaunchCooperativeKernel(stub_kernel("cooperative", 0), 2, 3, 4, 5, 6, 7, 8, (CUstream)0x50, values));
    OK(cuModuleUnload((CUmodule)0x70));
    stub_rename(reused, "later");
    OK(cuLaunchKernel(reused, 2, 3, 4, 5, 6, 7, 8, (CUstream)0x50, values, NULL));
    OK(cuStreamQuery(NULL));
    OK(cuCtxSynchronize());
}

SCENARIO(load_image) {
    size_t size;
    void *loaded;
    const char *path = getenv("IMAGE"), *image = stub_read_file(path, &size);
    CUlibraryOption preserved = 1;
    if (number == 0) OK(cuModuleLoadData(&loaded, image));
    if (number == 1) OK(cuModuleLoadDataEx(&loaded, image, 0, NULL, NULL));
    if (number == 2) OK(cuModuleLoadFatBinary(&loaded, image));
    if (number == 3) OK(cuModuleLoad(&loaded, path));
    if (number == 4) OK(cuLibraryLoadData(&loaded, image, NULL, NULL, 0, NULL, NULL, 0));
    if (number == 5) OK(cuLibraryLoadFromFile(&loaded, path, NULL, NULL, 0, NULL, NULL, 0));
    StubWrapper wrapper = {0x466243b1, number == 7 ? 2 : 1, image, (const void *[]){image, NULL}};
    if (number >= 6) OK(cuLibraryLoadData(&loaded, &wrapper, NULL, NULL, 0, &preserved, (void *[]){NULL}, 1));
    OK(launch(stub_kernel("lone", 0), NULL, allocate(4), 0) | cuModuleUnload(loaded));
}

static __attribute__((noinline)) void shared_helper(CUfunction kernel) { OK(launch(kernel, NULL, 0, 0)); }

/* Two callers at the same depth, in an order that defeats any guess. */
SCENARIO(two_callers) {
    CUfunction left = stub_kernel("LEFT", 0), right = stub_kernel("RIGHT", 0);
    for (int i = 0; i < 200; i++) {
        if (rand() % 2) shared_helper(left), getpid(); /* LEFT */
        else shared_helper(right);                      /* RIGHT */
    }
}

/* Replaces the C library's unwinder, which costs as much as ten launches. */
int backtrace(void **addresses, int capacity) { return puts("slow unwinder"), *addresses = NULL, capacity = 0; }

/* Stack arguments, an over-aligned local and an array of unknown size make GCC realign through r10. */
static __attribute__((noinline, noclone)) void launch_realigned(long size, long b, long c, long d, long e, long f, long g) {
    _Alignas(64) char map[128];
    char more[size];
    OK(launch(stub_kernel("realigned", 0), NULL, (uintptr_t)map, (int)((uintptr_t)more + b + c + d + e + f + g)));
}

SCENARIO(realigned) {
    launch_realigned(number + 1, 2, 3, 4, 5, 6, 7); /* REALIGNED LINE */
}

/* The way of the CUDA runtime: dlopen, dlsym for the resolver, and the resolver for itself and the rest. */
SCENARIO(host_lookup) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *f;
    __typeof__(&cuGetProcAddress_v2) resolve = dlsym(driver, "cuGetProcAddress_v2");
    OK(resolve("cuGetProcAddress", (void **)&resolve, 12000, 0, NULL));
#define FIND(symbol, api, version, flags) (OK(resolve(api, &f, version, flags, NULL)), (__typeof__(&symbol))f)
    CUdeviceptr buffer;
    CUcontext context;
    OK(FIND(cuInit, "cuInit", 2000, 0)(0));
    OK(FIND(cuMemAlloc_v2, "cuMemAlloc", 14000, 0)(&buffer, 16));
    OK(FIND(cuMemcpyHtoD_v2, "cuMemcpyHtoD", 3020, 0)(buffer, "abc", 3));
    OK(FIND(cuMemcpyHtoD_v2, "cuMemcpyHtoD", 7000, 2)(buffer, "abc", 3));
    OK(cuCtxGetCurrent(&context));
    OK(FIND(cuCtxSynchronize_v2, "cuCtxSynchronize", 13000, 0)(context));
    CHECK(FIND(cuMemAlloc_v2, "cuMemAlloc", 99000, 0)(NULL, 0) == 12345);
    CHECK(!FIND(cuMemFree_v2, "cuMemFree", 3020, 0));
    OK(((__typeof__(&cuMemFree_v2))dlsym(driver, "cuMemFree_v2"))(buffer));
    CHECK(!dlsym(driver, "cuMemcpyDtoA_v2") && dlerror());
    CHECK(!dlsym(RTLD_DEFAULT, "cuArrayDestroy")); /* the recorder has a gate for it, and the stub lacks it */
    /* What follows this program is the recorder itself; what follows the recorder is the driver. */
    Dl_info next;
    CHECK(dladdr(dlsym(RTLD_NEXT, "cuInit"), &next) && strstr(next.dli_fname, "recorder"));
}

static void fill_window(void) {
    CUfunction filler = stub_kernel("filler", 0);
    for (int i = 0; i < 40000; i++) OK(launch(filler, NULL, 0, i));
}

SCENARIO(graphs) {
    CUstream stream = (CUstream)0x50;
    CUgraph captured, outer;
    CUgraphExec executable;
    CUgraphNode node, child;
    CUdeviceptr base = 0;
    int offset = 1;
    OK(cuStreamBeginCapture_v2(stream, 0));
    OK(launch(stub_kernel("captured", 0), stream, 0, 0));
    OK(launch(stub_kernel("beside", 0), (CUstream)0x60, 0, 0));
    OK(cuStreamEndCapture(stream, &captured));
    CUDA_KERNEL_NODE_PARAMS_v2 kernel = {.kern = stub_kernel("node", 1), .kernelParams = (void *[]){&base, &offset, "x"}};
    OK(cuGraphCreate(&outer, 0));
    OK(cuGraphAddKernelNode_v2(&node, outer, NULL, 0, &kernel));
    offset = 2;
    OK(cuGraphKernelNodeSetParams_v2(node, &kernel));
    OK(cuGraphAddChildGraphNode(&child, outer, NULL, 0, captured));
    OK(cuGraphInstantiateWithFlags(&executable, outer, 0));
    for (offset = 3; offset < 5; offset++) OK(cuGraphExecKernelNodeSetParams_v2(executable, node, &kernel));
    OK(cuGraphDestroy(captured) | cuGraphDestroy(outer));
    for (int i = 0; i < 40; i++) {
        OK(cuStreamBeginCapture_v2(stream, 0));
        OK(launch(stub_kernel("discarded", 0), stream, 0, i));
        OK(cuStreamEndCapture(stream, &captured) | cuGraphDestroy(captured));
    }
    if (number) fill_window();
    OK(cuGraphLaunch(executable, stream));
}

SCENARIO(long_run) {
    CUdeviceptr table = allocate(4096), refused;
    CUfunction reader = stub_kernel("reader", 0);
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    CHECK(cuMemAlloc_v2(&refused, 1UL << 50));
    OK(cuMemcpyHtoD_v2(table, "upload", 6));
    for (int row = 1; row < 20; row++) OK(cuMemcpyHtoD_v2(table + 8 * row, "row", 3));
    OK(launch(stub_kernel("writer", 0), NULL, table + 64, 0));
    for (int i = 0; i < 100; i++) {
        char *name;
        CHECK(asprintf(&name, "once_%d", i) > 0);
        OK(launch(stub_kernel(name, 0), NULL, table, 0));
    }
    for (long i = 0; i < number; i++) {
        OK(launch(reader, NULL, table, (int)i));
        if (i % 10 == 0) OK(cuMemFree_v2(allocate(256)));
    }
    OK(cuCtxSynchronize());
}

/* allocator.cpp's, for the sanitizers, under which Python does not run. */
SCENARIO(train_then_idle) {
    void (*run)(void) = dlsym(dlopen(getenv("ALLOCATOR"), RTLD_NOW), "train_then_idle");
    CHECK(run);
    run();
}

/* Every buffer stays live, and ten different kernels are given each. */
SCENARIO(hoard) {
    CUfunction kernels[10];
    for (int k = 0; k < 10; k++) kernels[k] = stub_kernel(&"0123456789"[k], 0);
    for (long i = 0; i < number; i++) {
        CUdeviceptr buffer = allocate(16);
        for (int k = 0; k < 10; k++) OK(launch(kernels[k], NULL, buffer, 0));
    }
}

static void *churn(void *turns) {
    CUfunction kernel = stub_kernel("poke", 0);
    for (long i = 0; i < (long)turns; i++) {
        CUdeviceptr buffer;
        OK(i % 2 ? cuMemAllocAsync(&buffer, 100 + i % 50, CU_STREAM_PER_THREAD) : cuMemAlloc_v2(&buffer, 100 + i % 50));
        OK(cuMemcpyHtoD_v2(buffer, "abcd", 4));
        for (int j = 0; j < 4; j++) OK(launch(kernel, NULL, buffer, j));
        OK(i % 2 ? cuMemFreeAsync(buffer, CU_STREAM_PER_THREAD) : cuMemFree_v2(buffer));
    }
    return NULL;
}

SCENARIO(threads) {
    pthread_t threads[32];
    for (int i = 0; i < 32; i++) CHECK(!pthread_create(&threads[i], NULL, churn, (void *)number));
    puts("started");
    for (int i = 0; i < 32; i++) pthread_join(threads[i], NULL);
}

SCENARIO(forks) {
    allocate(111);
    for (int uses_driver = 0; uses_driver < 2; uses_driver++) {
        if (!fork()) {
            if (uses_driver) allocate(222);
            _exit(0);
        }
        wait(NULL);
    }
    allocate(333);
}

SCENARIO(forks_while_busy) {
    CUfunction idle = stub_kernel("idle", 0);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(!pthread_create(&threads[i], NULL, churn, (void *)5000));
    for (int i = 0, status; i < 20; i++) {
        if (!fork()) _exit(launch(idle, NULL, 0, 0));
        CHECK(wait(&status) > 0 && status == 0);
    }
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

/* The parent's history is being digested as it forks. */
SCENARIO(forks_in_a_long_run) {
    int status;
    scenario_long_run(number);
    if (!fork()) scenario_long_run(number), _exit(0);
    CHECK(wait(&status) > 0 && status == 0);
}

SCENARIO(execs) {
    allocate(111);
    execl("/proc/self/exe", "again", "transfers", NULL);
}

/* Faults */

SCENARIO(fault_then_copy) {
    char host[4];
    CUdeviceptr buffer = allocate(4);
    CHECK(freopen("/dev/null", "w", stderr) || 1);
    poke(0, 8);
    printf("copy gave %d\n", cuMemcpyDtoH_v2(host, buffer, 4));
    printf("wait gave %d\n", cuCtxSynchronize());
    exit(5);
}

SCENARIO(fault_then_query) {
    poke(0, 8);
    printf("query gave %d\n", cuEventQuery(NULL));
}

SCENARIO(fault_then_end) {
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, 1));
    poke(0, 8);
    if (number == 1) _exit(0);
    if (number == 2) OK(cuDevicePrimaryCtxReset_v2(1));
    if (number == 3) OK(cuCtxDestroy_v2(context));
    if (number == 4) OK(cuDevicePrimaryCtxRelease_v2(1));
}

static void *wait_for_gpu(void *unused) { return cuCtxSynchronize(), unused; }

SCENARIO(fault_while_exiting) {
    pthread_t thread;
    poke(0, 8);
    pthread_create(&thread, NULL, wait_for_gpu, NULL);
    pthread_detach(thread);
    getchar();
    puts("exiting");
    exit(6);
}

SCENARIO(endless_kernel) { OK(launch(stub_kernel("spin", 0), NULL, 0, 0)); }

/* Host crashes */

static int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) + depth; }
static void leave_with_7(int number) { _exit(number ? 7 : 0); }

SCENARIO(host_crash) {
    int *volatile bad = (int *)0x1234;
    if (number == 0) *bad = 1; /* CRASH LINE */
    if (number == 1) abort();
    if (number == 2) printf("%d", recurse(0));
    if (number == 3) ((void (*)(void))bad)();
    if (number == 4) kill(getpid(), SIGBUS);
    puts("survived");
}

SCENARIO(host_handler) {
    struct sigaction before;
    CHECK(!sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave_with_7}, &before) && before.sa_handler == SIG_DFL);
    CHECK(signal(SIGFPE, SIG_IGN) == SIG_DFL);
    if (number) CHECK(!sigaction(SIGSEGV, &before, NULL));
    raise(SIGSEGV);
}
