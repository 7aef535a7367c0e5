#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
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

static float* upload(const std::vector<float>& values) {
    float* copy;
    CUDA_CHECK(cudaMalloc(&copy, values.size() * sizeof(float)));
    CUDA_CHECK(cudaMemcpy(copy, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
    return copy;
}

// Small integers keep every sum exact, in any order and in TF32 too.
static int wrong_in_product(cublasHandle_t blas, int m, int n, int k) {
    std::vector<float> a(m * k), b(k * n), c(m * n);
    for (int i = 0; i < m * k; ++i) a[i] = i % 7 - 3;
    for (int i = 0; i < k * n; ++i) b[i] = i % 5 - 2;
    float *dev_a = upload(a), *dev_b = upload(b), *dev_c = upload(c);
    const float one = 1.f, zero = 0.f;
    if (cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, dev_a, m, dev_b, k, &zero, dev_c, m)) std::exit(1);
    CUDA_CHECK(cudaMemcpy(c.data(), dev_c, c.size() * sizeof(float), cudaMemcpyDeviceToHost));
    for (float* buffer : {dev_a, dev_b, dev_c}) CUDA_CHECK(cudaFree(buffer));

    int wrong = 0;
    for (int i = 0; i < m * n; ++i) {
        float expected = 0.f;
        for (int j = 0; j < k; ++j) expected += a[j * m + i % m] * b[i / m * k + j];
        wrong += c[i] != expected;
    }
    return wrong;
}

int main() {
    cublasHandle_t blas;
    if (cublasCreate(&blas)) return 1;
    int wrong = 0;
    for (cublasMath_t mode : {CUBLAS_DEFAULT_MATH, CUBLAS_TF32_TENSOR_OP_MATH}) {
        if (cublasSetMathMode(blas, mode)) return 1;
        wrong += wrong_in_product(blas, 101, 67, 45) + wrong_in_product(blas, 256, 128, 192);
        wrong += wrong_in_product(blas, 333, 1, 1001);
    }
    cublasDestroy(blas);
    std::printf("%d wrong\n", wrong);
    return wrong != 0;
}
