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

struct Table {
    int* cells;
    int side;
    __device__ int get(int r, int c) const { return cells[r * side + c]; }
    __device__ void set(int r, int c, int score) { cells[r * side + c] = score; }
};

__global__ void align_reads(const char* reference, const char* reads, int length, int* scores) {
    __shared__ Table table;
    if (threadIdx.x == 0) {
        table.side = length + 1;
        table.cells = new int[table.side * table.side];
    }
    __syncthreads();
    for (int k = threadIdx.x; k <= length; k += blockDim.x) {
        table.set(0, k, -k);
        table.set(k, 0, -k);
    }
    const char* read = reads + blockIdx.x * length;
    for (int diagonal = 2; diagonal <= 2 * length; ++diagonal) {
        __syncthreads();
        int r = threadIdx.x + 1, c = diagonal - r;
        if (r > length || c < 1 || c > length) continue;
        int paired = table.get(r - 1, c - 1) + (read[r - 1] == reference[c - 1] ? 2 : -1);
        table.set(r, c, max(paired, max(table.get(r - 1, c), table.get(r, c - 1)) - 1));
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        scores[blockIdx.x] = table.get(length, length);
        delete[] table.cells;
    }
}

int main() {
    const int length = 500, count = 96;
    std::vector<char> bases((count + 1) * length);
    for (size_t i = 0; i < bases.size(); ++i) bases[i] = "ACGT"[(i * 7 + i / 13) % 4];

    char* sequences;
    int* scores;
    CHECK(cudaMalloc(&sequences, bases.size()));
    CHECK(cudaMalloc(&scores, count * sizeof(int)));
    CHECK(cudaMemcpy(sequences, bases.data(), bases.size(), cudaMemcpyHostToDevice));
    align_reads<<<count, 512>>>(sequences, sequences + length, length, scores);

    int first;
    CHECK(cudaMemcpy(&first, scores, sizeof(int), cudaMemcpyDeviceToHost));
    std::printf("read 0 scores %d\n", first);
    return 0;
}
