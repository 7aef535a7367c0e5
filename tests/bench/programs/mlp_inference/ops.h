#pragma once

#include <cublas_v2.h>

#include "tensor.h"

#define CHECK_CUBLAS(expr) ::mlp::check_cublas((expr), #expr)

namespace mlp {

inline void check_cublas(cublasStatus_t status, const char *what) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string(what) + ": " + cublasGetStatusString(status));
}

void embed(Tensor<int> ids, Tensor<float> table, Tensor<float> out, cudaStream_t stream);
void linear(cublasHandle_t blas, Tensor<float> in, Tensor<float> weight, Tensor<float> out);
void add_bias(Tensor<float> x, const float *bias, bool apply_gelu, cudaStream_t stream);
void layer_norm(Tensor<float> x, const float *gamma, const float *beta, float eps, cudaStream_t stream);
void softmax(Tensor<float> logits, Tensor<float> probs, cudaStream_t stream);

} // namespace mlp
