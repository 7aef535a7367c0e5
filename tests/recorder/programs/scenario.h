/* `PROGRAM NAME [NUMBER]` runs one SCENARIO against the stub driver. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stub.h"

#define SCENARIO(name) __attribute__((visibility("default"), noinline)) void scenario_##name(long number __attribute__((unused)))
#define CHECK(condition) ((condition) ? (void)0 : (printf("failed at line %d: %s\n", __LINE__, #condition), exit(99)))
#define OK(call) CHECK((call) == CUDA_SUCCESS)
#define BYTES(address) ((unsigned char *)(uintptr_t)(address))

static inline CUdeviceptr allocate(size_t size) {
    CUdeviceptr address;
    OK(cuMemAlloc_v2(&address, size));
    return address;
}

static inline CUresult launch(CUfunction kernel, CUstream stream, CUdeviceptr base, int offset) {
    return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, (void *[]){&base, &offset, &(char){42}}, NULL);
}

static inline void poke(CUdeviceptr base, int offset) { OK(launch(stub_kernel("poke", 0), NULL, base, offset)); }

static inline void *end_spin_soon(void *unused) { return usleep(100000), stub_end_spin(), unused; }

int main(int count, char **words) {
    char name[64];
    snprintf(name, sizeof name, "scenario_%s", words[1]);
    void (*scenario)(long) = dlsym(RTLD_DEFAULT, name);
    CHECK(scenario);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strncmp(words[1], "host_", 5) && cuInit(0)) return 3;
    scenario(count > 2 ? atol(words[2]) : 0);
    return 0;
}
