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

struct Material {
    float gloss;
    const float* response;
};
struct Mesh {
    int triangles;
    const Material* material;
};
struct Instance {
    const Mesh* mesh;
    float distance;
};
struct Scene {
    int count;
    const Instance* instances;
};

__global__ void light_instances(const Scene* scene, float* radiance) {
    const Instance& instance = scene->instances[blockIdx.x];
    const Material* material = instance.mesh->material;
    float response = material->response[threadIdx.x];
    radiance[blockIdx.x * blockDim.x + threadIdx.x] = material->gloss * response / instance.distance;
}

template <typename T>
static const T* to_device(const T* items, size_t count = 1) {
    T* copy;
    CUDA_CHECK(cudaMalloc(&copy, count * sizeof(T)));
    CUDA_CHECK(cudaMemcpy(copy, items, count * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

int main() {
    const int wavelengths = 32;
    std::vector<float> matte(wavelengths, 0.4f), clear(wavelengths, 0.9f);
    Material plaster{0.1f, to_device(matte.data(), matte.size())};
    Material glass{0.8f, clear.data()};
    Mesh wall{12, to_device(&plaster)};
    Mesh window{2, to_device(&glass)};
    const Mesh *dev_wall = to_device(&wall), *dev_window = to_device(&window);

    std::vector<Instance> instances;
    for (int i = 0; i < 40; ++i) instances.push_back({i % 9 == 8 ? dev_window : dev_wall, 1.f + i});
    Scene scene{40, to_device(instances.data(), instances.size())};

    float* radiance;
    CUDA_CHECK(cudaMalloc(&radiance, scene.count * wavelengths * sizeof(float)));
    light_instances<<<scene.count, wavelengths>>>(to_device(&scene), radiance);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("scene lit");
    return 0;
}
