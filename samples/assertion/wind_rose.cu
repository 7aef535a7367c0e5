#include <cassert>
#include <cmath>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

namespace met {

constexpr int kSectors = 16;

__device__ float bearing(float2 wind) {
    float degrees = atan2f(-wind.x, -wind.y) * 57.29578f;
    return degrees < 0.f ? degrees + 360.f : degrees;
}

__global__ void to_sectors(const float2* winds, unsigned char* sectors, int hours) {
    int h = blockIdx.x * blockDim.x + threadIdx.x;
    if (h >= hours) return;
    int nearest = __float2int_rn(bearing(winds[h]) / (360.f / kSectors));
    sectors[h] = nearest;
}

__global__ void tally_sectors(const unsigned char* sectors, int hours, int* rose) {
    __shared__ int counts[kSectors];
    if (threadIdx.x < kSectors) counts[threadIdx.x] = 0;
    __syncthreads();
    for (int h = blockIdx.x * blockDim.x + threadIdx.x; h < hours; h += gridDim.x * blockDim.x) {
        int sector = sectors[h];
        assert(sector < kSectors);
        atomicAdd(&counts[sector], 1);
    }
    __syncthreads();
    if (threadIdx.x < kSectors) atomicAdd(&rose[threadIdx.x], counts[threadIdx.x]);
}

}  // namespace met

int main() {
    const int hours = 8760;
    std::vector<float2> year(hours);
    for (int h = 0; h < hours; ++h) year[h] = {4.f + 3.6f * std::sin(h * 0.013f), 5.f * std::cos(h * 0.0071f)};

    float2* winds;
    unsigned char* sectors;
    int *d_rose, rose[met::kSectors];
    cudaMalloc(&winds, hours * sizeof(float2));
    cudaMalloc(&sectors, hours);
    cudaMalloc(&d_rose, sizeof rose);
    cudaMemset(d_rose, 0, sizeof rose);
    cudaMemcpy(winds, year.data(), hours * sizeof(float2), cudaMemcpyHostToDevice);

    met::to_sectors<<<(hours + 255) / 256, 256>>>(winds, sectors, hours);
    met::tally_sectors<<<8, 128>>>(sectors, hours, d_rose);

    if (cudaError_t err = cudaMemcpy(rose, d_rose, sizeof rose, cudaMemcpyDeviceToHost)) {
        fprintf(stderr, "%s\n", cudaGetErrorString(err));
        return 1;
    }
    for (int s = 0; s < met::kSectors; ++s) printf("%5.1f deg: %d h\n", s * 22.5, rose[s]);
}
