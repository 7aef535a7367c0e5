// Faulty, in the way that its argument names. It prints the error that each later call and thread gets.
#include "check.h"
#include <atomic>
#include <cassert>
#include <csignal>
#include <string>
#include <thread>
__global__ void wild(int* p, int zero) { printf("from the GPU\n"); p[0] = p[9000000123ull + zero]; }
__global__ void misaligned(int* p, int zero) { p[0] = *(int*)((char*)p + 1 + zero); }
__global__ void asserts(int* p, int zero) { assert(zero == 1); }
__global__ void traps(int* p, int zero) { if (!zero) __trap(); }
__global__ void shared(int* p, int zero) { extern __shared__ int few[]; p[0] = few[100000 + zero]; }
int main(int, char** words) {
    std::string kind = words[1];
    int* p; CK(cudaMalloc(&p, 4096));
    cudaStream_t stream; CK(cudaStreamCreate(&stream));
    std::atomic<int> called{-1}, seen[3];
    std::vector<std::thread> threads;
    for (auto& error : seen) threads.emplace_back([&] {
        sigset_t all; sigfillset(&all); pthread_sigmask(SIG_BLOCK, &all, nullptr);
        while (!(error = cudaDeviceSynchronize())) std::this_thread::sleep_for(std::chrono::microseconds(50));
    });
    auto kernel = kind == "wild" ? wild : kind == "misaligned" ? misaligned : kind == "assert" ? asserts : kind == "trap" ? traps : shared;
    kernel<<<1, 1, 4, stream>>>(p, 0);
    if (cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t error, void* to) { *(std::atomic<int>*)to = error; }, &called, 0)) called = 0;
    int error = cudaStreamSynchronize(stream), count;
    for (auto& thread : threads) thread.join();
    while (called < 0) std::this_thread::yield();
    printf("wait %d, threads %d %d %d\n", error, (int)seen[0], (int)seen[1], (int)seen[2]);
    printf("count %d, destroy %d\n", cudaGetDeviceCount(&count), cudaStreamDestroy(stream));
    printf("free %d\n", cudaFree(p));
    printf("reset %d\n", cudaDeviceReset());
    return 1;
}
