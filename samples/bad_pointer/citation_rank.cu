#include <cstdio>
#include <utility>
#include <vector>
#include <cuda_runtime.h>

struct Csr {
    int rows;
    const int* starts;
    const int* columns;
    const float* weights;
};

__global__ void propagate(const Csr* links, const float* rank, float* next, float damping) {
    int paper = blockIdx.x * blockDim.x + threadIdx.x;
    if (paper >= links->rows) return;
    float sum = 0.f;
    for (int e = links->starts[paper]; e < links->starts[paper + 1]; ++e) {
        float share = links->weights[e];
        sum += share * rank[links->columns[e]];
    }
    next[paper] = (1.f - damping) / links->rows + damping * sum;
}

template <class T>
T* clone(const T* host, size_t count) {
    T* device = nullptr;
    cudaMalloc(&device, count * sizeof(T));
    cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

Csr* to_device(const Csr& host) {
    Csr mirror = host;
    mirror.starts = clone(host.starts, host.rows + 1);
    mirror.columns = clone(host.columns, host.starts[host.rows]);
    return clone(&mirror, 1);
}

int main() {
    const int papers = 20000;
    std::vector<int> starts{0}, columns;
    std::vector<float> weights;
    for (int p = 0; p < papers; ++p) {
        int cited_by = 1 + p % 6;
        for (int c = 0; c < cited_by; ++c) {
            columns.push_back((p * 31 + c * 977) % papers);
            weights.push_back(1.f / cited_by);
        }
        starts.push_back(columns.size());
    }
    Csr* links = to_device({papers, starts.data(), columns.data(), weights.data()});

    std::vector<float> result(papers, 1.f / papers);
    float *rank = clone(result.data(), papers), *next = clone(result.data(), papers);
    for (int round = 0; round < 20; ++round) {
        propagate<<<(papers + 127) / 128, 128>>>(links, rank, next, 0.85f);
        std::swap(rank, next);
    }
    cudaError_t err = cudaMemcpy(result.data(), rank, papers * sizeof(float), cudaMemcpyDeviceToHost);
    printf("rank of paper 0: %g (%s)\n", result[0], cudaGetErrorString(err));
    return err != cudaSuccess;
}
