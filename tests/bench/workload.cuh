// What the workloads share. Each takes an iteration count, and prints the seconds that its loop took.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

inline long argument(int argc, char** argv, int position, long fallback) {
    return argc > position ? std::atol(argv[position]) : fallback;
}

// A tenth as many untimed turns go first, so that lazy loading and cold caches are not counted.
template <typename Step>
void time_loop(long iterations, Step step) {
    for (long i = 0; i <= iterations / 10; ++i) step();
    CUDA_CHECK(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < iterations; ++i) step();
    CUDA_CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    CUDA_CHECK(cudaGetLastError());
    std::printf("seconds %.6f\n", elapsed.count());
}
