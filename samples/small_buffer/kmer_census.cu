#include <cstdint>
#include <cstdio>
#include <string>
#include <cuda_runtime.h>

constexpr unsigned kSpare = 64;  // counters after the table, for windows with an unknown base

__device__ __forceinline__ int base_code(char c) {
    switch (c) {
        case 'A': return 0;
        case 'C': return 1;
        case 'G': return 2;
        case 'T': return 3;
        default: return -1;
    }
}

__global__ void count_kmers(const char* bases, int length, int k, uint32_t* table) {
    int start = blockIdx.x * blockDim.x + threadIdx.x;
    if (start + k > length) return;
    uint32_t word = 0;
    bool known = true;
    for (int j = 0; j < k; ++j) {
        int code = base_code(bases[start + j]);
        known &= code >= 0;
        word = word << 2 | (code & 3);
    }
    uint32_t slot = known ? word : (1u << 2 * k) + blockIdx.x % kSpare;
    atomicAdd(&table[slot], 1u);
}

static bool census(const char* bases, int length, int k) {
    const unsigned counters = (1u << 2 * k) + kSpare;
    const unsigned bytes = counters * sizeof(uint32_t);
    uint32_t* table;
    if (cudaMalloc(&table, bytes) != cudaSuccess) return false;
    cudaMemset(table, 0, bytes);
    count_kmers<<<(length + 255) / 256, 256>>>(bases, length, k, table);
    uint32_t poly_a = 0;
    if (cudaMemcpy(&poly_a, table, sizeof poly_a, cudaMemcpyDeviceToHost) != cudaSuccess) return false;
    printf("k=%d: %u poly-A windows\n", k, poly_a);
    return cudaFree(table) == cudaSuccess;
}

int main() {
    std::string read(200000, 'A');
    uint32_t state = 2463534242u;
    for (char& c : read) {
        state = state * 1664525u + 1013904223u;
        c = "ACGT"[state >> 30];
    }
    char* bases;
    cudaMalloc(&bases, read.size());
    cudaMemcpy(bases, read.data(), read.size(), cudaMemcpyHostToDevice);

    for (int k : {7, 11, 15}) {
        if (!census(bases, read.size(), k)) {
            fprintf(stderr, "k=%d: %s\n", k, cudaGetErrorString(cudaGetLastError()));
            return 1;
        }
    }
}
