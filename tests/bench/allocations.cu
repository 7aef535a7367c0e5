// Small cudaMalloc and cudaFree pairs.
//
// usage: allocations [PAIRS] [RESIDENT]
// The driver carves small buffers from 2 MB blocks. With no other buffer live, each pair maps and unmaps
// a block; with RESIDENT buffers keeping the block mapped, a native pair is far cheaper.
#include "workload.cuh"

int main(int argc, char** argv) {
    void* buffer;
    for (long i = 0; i < argument(argc, argv, 2, 0); ++i) CUDA_CHECK(cudaMalloc(&buffer, 1024));
    size_t turn = 0;
    time_loop(argument(argc, argv, 1, 500), [&] {
        CUDA_CHECK(cudaMalloc(&buffer, 1000 * (1 + ++turn % 16)));
        CUDA_CHECK(cudaFree(buffer));
    });
}
