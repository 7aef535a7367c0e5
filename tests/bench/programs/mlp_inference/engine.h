#pragma once

#include "model.h"
#include "ops.h"

namespace mlp {

class Engine {
public:
  Engine(const Model &model, int batch) {
    CHECK_CUDA(cudaStreamCreate(&stream_));
    CHECK_CUBLAS(cublasCreate(&blas_));
    CHECK_CUBLAS(cublasSetStream(blas_, stream_));
    // With its own workspace cuBLAS adds no allocation nodes to the graph.
    CHECK_CUBLAS(cublasSetWorkspace(blas_, allocate<char>(kBlasBytes), kBlasBytes));
    ids_ = Tensor<int>(allocate<int>(size_t(batch) * model.fields), batch, model.fields, model.fields);
    table_ = Tensor<float>(upload(model.embedding), model.vocab, model.embed_dim, model.embed_dim);

    WorkspacePlanner planner;
    planner.request(batch, model.fields * model.embed_dim, 0, 1);
    int stage = 1;
    for (const Layer &l : model.layers) {
      const Tensor<float> weight(upload(l.weight), l.outputs, l.inputs, l.inputs);
      layers_.push_back({weight, upload(l.bias), upload(l.gamma), upload(l.beta)});
      planner.request(batch, l.outputs, stage, stage + 1);
      ++stage;
    }
    planner.request(batch, model.layers.back().outputs, stage, stage);
    activations_ = planner.bind(allocate<char>(planner.arena_bytes()));
  }

  /// Not a destructor, because any of these calls can throw.
  void close() {
    if (step_)
      CHECK_CUDA(cudaGraphExecDestroy(step_));
    CHECK_CUBLAS(cublasDestroy(blas_));
    for (void *block : owned_)
      CHECK_CUDA(cudaFree(block));
    CHECK_CUDA(cudaStreamDestroy(stream_));
  }

  /// Call after one eager infer(), so that cuBLAS has done its lazy set-up.
  void capture() {
    cudaGraph_t graph;
    CHECK_CUDA(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
    enqueue_step();
    CHECK_CUDA(cudaStreamEndCapture(stream_, &graph));
    CHECK_CUDA(cudaGraphInstantiate(&step_, graph, 0));
    CHECK_CUDA(cudaGraphDestroy(graph));
  }

  std::vector<float> infer(const std::vector<int> &ids) {
    const size_t id_bytes = ids.size() * sizeof(int);
    CHECK_CUDA(cudaMemcpyAsync(ids_.data(), ids.data(), id_bytes, cudaMemcpyHostToDevice, stream_));
    if (step_)
      CHECK_CUDA(cudaGraphLaunch(step_, stream_));
    else
      enqueue_step();
    const Tensor<float> &probs = activations_.back();
    const size_t row_bytes = probs.shape(1) * sizeof(float);
    std::vector<float> host(size_t(probs.shape(0)) * probs.shape(1));
    CHECK_CUDA(cudaMemcpy2DAsync(host.data(), row_bytes, probs.data(), probs.stride(0) * sizeof(float),
                                 row_bytes, probs.shape(0), cudaMemcpyDeviceToHost, stream_));
    CHECK_CUDA(cudaStreamSynchronize(stream_));
    return host;
  }

private:
  static constexpr size_t kBlasBytes = size_t(32) << 20;

  struct DeviceLayer {
    Tensor<float> weight;
    const float *bias, *gamma, *beta;
  };

  template <class T> T *allocate(size_t count) {
    void *block = nullptr;
    CHECK_CUDA(cudaMalloc(&block, count * sizeof(T)));
    owned_.push_back(block);
    CHECK_CUDA(cudaMemsetAsync(block, 0, count * sizeof(T), stream_));
    return static_cast<T *>(block);
  }

  float *upload(const std::vector<float> &host) {
    float *dst = allocate<float>(host.size());
    const size_t bytes = host.size() * sizeof(float);
    CHECK_CUDA(cudaMemcpyAsync(dst, host.data(), bytes, cudaMemcpyHostToDevice, stream_));
    return dst;
  }

  void enqueue_step() {
    embed(ids_, table_, activations_[0], stream_);
    for (size_t i = 0; i < layers_.size(); ++i) {
      const bool hidden = i + 1 < layers_.size();
      const Tensor<float> &out = activations_[i + 1];
      linear(blas_, activations_[i], layers_[i].weight, out);
      add_bias(out, layers_[i].bias, hidden, stream_);
      if (hidden)
        layer_norm(out, layers_[i].gamma, layers_[i].beta, kNormEpsilon, stream_);
    }
    softmax(activations_[layers_.size()], activations_.back(), stream_);
  }

  cudaStream_t stream_ = nullptr;
  cublasHandle_t blas_ = nullptr;
  cudaGraphExec_t step_ = nullptr;
  Tensor<int> ids_;
  Tensor<float> table_;
  std::vector<DeviceLayer> layers_;
  std::vector<Tensor<float>> activations_;
  std::vector<void *> owned_;
};

} // namespace mlp
