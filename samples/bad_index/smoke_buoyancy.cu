#include <cstdio>
#include <cuda_runtime.h>

struct Domain {
    int nx, ny, nz;
    __host__ __device__ size_t cells() const { return size_t(nx) * ny * nz; }
    __device__ int at(int x, int y, int z) const { return (z * ny + y) * nx + x; }
};

__global__ void light_burner(float* heat, Domain d, float ambient) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < d.cells(); i += gridDim.x * blockDim.x) {
        int x = i % d.nx, y = i / d.nx % d.ny;
        float r = hypotf(x - 0.5f * d.nx, y - 0.5f * d.ny);
        heat[i] = ambient + (r < 6.f ? 400.f : 0.f);
    }
}

__global__ void add_buoyancy(float* rise, const float* heat, Domain d, float ambient, float dt) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= d.nx || y >= d.ny) return;

    const int cell = d.at(x, y, z);
    rise[cell] += dt * 9.81f * (heat[cell] - ambient) / ambient;
}

static unsigned blocks_for(int n, unsigned size) { return (n + size - 1) / size; }

int main() {
    const Domain domain{100, 60, 50};
    const float ambient = 293.f;
    float *heat, *rise;
    cudaMalloc(&heat, domain.cells() * sizeof(float));
    cudaMalloc(&rise, domain.cells() * sizeof(float));
    cudaMemset(rise, 0, domain.cells() * sizeof(float));

    light_burner<<<64, 256>>>(heat, domain, ambient);

    dim3 block(16, 4, 4);
    dim3 grid(blocks_for(domain.nx, block.x), blocks_for(domain.ny, block.y), blocks_for(domain.nz, block.z));
    for (int step = 0; step < 10; ++step)
        add_buoyancy<<<grid, block>>>(rise, heat, domain, ambient, 0.01f);

    float centre = 0;
    cudaError_t err = cudaMemcpy(&centre, rise + 30 * domain.nx + 50, sizeof centre, cudaMemcpyDeviceToHost);
    if (err != cudaSuccess) {
        fprintf(stderr, "simulation failed: %s\n", cudaGetErrorString(err));
        return 1;
    }
    printf("updraught over the burner: %.3f m/s\n", centre);
    cudaFree(heat);
    cudaFree(rise);
    return 0;
}
