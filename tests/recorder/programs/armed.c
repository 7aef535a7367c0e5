/* What an armed debugger would change, were it not for the recorder. */
#include "scenario.h"

#define STREAM ((CUstream)0x50)

/* The program's own error */

static void *wait_with_signals_blocked(void *result) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    *(CUresult *)result = cuStreamSynchronize(STREAM);
    return NULL;
}

static void *wait_in_a_function_with_no_hook(void *result) { return *(CUresult *)result = cuStreamWaitEvent(STREAM, NULL, 0), NULL; }

static void *wait_through_the_resolver(void *result) {
    __typeof__(&cuStreamWaitEvent) wait;
    OK(cuGetProcAddress_v2("cuStreamWaitEvent", (void **)&wait, 12000, 0, NULL));
    return *(CUresult *)result = wait(STREAM, NULL, 0), NULL;
}

static void *wait_through_dlsym(void *result) {
    __typeof__(&cuStreamWaitEvent) wait = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamWaitEvent");
    return *(CUresult *)result = wait(STREAM, NULL, 0), NULL;
}

static void *sleep_undisturbed(void *result) { return *(CUresult *)result = usleep(400000), NULL; }

SCENARIO(threads) {
    void *(*work[])(void *) = {wait_with_signals_blocked, wait_in_a_function_with_no_hook, wait_through_the_resolver,
                               wait_through_dlsym, sleep_undisturbed};
    enum { THREADS = sizeof work / sizeof *work };
    pthread_t threads[THREADS];
    CUresult results[THREADS];
    OK(launch(stub_kernel("spin", 0), STREAM, 0, 0));
    poke(0, 8);
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work[i], &results[i]));
    usleep(100000);
    stub_end_spin();
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL), printf("%d\n", results[i]);
    CHECK(!setuid(getuid())); /* glibc tells its threads so with the signal that the recorder shares */
}

SCENARIO(later_calls) {
    CUdeviceptr buffer = allocate(4);
    CUcontext context;
    poke(0, 8);
    printf("%d\n", cuCtxSynchronize());
    printf("%d %d\n", cuMemFree_v2(buffer), cuMemAlloc_v2(&buffer, 4));
    printf("%d %d\n", cuCtxGetCurrent(&context), cuDevicePrimaryCtxReset_v2(1));
}

static void leave(int number) { _exit(number); }

SCENARIO(late_crashes) {
    struct sigaction found;
    signal(SIGSEGV, leave);
    poke(0, 8);
    printf("%d\n", cuCtxSynchronize());
    stub_crash_in_own_thread();
    CHECK(signal(SIGSEGV, SIG_DFL) == leave && !sigaction(SIGSEGV, NULL, &found) && found.sa_handler == SIG_DFL);
    stub_crash_in_own_thread();
    signal(SIGSEGV, leave);
    puts("went on");
    fflush(stdout);
    *(volatile char *)strtoul("8", NULL, 10) = 1;
}

SCENARIO(late_crash_and_exit) {
    poke(0, 8);
    printf("%d\n", cuCtxSynchronize());
    stub_crash_in_own_thread();
    puts("still in the buffer");
    exit(3);
}

static void note_status(CUstream stream, CUresult status, void *noted) { __atomic_store_n((int *)noted, stream == STREAM ? status : 1, __ATOMIC_RELEASE); }

SCENARIO(callbacks) {
    int before = -1, behind = -1;
    OK(cuStreamAddCallback(STREAM, note_status, &before, 0));
    poke(0, 8);
    OK(cuStreamAddCallback(STREAM, note_status, &behind, 0));
    cuCtxSynchronize();
    while (__atomic_load_n(&behind, __ATOMIC_ACQUIRE) < 0) usleep(1000);
    printf("%d %d\n", before, __atomic_load_n(&behind, __ATOMIC_ACQUIRE));
}

static void *synchronise(void *unused) { return cuCtxSynchronize(), unused; }

/* Another thread meets the fault, while the one that launched is outside the driver. */
SCENARIO(launcher_comes_late) {
    pthread_t thread;
    poke(0, 8);
    CHECK(!pthread_create(&thread, NULL, synchronise, NULL));
    int typed = getchar();
    cuStreamQuery(STREAM);
    pthread_join(thread, NULL);
    printf("%d\n", typed);
}

/* Latched faults */

SCENARIO(lone_store) {
    CUdeviceptr buffer = allocate(4);
    char host[4];
    OK(launch(stub_kernel("lone", 0), STREAM, 0, 8));
    CUresult result = number == 0   ? cuCtxSynchronize()
                      : number == 1 ? cuStreamSynchronize(STREAM)
                      : number == 2 ? cuStreamQuery(STREAM)
                      : number == 3 ? cuEventRecord(NULL, STREAM) | cuEventSynchronize(NULL)
                      : number == 4 ? cuMemcpyDtoH_v2(host, buffer, 4)
                      : number == 5 ? cuMemFree_v2(buffer)
                      : number == 6 ? cuStreamDestroy_v2(STREAM) | cuEventSynchronize(NULL)
                                    : (exit(0), 0);
    printf("%d\n", result);
}

SCENARIO(count_probes) {
    CUdeviceptr buffer = allocate(4);
    CUmodule module;
    OK(cuModuleLoadData(&module, ".version 8.0\n.target sm_75\n.entry poke() { ret; }"));
    OK(launch(stub_kernel("lone", 0), STREAM, buffer, 0));
    if (number) OK(launch(stub_kernel("poke", 0), STREAM, buffer, 0));
    for (int i = 0; i < 3; i++) OK(cuStreamSynchronize(STREAM) | cuCtxSynchronize());
    printf("%ld\n", stub_state()->probes);
}

static void *launch_ahead(void *unused) {
    CUfunction idle = stub_kernel("idle", 0);
    for (int i = 0; i < 1000; i++) OK(launch(idle, STREAM, 0, 0));
    return unused;
}

/* The other thread's launch is logged, and then held back by the pacing. */
SCENARIO(wait_beside_a_launch) {
    pthread_t thread;
    OK(cuStreamSynchronize(STREAM) | launch(stub_kernel("spin", 0), STREAM, 0, 0));
    CHECK(!pthread_create(&thread, NULL, launch_ahead, NULL));
    usleep(300000);
    CHECK(!pthread_create(&(pthread_t){0}, NULL, end_spin_soon, NULL));
    OK(cuStreamSynchronize(STREAM));
    pthread_join(thread, NULL);
}

/* A host that runs ahead */

static long submitted;

static void *end_spin_once_the_host_waits(void *unused) {
    for (long before = -1, now; (now = __atomic_load_n(&submitted, __ATOMIC_RELAXED)) != before; before = now) usleep(200000);
    return stub_end_spin(), unused;
}

SCENARIO(runs_ahead) {
    static char pageable[32768];
    CUdeviceptr buffer = allocate(sizeof pageable);
    CUfunction idle = stub_kernel("idle", 0);
    pthread_t thread;
    OK(launch(stub_kernel("spin", 0), STREAM, 0, 0));
    CHECK(!pthread_create(&thread, NULL, end_spin_once_the_host_waits, NULL));
    for (int i = 0; i < 3000; i++, __atomic_add_fetch(&submitted, 1, __ATOMIC_RELAXED)) {
        if (number == 0) OK(launch(idle, STREAM, 0, 0));
        if (number == 1 || number == 2) OK(cuMemcpyHtoDAsync_v2(buffer, pageable, number == 1 ? 8 : sizeof pageable, STREAM));
        if (number == 3) OK(cuGraphLaunch(NULL, STREAM));
    }
    pthread_join(thread, NULL);
    printf("%ld\n", stub_state()->filled_queue);
}

SCENARIO(gpu_waits_for_host) {
    CUfunction idle = stub_kernel("idle", 0);
    OK(launch(stub_kernel("spin", 0), STREAM, 0, 0));
    for (int i = 0; i < 1020; i++) OK(launch(idle, STREAM, 0, 0));
    stub_end_spin();
}
