// Two workers answer lookups in tables of their own, through one buffer of row numbers.
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>
#include <cuda_runtime.h>

constexpr int kLookups = 1024;

__global__ void look_up(const int* rows, const float* table, float* answers) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    answers[i] = table[size_t(rows[i]) * 64];
}

void serve(int* rows, int table_rows, int delay_ms) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    float *table, *answers;
    cudaMalloc(&table, size_t(table_rows) * 64 * sizeof(float));
    cudaMalloc(&answers, kLookups * sizeof(float));
    std::this_thread::sleep_for(std::chrono::milliseconds(delay_ms));
    const std::vector<int> wanted(kLookups, table_rows - 1);
    cudaMemcpyAsync(rows, wanted.data(), kLookups * sizeof(int), cudaMemcpyHostToDevice, stream);
    cudaStreamSynchronize(stream);
    std::this_thread::sleep_for(std::chrono::milliseconds(600));  // waits for the rest of the request
    look_up<<<kLookups / 128, 128, 0, stream>>>(rows, table, answers);
    if (cudaStreamSynchronize(stream) != cudaSuccess) std::puts("lookup failed");
}

int main() {
    int* rows;
    cudaMalloc(&rows, kLookups * sizeof(int));
    std::thread small(serve, rows, 100, 0), large(serve, rows, 4 << 20, 300);
    small.join();
    large.join();
    return cudaDeviceSynchronize() != cudaSuccess;
}
