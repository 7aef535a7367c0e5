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

constexpr int kFrameBytes = 64;

__device__ int header_bytes[4] = {8, 16, 12, 24};

template <typename T>
__device__ T field(const unsigned char* bytes, int offset) {
    return *reinterpret_cast<const T*>(bytes + offset);
}

__global__ void decode_frames(const unsigned char* stream, int frames, double* altitude) {
    int f = blockIdx.x * blockDim.x + threadIdx.x;
    if (f >= frames) return;
    const unsigned char* frame = stream + f * kFrameBytes;
    int version = frame[0] & 3;
    altitude[f] = 0.3048 * field<double>(frame, header_bytes[version]);
}

int main() {
    const int frames = 900;
    std::vector<unsigned char> stream(frames * kFrameBytes);
    for (int f = 0; f < frames; ++f) stream[f * kFrameBytes] = f / 410;

    unsigned char* dev_stream;
    double* altitude;
    CUDA_CHECK(cudaMalloc(&dev_stream, stream.size()));
    CUDA_CHECK(cudaMalloc(&altitude, frames * sizeof(double)));
    CUDA_CHECK(cudaMemcpy(dev_stream, stream.data(), stream.size(), cudaMemcpyHostToDevice));
    decode_frames<<<(frames + 127) / 128, 128>>>(dev_stream, frames, altitude);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::printf("%d frames decoded\n", frames);
    return 0;
}
