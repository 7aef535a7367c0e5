#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cub/block/block_scan.cuh>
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

constexpr int kBins = 128;

template <typename T>
struct Span {
    T* data;
    int size;
    __device__ T& operator[](int i) const {
        assert(i < size);
        return data[i];
    }
};

__global__ void collect_peaks(const float* spectra, float threshold, int* peak_bins, int* peak_counts) {
    using Scan = cub::BlockScan<int, kBins>;
    __shared__ Scan::TempStorage scratch;
    int is_peak = spectra[blockIdx.x * kBins + threadIdx.x] > threshold;
    int position, total;
    Scan(scratch).InclusiveSum(is_peak, position, total);
    Span<int> peaks{peak_bins + blockIdx.x * kBins, total};
    if (is_peak) peaks[position] = threadIdx.x;
    if (threadIdx.x == 0) peak_counts[blockIdx.x] = total;
}

int main() {
    const int frames = 6;
    std::vector<float> spectra(frames * kBins, 0.1f);
    for (int bin : {9, 40, 77, 101}) spectra[4 * kBins + bin] = 3.f;

    float* dev_spectra;
    int *peak_bins, *peak_counts;
    CUDA_CHECK(cudaMalloc(&dev_spectra, spectra.size() * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&peak_bins, spectra.size() * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&peak_counts, frames * sizeof(int)));
    CUDA_CHECK(cudaMemcpy(dev_spectra, spectra.data(), spectra.size() * sizeof(float), cudaMemcpyHostToDevice));
    collect_peaks<<<frames, kBins>>>(dev_spectra, 1.f, peak_bins, peak_counts);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("peaks collected");
    return 0;
}
