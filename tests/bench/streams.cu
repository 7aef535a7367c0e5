// Two streams that hand work to each other through events: the cost of recording order, with no work to hide it.
#include "workload.cuh"

__global__ void add(int* values, int amount) { values[threadIdx.x] += amount; }

int main(int argc, char** argv) {
    int *values, *staged, turn = 0;
    cudaStream_t streams[2];
    cudaEvent_t done[2];
    CUDA_CHECK(cudaMalloc(&values, 32 * sizeof(int)));
    CUDA_CHECK(cudaMallocHost(&staged, 32 * sizeof(int)));
    for (int i = 0; i < 32; ++i) staged[i] = i;
    for (int i = 0; i < 2; ++i) {
        CUDA_CHECK(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
        CUDA_CHECK(cudaEventCreateWithFlags(&done[i], cudaEventDisableTiming));
    }
    time_loop(argument(argc, argv, 1, 10000), [&] {
        cudaMemcpyAsync(values, staged, 32 * sizeof(int), cudaMemcpyHostToDevice, streams[0]);
        cudaEventRecord(done[0], streams[0]);
        cudaStreamWaitEvent(streams[1], done[0]);
        add<<<1, 32, 0, streams[1]>>>(values, ++turn);
        cudaEventRecord(done[1], streams[1]);
        cudaStreamWaitEvent(streams[0], done[1]);
    });
}
