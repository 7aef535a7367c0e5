#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

template <int TILE, int RADIUS>
__global__ void dilate(const float* __restrict__ in, float* __restrict__ out, int width, int height) {
    constexpr int SPAN = TILE + 2 * RADIUS;
    __shared__ float patch[TILE + RADIUS][SPAN];

    const int left = blockIdx.x * TILE - RADIUS, top = blockIdx.y * TILE - RADIUS;
    for (int r = threadIdx.y; r < SPAN; r += blockDim.y) {
        for (int c = threadIdx.x; c < SPAN; c += blockDim.x) {
            int x = min(max(left + c, 0), width - 1);
            int y = min(max(top + r, 0), height - 1);
            patch[r][c] = in[y * width + x];
        }
    }
    __syncthreads();

    const int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x >= width || y >= height) return;
    float brightest = 0.f;
    for (int dy = 0; dy <= 2 * RADIUS; ++dy)
        for (int dx = 0; dx <= 2 * RADIUS; ++dx)
            brightest = fmaxf(brightest, patch[threadIdx.y + dy][threadIdx.x + dx]);
    out[y * width + x] = brightest;
}

template <int RADIUS>
cudaError_t grow_defects(const float* in, float* out, int width, int height) {
    constexpr int TILE = 32;
    dim3 grid((width + TILE - 1) / TILE, (height + TILE - 1) / TILE);
    dilate<TILE, RADIUS><<<grid, dim3(TILE, TILE)>>>(in, out, width, height);
    return cudaDeviceSynchronize();
}

int main() {
    const int width = 700, height = 700;
    std::vector<float> scan(width * height, 0.f);
    for (size_t i = 0; i < scan.size(); i += 9973) scan[i] = 1.f;

    float *d_scan, *d_keep_out;
    const size_t bytes = scan.size() * sizeof(float);
    cudaMalloc(&d_scan, bytes);
    cudaMalloc(&d_keep_out, bytes);
    cudaMemcpy(d_scan, scan.data(), bytes, cudaMemcpyHostToDevice);

    if (cudaError_t err = grow_defects<12>(d_scan, d_keep_out, width, height)) {
        fprintf(stderr, "dilation: %s\n", cudaGetErrorString(err));
        return 1;
    }
    cudaMemcpy(scan.data(), d_keep_out, bytes, cudaMemcpyDeviceToHost);
    double lost = 0;
    for (float v : scan) lost += v;
    printf("%.1f%% of the wafer is unusable\n", 100 * lost / scan.size());
}
