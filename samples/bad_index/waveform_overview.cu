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

__device__ int column_start(int column, int columns, int samples) {
    return column * samples / columns;
}

__global__ void column_peaks(const double* signal, int samples, int columns, int window, double* peaks) {
    int column = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize;
    int lane = threadIdx.x % warpSize;
    int start = 0;
    if (lane == 0) start = column_start(column, columns, samples);
    start = __shfl_sync(0xffffffff, start, 0);

    double peak = 0.0;
    for (int k = lane; k < window; k += warpSize) {
        peak = fmax(peak, fabs(signal[start + k]));
    }
    for (int step = 16; step > 0; step /= 2) peak = fmax(peak, __shfl_down_sync(0xffffffff, peak, step));
    if (lane == 0) peaks[column] = peak;
}

int main() {
    const int samples = 48000 * 600, columns = 120, window = 256;
    double *peaks, *signal;
    CUDA_CHECK(cudaMalloc(&peaks, columns * sizeof(double)));
    CUDA_CHECK(cudaMalloc(&signal, samples * sizeof(double)));
    CUDA_CHECK(cudaMemset(signal, 0, samples * sizeof(double)));

    column_peaks<<<columns / 4, 128>>>(signal, samples, columns, window, peaks);
    double last;
    CUDA_CHECK(cudaMemcpy(&last, peaks + columns - 1, sizeof last, cudaMemcpyDeviceToHost));
    std::printf("last peak %g\n", last);
    return 0;
}
