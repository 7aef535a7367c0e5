/* What a user's program may do under `tracer run`, with the stub driver for a GPU. */
#include <sys/resource.h>

#include "scenario.h"

#define LAUNCH(name, base) \
    cuLaunchKernel(stub_kernel(name, 0), 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&(long){base}, &(int){0}, "x"}, NULL)

static void work(void) {
    poke(allocate(64), 0);
    OK(cuCtxSynchronize());
}

static void announce(void) { printf("%d\n", getpid()); }

SCENARIO(clean) {
    work();
    puts("result");
    fputs("warning\n", stderr);
    exit(number);
}

SCENARIO(fault) {
    announce();
    LAUNCH("poke", 16); /* the bad launch */
    if (cuCtxSynchronize()) exit(1);
}

SCENARIO(fault_after_a_line) {
    work();
    announce();
    getchar();
    scenario_fault(0);
}

SCENARIO(handled_fault) {
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    fputs("kept", fopen("results", "w"));
    OK(launch(stub_kernel("lone", 0), NULL, 16, 0));
    printf("error %d\n", cuCtxSynchronize());
    exit(number);
}

SCENARIO(serves_after_fault) {
    poke(16, 0);
    printf("error %d\n", cuCtxSynchronize());
    getchar();
    puts("shut down");
}

SCENARIO(loads_after_fault) {
    poke(16, 0);
    if (cuCtxSynchronize() && dlopen("libresolv.so.2", RTLD_NOW)) puts("loaded");
}

SCENARIO(work_then_fault) {
    work();
    scenario_fault(0);
}

SCENARIO(two_kernels) {
    CUfunction idle = stub_kernel("idle", 0);
    LAUNCH("poke", 16); /* the first of two */
    for (int i = 0; i < 300; i++) cuLaunchKernel(idle, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL); /* the second of two */
    cuCtxSynchronize();
}

SCENARIO(latched) {
    CUmodule module;
    OK(cuModuleLoadData(&module, ".version 8.0\n.target sm_75\n.entry poke() { ret; }"));
    CUdeviceptr buffer = allocate(64);
    LAUNCH("poke", buffer);
    LAUNCH("lone", 16); /* the latched launch */
    LAUNCH("poke", buffer);
    cuCtxSynchronize();
}

SCENARIO(overrun) {
    poke(allocate(64), 64);
    printf("%d\n", cuCtxSynchronize());
}

SCENARIO(hang) {
    LAUNCH("spin", 0); /* the endless launch */
    announce();
    cuCtxSynchronize();
}

SCENARIO(many_buffers) {
    for (long i = 0; i < number; i++) allocate(16);
    puts("result");
}

static volatile sig_atomic_t caught;
static void count(int number) { caught += number > 0; }

SCENARIO(count_signals) {
    signal(number, count);
    work();
    announce();
    while (!caught) usleep(1000);
    usleep(300000); /* a second copy would come meanwhile */
    printf("caught %d\n", caught);
}

SCENARIO(segfault) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    *(volatile int *)number = 1; /* the bad store */
}

SCENARIO(host_segfault) { scenario_segfault(number); }
