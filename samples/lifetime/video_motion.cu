#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

__global__ void decode_frame(unsigned char* frame, int pixels, int number) {
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p < pixels) frame[p] = static_cast<unsigned char>(p / 7 + 3 * number);
}

__global__ void frame_difference(const unsigned char* now, const unsigned char* before, int pixels, unsigned* moved) {
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= pixels) return;
    int old_value = before[p];
    if (abs(now[p] - old_value) > 12) atomicAdd(moved, 1u);
}

struct MotionDetector {
    cudaStream_t stream;
    int pixels;
    unsigned* moved;
    unsigned char* previous = nullptr;

    void feed(unsigned char* frame) {
        if (previous) frame_difference<<<(pixels + 255) / 256, 256, 0, stream>>>(frame, previous, pixels, moved);
        previous = frame;
    }
};

int main() {
    const int pixels = 640 * 360, frames = 4;
    cudaStream_t stream;
    unsigned* moved;
    CUDA_CHECK(cudaStreamCreate(&stream));
    CUDA_CHECK(cudaMalloc(&moved, sizeof(unsigned)));
    CUDA_CHECK(cudaMemsetAsync(moved, 0, sizeof(unsigned), stream));

    std::vector<unsigned char*> clip(frames);
    for (int f = 0; f < frames; ++f) {
        CUDA_CHECK(cudaMallocAsync(&clip[f], pixels, stream));
        decode_frame<<<(pixels + 255) / 256, 256, 0, stream>>>(clip[f], pixels, f);
    }

    MotionDetector detector{stream, pixels, moved};
    for (unsigned char* frame : clip) {
        detector.feed(frame);
        CUDA_CHECK(cudaFreeAsync(frame, stream));
    }

    unsigned total;
    CUDA_CHECK(cudaMemcpyAsync(&total, moved, sizeof(total), cudaMemcpyDeviceToHost, stream));
    CUDA_CHECK(cudaStreamSynchronize(stream));
    std::printf("%u pixels moved\n", total);
    return 0;
}
