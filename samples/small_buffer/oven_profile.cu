#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

static void check(cudaError_t status, int line) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error at line %d: %s\n", line, cudaGetErrorString(status));
    std::exit(1);
}
#define CHECK(call) check((call), __LINE__)

struct Chamber {
    cudaPitchedPtr cells;
    int nx, ny, nz;

    __device__ double* row(int y, int z) const {
        char* slice = static_cast<char*>(cells.ptr) + z * cells.pitch * ny;
        return reinterpret_cast<double*>(slice + y * cells.pitch);
    }
};

__global__ void preheat(Chamber chamber, double floor_celsius, double rise) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
    if (x >= chamber.nx) return;
    chamber.row(y, z)[x] = floor_celsius + rise * z;
}

__global__ void probe_column(Chamber chamber, int x, int y, double* readings) {
    int z = threadIdx.x;
    if (z < chamber.nz) readings[z] = chamber.row(y, z)[x];
}

static Chamber make_chamber(int nx, int ny, int nz) {
    Chamber chamber{{}, nx, ny, nz};
    cudaExtent extent = make_cudaExtent(nx, ny, nz);
    CHECK(cudaMalloc3D(&chamber.cells, extent));
    return chamber;
}

int main() {
    Chamber chamber = make_chamber(300, 40, 25);
    double* readings;
    CHECK(cudaMalloc(&readings, chamber.nz * sizeof(double)));

    preheat<<<dim3((chamber.nx + 127) / 128, chamber.ny, chamber.nz), 128>>>(chamber, 180.0, 1.5);
    probe_column<<<1, 32>>>(chamber, 20, 20, readings);

    std::vector<double> host(chamber.nz);
    CHECK(cudaMemcpy(host.data(), readings, host.size() * sizeof(double), cudaMemcpyDeviceToHost));
    std::printf("floor %.1f, ceiling %.1f\n", host.front(), host.back());
    CHECK(cudaFree(readings));
    CHECK(cudaFree(chamber.cells.ptr));
    return 0;
}
