#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

struct Leg {
    Leg* previous;
    float waypoints[510];
};

__device__ __noinline__ Leg* append_leg(Leg* last) {
    Leg* leg = static_cast<Leg*>(malloc(sizeof(Leg)));
    leg->previous = last;
    return leg;
}

__global__ void extend_routes(Leg** routes, float heading) {
    int vehicle = blockIdx.x * blockDim.x + threadIdx.x;
    Leg* leg = append_leg(routes[vehicle]);
    for (int k = 0; k < 510; ++k) leg->waypoints[k] = heading * k + vehicle;
    routes[vehicle] = leg;
}

int main() {
    const int vehicles = 256, steps = 40;
    Leg** routes;
    CUDA_CHECK(cudaMalloc(&routes, vehicles * sizeof(Leg*)));
    CUDA_CHECK(cudaMemset(routes, 0, vehicles * sizeof(Leg*)));
    for (int step = 0; step < steps; ++step) {
        extend_routes<<<vehicles / 64, 64>>>(routes, 0.1f * step);
        CUDA_CHECK(cudaDeviceSynchronize());
    }
    std::printf("%d steps simulated\n", steps);
    return 0;
}
