#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

constexpr int MAX_DEPTH = 24;

struct Part {
    int first_child, children;
    float cost;
};

template <typename T, int N>
class SmallStack {
    int top_ = 0;
    T slots_[N];

public:
    __device__ bool empty() const { return top_ == 0; }
    __device__ void push(T v) { slots_[top_++] = v; }
    __device__ T pop() { return slots_[--top_]; }
};

__global__ void roll_up(const Part* parts, int count, float* totals) {
    int root = blockIdx.x * blockDim.x + threadIdx.x;
    if (root >= count) return;

    SmallStack<int, MAX_DEPTH> pending;
    pending.push(root);
    float total = 0.f;
    for (int visited = 0; visited < count && !pending.empty(); ++visited) {
        Part part = parts[pending.pop()];
        total += part.cost;
        for (int c = 0; c < part.children; ++c) pending.push(part.first_child + c);
    }
    totals[root] = total;
}

static int add_children(std::vector<Part>& parts, int parent, int count, float cost) {
    int first = parts.size();
    parts[parent].first_child = first;
    parts[parent].children = count;
    parts.insert(parts.end(), count, Part{0, 0, cost});
    return first;
}

int main() {
    std::vector<Part> parts{{0, 0, 900.f}};
    int assemblies = add_children(parts, 0, 4, 120.f);
    add_children(parts, assemblies, 12, 35.f);        // gearbox
    add_children(parts, assemblies + 1, 8, 60.f);     // frame
    add_children(parts, assemblies + 2, 1500, 0.4f);  // wiring loom
    const int count = parts.size();

    Part* d_parts;
    float* d_totals;
    cudaMalloc(&d_parts, count * sizeof(Part));
    cudaMalloc(&d_totals, count * sizeof(float));
    cudaMemcpy(d_parts, parts.data(), count * sizeof(Part), cudaMemcpyHostToDevice);
    roll_up<<<(count + 63) / 64, 64>>>(d_parts, count, d_totals);

    float machine = 0.f;
    cudaError_t err = cudaMemcpy(&machine, d_totals, sizeof machine, cudaMemcpyDeviceToHost);
    if (err != cudaSuccess) {
        fprintf(stderr, "roll-up: %s\n", cudaGetErrorString(err));
        return 1;
    }
    printf("the machine costs %.2f\n", machine);
}
