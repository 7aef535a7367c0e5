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

constexpr int kCount = 1000;

__global__ void fill(int* values, int value) { values[threadIdx.x] = value; }
__global__ void accumulate(const int* values, int* total) { atomicAdd(total, values[threadIdx.x]); }

static int run_captured(cudaStream_t stream, int* total) {
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    int *scratch, result;
    CUDA_CHECK(cudaMemsetAsync(total, 0, sizeof(int), stream));
    CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CUDA_CHECK(cudaMallocAsync(&scratch, kCount * sizeof(int), stream));
    fill<<<1, kCount, 0, stream>>>(scratch, 2);
    accumulate<<<1, kCount, 0, stream>>>(scratch, total);
    CUDA_CHECK(cudaFreeAsync(scratch, stream));
    CUDA_CHECK(cudaStreamEndCapture(stream, &graph));
    CUDA_CHECK(cudaGraphInstantiate(&replay, graph));
    for (int turn = 0; turn < 3; ++turn) CUDA_CHECK(cudaGraphLaunch(replay, stream));
    CUDA_CHECK(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaGraphExecDestroy(replay));
    CUDA_CHECK(cudaGraphDestroy(graph));
    return result;
}

static int run_explicit(cudaStream_t stream, int* total) {
    int *values, value = 5, result;
    CUDA_CHECK(cudaMalloc(&values, kCount * sizeof(int)));
    void *fill_arguments[] = {&values, &value}, *sum_arguments[] = {&values, &total};
    cudaMemsetParams clearing{total, 0, 0, sizeof(int), 1, 1};
    cudaKernelNodeParams filling{reinterpret_cast<void*>(fill), 1, kCount, 0, fill_arguments};
    cudaKernelNodeParams summing{reinterpret_cast<void*>(accumulate), 1, kCount, 0, sum_arguments};

    cudaGraph_t graph;
    cudaGraphNode_t first[2], last;
    cudaGraphExec_t replay;
    CUDA_CHECK(cudaGraphCreate(&graph, 0));
    CUDA_CHECK(cudaGraphAddMemsetNode(&first[0], graph, nullptr, 0, &clearing));
    CUDA_CHECK(cudaGraphAddKernelNode(&first[1], graph, nullptr, 0, &filling));
    CUDA_CHECK(cudaGraphAddKernelNode(&last, graph, first, 2, &summing));
    CUDA_CHECK(cudaGraphInstantiate(&replay, graph));
    CUDA_CHECK(cudaGraphLaunch(replay, stream));
    value = 7;
    CUDA_CHECK(cudaGraphExecKernelNodeSetParams(replay, first[1], &filling));
    CUDA_CHECK(cudaGraphLaunch(replay, stream));
    CUDA_CHECK(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
    return result;
}

int main() {
    cudaStream_t stream;
    int* total;
    CUDA_CHECK(cudaStreamCreate(&stream));
    CUDA_CHECK(cudaMalloc(&total, sizeof(int)));
    int captured = run_captured(stream, total), built = run_explicit(stream, total);
    std::printf("captured %d, explicit %d\n", captured, built);
    return captured != 6 * kCount || built != 7 * kCount;
}
