#include <iostream>
#include <stdexcept>
#include <cuda_runtime.h>

static void must(cudaError_t e) {
    if (e != cudaSuccess) throw std::runtime_error(cudaGetErrorString(e));
}

// w holds the inverse mass; pinned knots have 0.
__global__ void lay_flat(float4* position, int side, float spacing) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < side * side) position[i] = make_float4(i % side * spacing, 2.f, i / side * spacing, i < side ? 0.f : 1.f);
}

__global__ void verlet(float4* position, float4* previous, int knots, float dt, bool at_rest) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= knots) return;
    float4 now = position[i];
    float4 before = previous[i];
    float keep = at_rest ? 0.f : 0.99f * now.w;
    position[i] = make_float4(now.x + keep * (now.x - before.x),
                              now.y + keep * (now.y - before.y) - 9.81f * dt * dt * now.w,
                              now.z + keep * (now.z - before.z), now.w);
    previous[i] = now;
}

class Cloth {
public:
    explicit Cloth(int side) : knots_(side * side) {
        must(cudaMalloc(&position_, knots_ * sizeof(float4)));
        const size_t history = knots_ * sizeof(float3);
        must(cudaMalloc(&previous_, history));
        must(cudaMemset(previous_, 0, history));
        lay_flat<<<blocks(), 128>>>(position_, side, 0.01f);
    }
    ~Cloth() {
        cudaFree(position_);
        cudaFree(previous_);
    }
    void step(float dt) { verlet<<<blocks(), 128>>>(position_, previous_, knots_, dt, steps_++ == 0); }
    float hem_height() const {
        float4 knot;
        must(cudaMemcpy(&knot, position_ + knots_ - 1, sizeof knot, cudaMemcpyDeviceToHost));
        return knot.y;
    }

private:
    int blocks() const { return (knots_ + 127) / 128; }
    int knots_, steps_ = 0;
    float4 *position_ = nullptr, *previous_ = nullptr;
};

int main() try {
    Cloth cloth(120);
    for (int frame = 0; frame < 30; ++frame) cloth.step(1.f / 60);
    std::cout << "hem at " << cloth.hem_height() << " m\n";
} catch (const std::exception& e) {
    std::cerr << "cloth: " << e.what() << '\n';
    return 1;
}
