#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
#include <cuda_runtime.h>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

int main() {
    const int outputs = 128, inputs = 64, examples = 4096;
    float *weights, *features, *scores;
    CUDA_CHECK(cudaMalloc(&weights, outputs * inputs * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&features, inputs * examples * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&scores, outputs * examples * sizeof(float)));
    CUDA_CHECK(cudaMemset(weights, 0, outputs * inputs * sizeof(float)));
    CUDA_CHECK(cudaMemset(features, 0, inputs * examples * sizeof(float)));

    cublasHandle_t blas;
    if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS) return 2;
    const float one = 1.f, zero = 0.f;
    const int lda = outputs, ldb = examples, ldc = outputs;
    cublasStatus_t done = cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, outputs, examples, inputs, &one,
                                      weights, lda, features, ldb, &zero, scores, ldc);
    if (done != CUBLAS_STATUS_SUCCESS) return 2;
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("scored");
    return 0;
}
