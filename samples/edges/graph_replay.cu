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

__global__ void fade_frame(const float* frame, float* preview, int step) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float level = frame[i * step];
    preview[i] = 0.5f * level;
}

static float* new_frame(int side) {
    float* frame;
    CUDA_CHECK(cudaMalloc(&frame, side * side * sizeof(float)));
    CUDA_CHECK(cudaMemset(frame, 0, side * side * sizeof(float)));
    return frame;
}

int main() {
    float* preview = new_frame(64);
    float* frame = new_frame(4096);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    CUDA_CHECK(cudaStreamCreate(&stream));
    CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    fade_frame<<<64, 64, 0, stream>>>(frame, preview, 4096);
    CUDA_CHECK(cudaStreamEndCapture(stream, &graph));
    CUDA_CHECK(cudaGraphInstantiate(&replay, graph));

    for (int tick = 0; tick < 4; ++tick) {
        if (tick == 2) {
            float* larger = new_frame(5120);
            CUDA_CHECK(cudaFree(frame));
            frame = larger;
        }
        CUDA_CHECK(cudaGraphLaunch(replay, stream));
        CUDA_CHECK(cudaStreamSynchronize(stream));
    }
    std::puts("previews done");
    return 0;
}
