// A long run that ends in a fault, to show that the ledger, the capture and the session stay bounded.
//
// usage: long_history [LAUNCHES] [GIGABYTES]
// It makes LAUNCHES launches and a tenth as many allocation pairs while holding GIGABYTES of memory.
// The faulting write needs the oldest history: its buffer and its index both date from before the loop.
#include "workload.cuh"

__global__ void tick(int* counters) { ++counters[threadIdx.x]; }

__global__ void publish(const int* counters, const long* slot, int* results) {
    results[*slot + threadIdx.x] = counters[threadIdx.x];
}

int main(int argc, char** argv) {
    const long launches = argument(argc, argv, 1, 100000), gigabytes = argument(argc, argv, 2, 0);
    const long slot = 1L << 36;
    int *counters, *results;
    long* dev_slot;
    CUDA_CHECK(cudaMalloc(&counters, 32 * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&results, 32 * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&dev_slot, sizeof slot));
    CUDA_CHECK(cudaMemset(counters, 0, 32 * sizeof(int)));
    CUDA_CHECK(cudaMemcpy(dev_slot, &slot, sizeof slot, cudaMemcpyHostToDevice));
    for (long g = 0; g < gigabytes; ++g) {
        void* held;
        CUDA_CHECK(cudaMalloc(&held, 1 << 30));
        CUDA_CHECK(cudaMemset(held, 1, 1 << 30));
    }

    for (long i = 0; i < launches; ++i) {
        tick<<<1, 32>>>(counters);
        if (i % 10 != 0) continue;
        void* scratch;
        CUDA_CHECK(cudaMalloc(&scratch, 4000));
        CUDA_CHECK(cudaFree(scratch));
    }
    CUDA_CHECK(cudaDeviceSynchronize());
    std::printf("%ld launches done\n", launches);
    std::fflush(stdout);

    publish<<<1, 32>>>(counters, dev_slot, results);
    CUDA_CHECK(cudaDeviceSynchronize());
}
