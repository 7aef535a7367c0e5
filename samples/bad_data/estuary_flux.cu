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

constexpr int kShore = -1;

struct Face { int inner, outer; float length; };
struct Water { double depth, salinity; };

__device__ double salt_in(const Water* cells, int cell) {
    return cells[cell].depth * cells[cell].salinity;
}

__global__ void face_flux(const Face* faces, int count, const Water* cells, double mixing, double* flux) {
    int f = blockIdx.x * blockDim.x + threadIdx.x;
    if (f >= count) return;
    Face face = faces[f];
    flux[f] = mixing * face.length * (salt_in(cells, face.inner) - salt_in(cells, face.outer));
}

static std::vector<Face> build_faces(int nx, int ny) {
    std::vector<Face> faces;
    for (int y = 0; y < ny; ++y)
        for (int x = 0; x < nx; ++x) {
            int cell = y * nx + x;
            faces.push_back({cell, y * nx + (x + 1) % nx, 20.f});
            faces.push_back({cell, y + 1 < ny ? cell + nx : kShore, 25.f});
        }
    return faces;
}

template <typename T>
static T* upload(const std::vector<T>& host) {
    T* device;
    CHECK(cudaMalloc(&device, host.size() * sizeof(T)));
    CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

int main() {
    const int nx = 90, ny = 35;
    std::vector<Water> water(nx * ny);
    for (int c = 0; c < nx * ny; ++c) water[c] = {4.0 + c % 5, 35.0 - 0.3 * (c % nx)};
    std::vector<Face> mesh = build_faces(nx, ny);
    const int count = static_cast<int>(mesh.size());

    Water* cells = upload(water);
    Face* faces = upload(mesh);
    double* flux = upload(std::vector<double>(count));
    face_flux<<<(count + 127) / 128, 128>>>(faces, count, cells, 0.02, flux);

    double first;
    CHECK(cudaMemcpy(&first, flux, sizeof(double), cudaMemcpyDeviceToHost));
    std::printf("flux through face 0: %f\n", first);
    return 0;
}
