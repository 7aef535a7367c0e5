#include "model.h"

#include <cmath>
#include <numeric>
#include <random>

namespace mlp {

Model random_model(int vocab, int fields, int embed_dim, const std::vector<int> &widths) {
  std::mt19937 rng(90210);
  auto draw = [&rng](size_t count, float centre, float spread) {
    std::uniform_real_distribution<float> dist(centre - spread, centre + spread);
    std::vector<float> values(count);
    for (float &v : values)
      v = dist(rng);
    return values;
  };
  Model model{vocab, fields, embed_dim, draw(size_t(vocab) * embed_dim, 0.f, 1.f), {}};
  int inputs = fields * embed_dim;
  for (int outputs : widths) {
    const float spread = std::sqrt(6.f / inputs); // keeps activations near unit scale
    model.layers.push_back({inputs, outputs, draw(size_t(outputs) * inputs, 0.f, spread),
                            draw(outputs, 0.f, 0.5f), draw(outputs, 1.f, 0.3f), draw(outputs, 0.f, 0.2f)});
    inputs = outputs;
  }
  return model;
}

std::vector<double> reference_forward(const Model &model, const int *ids) {
  std::vector<double> x;
  for (int f = 0; f < model.fields; ++f) {
    const float *row = &model.embedding[size_t(ids[f]) * model.embed_dim];
    x.insert(x.end(), row, row + model.embed_dim);
  }
  for (const Layer &layer : model.layers) {
    std::vector<double> y(layer.bias.begin(), layer.bias.end());
    for (int o = 0; o < layer.outputs; ++o)
      y[o] += std::inner_product(x.begin(), x.end(), &layer.weight[size_t(o) * layer.inputs], 0.0);
    x = y;
    if (&layer == &model.layers.back())
      break;
    for (double &v : x)
      v = 0.5 * v * (1.0 + std::erf(v / std::sqrt(2.0)));
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / x.size();
    const double variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / x.size() - mean * mean;
    for (int o = 0; o < layer.outputs; ++o)
      x[o] = (x[o] - mean) / std::sqrt(variance + kNormEpsilon) * layer.gamma[o] + layer.beta[o];
  }
  for (double &v : x)
    v = std::exp(v);
  const double total = std::accumulate(x.begin(), x.end(), 0.0);
  for (double &v : x)
    v /= total;
  return x;
}

} // namespace mlp
