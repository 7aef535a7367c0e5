#pragma once

#include <vector>

namespace mlp {

constexpr float kNormEpsilon = 1e-5f;

struct Layer {
  int inputs, outputs;
  std::vector<float> weight;            // outputs x inputs
  std::vector<float> bias, gamma, beta; // the last layer is not normalised and uses only its bias
};

struct Model {
  int vocab, fields, embed_dim;
  std::vector<float> embedding; // vocab x embed_dim
  std::vector<Layer> layers;
};

Model random_model(int vocab, int fields, int embed_dim, const std::vector<int> &widths);
std::vector<double> reference_forward(const Model &model, const int *ids); // one sample

} // namespace mlp
