#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <cufft.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

static int loudest_bin(int length, int tone) {
    std::vector<float> signal(length);
    for (int i = 0; i < length; ++i) signal[i] = std::cos(2 * M_PI * tone * i / length);
    std::vector<cufftComplex> bins(length / 2 + 1);

    float* dev_signal;
    cufftComplex* dev_bins;
    cufftHandle plan;
    CUDA_CHECK(cudaMalloc(&dev_signal, length * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&dev_bins, bins.size() * sizeof(cufftComplex)));
    CUDA_CHECK(cudaMemcpy(dev_signal, signal.data(), length * sizeof(float), cudaMemcpyHostToDevice));
    if (cufftPlan1d(&plan, length, CUFFT_R2C, 1) || cufftExecR2C(plan, dev_signal, dev_bins)) std::exit(1);
    CUDA_CHECK(cudaMemcpy(bins.data(), dev_bins, bins.size() * sizeof(cufftComplex), cudaMemcpyDeviceToHost));
    cufftDestroy(plan);
    CUDA_CHECK(cudaFree(dev_signal));
    CUDA_CHECK(cudaFree(dev_bins));

    size_t loudest = 0;
    for (size_t k = 1; k < bins.size(); ++k)
        if (cuCabsf(bins[k]) > cuCabsf(bins[loudest])) loudest = k;
    return loudest;
}

int main() {
    int wrong = 0;
    for (int length : {4096, 3000, 1009}) {
        int bin = loudest_bin(length, 123);
        std::printf("length %d: bin %d\n", length, bin);
        wrong += bin != 123;
    }
    return wrong != 0;
}
