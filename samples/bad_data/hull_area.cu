#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>
#include <cuda_runtime.h>

__global__ void place_vertices(float3* vertices, const float* soundings, int side) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= side * side) return;
    float depth = 0;
    for (int pass = 0; pass < 8; ++pass) depth += soundings[pass * side * side + i];
    vertices[i] = make_float3(i % side, i / side, depth / 8);
}

__global__ void surface_area(const float3* vertices, const int* corners, int faces, float* total) {
    int f = blockIdx.x * blockDim.x + threadIdx.x;
    if (f >= faces) return;
    float3 a = vertices[corners[3 * f]], b = vertices[corners[3 * f + 1]], c = vertices[corners[3 * f + 2]];
    float3 u = {b.x - a.x, b.y - a.y, b.z - a.z}, v = {c.x - a.x, c.y - a.y, c.z - a.z};
    atomicAdd(total, 0.5f * norm3df(u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x));
}

static void staged_upload(void* device, const void* host, size_t bytes, cudaStream_t stream) {
    const size_t chunk = 128 << 10;
    void* staging;
    cudaMallocHost(&staging, chunk);
    for (size_t c = 0; c < bytes / chunk; ++c) {
        size_t at = c * chunk, n = std::min(chunk, bytes - at);
        std::memcpy(staging, static_cast<const char*>(host) + at, n);
        cudaMemcpyAsync(static_cast<char*>(device) + at, staging, n, cudaMemcpyHostToDevice, stream);
        cudaStreamSynchronize(stream);
    }
    cudaFreeHost(staging);
}

int main() {
    const int side = 100, points = side * side;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    float3* vertices;
    float *total, *soundings;
    cudaMalloc(&vertices, points * sizeof(float3));
    cudaMalloc(&total, sizeof(float));
    cudaMemset(total, 0, sizeof(float));

    std::vector<float> scan(8 * points);
    for (size_t i = 0; i < scan.size(); ++i) scan[i] = 3.f + 0.01f * (i % 53);
    cudaMalloc(&soundings, scan.size() * sizeof(float));
    cudaMemcpy(soundings, scan.data(), scan.size() * sizeof(float), cudaMemcpyHostToDevice);
    place_vertices<<<(points + 127) / 128, 128, 0, stream>>>(vertices, soundings, side);
    cudaStreamSynchronize(stream);
    cudaFree(soundings);

    std::vector<int> mesh;
    for (int y = 0; y + 1 < side; ++y)
        for (int x = 0, v = y * side; x + 1 < side; ++x, ++v)
            mesh.insert(mesh.end(), {v, v + 1, v + side, v + 1, v + side + 1, v + side});
    const int faces = mesh.size() / 3;
    int* corners;
    cudaMalloc(&corners, mesh.size() * sizeof(int));
    staged_upload(corners, mesh.data(), mesh.size() * sizeof(int), stream);
    surface_area<<<(faces + 127) / 128, 128, 0, stream>>>(vertices, corners, faces, total);

    float area;
    cudaError_t err = cudaMemcpy(&area, total, sizeof area, cudaMemcpyDeviceToHost);
    if (err != cudaSuccess) return fprintf(stderr, "%s\n", cudaGetErrorString(err)), 1;
    printf("wetted area %.1f\n", area);
}
