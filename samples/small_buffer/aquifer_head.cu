#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>
#include <cuda_runtime.h>

#define CUDA_OK(expr)                                                          \
    do {                                                                       \
        cudaError_t e_ = (expr);                                               \
        if (e_ != cudaSuccess) {                                               \
            fprintf(stderr, "%s: %s\n", #expr, cudaGetErrorString(e_));        \
            exit(EXIT_FAILURE);                                                \
        }                                                                      \
    } while (0)

#define IDX(row, col) ((row) * (cols + 2) + (col))

__global__ void relax(double* __restrict__ next, const double* __restrict__ head, int rows, int cols, double recharge) {
    int col = blockIdx.x * blockDim.x + threadIdx.x + 1;
    int row = blockIdx.y * blockDim.y + threadIdx.y + 1;
    if (row > rows || col > cols) return;

    double west = head[IDX(row, col - 1)];
    double east = head[IDX(row, col + 1)];
    double north = head[IDX(row - 1, col)];
    double south = head[IDX(row + 1, col)];
    next[IDX(row, col)] = 0.25 * (west + east + north + south + recharge);
}

int main(int argc, char** argv) {
    const int rows = 180, cols = 240;
    const int sweeps = argc > 1 ? atoi(argv[1]) : 40;

    std::vector<double> head((rows + 1) * (cols + 2), 12.0);
    for (int row = 1; row <= rows; ++row) head[IDX(row, 0)] = 20.0;  // the river bank
    const size_t bytes = head.size() * sizeof(double);

    double *current, *next;
    CUDA_OK(cudaMalloc(&current, bytes));
    CUDA_OK(cudaMalloc(&next, bytes));
    CUDA_OK(cudaMemcpy(current, head.data(), bytes, cudaMemcpyHostToDevice));
    CUDA_OK(cudaMemcpy(next, current, bytes, cudaMemcpyDeviceToDevice));

    dim3 block(32, 8), grid((cols + 31) / 32, (rows + 7) / 8);
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        relax<<<grid, block>>>(next, current, rows, cols, 1e-3);
        std::swap(current, next);
    }

    CUDA_OK(cudaMemcpy(head.data(), current, bytes, cudaMemcpyDeviceToHost));
    printf("head at the well: %.3f m\n", head[IDX(rows / 2, 4)]);
    cudaFree(current);
    cudaFree(next);
}
