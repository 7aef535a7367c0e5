#include <cmath>
#include <cstdio>
#include <random>

#include "engine.h"

int main(int argc, char **argv) try {
  std::vector<int> args;
  for (int i = 1; i < argc; ++i)
    args.push_back(std::stoi(argv[i]));
  if (args.size() < 5 || *std::min_element(args.begin(), args.end()) < 1)
    throw std::runtime_error("usage: app batch vocab fields embed_dim [hidden...] classes");
  const int batch = args[0];
  const int classes = args.back();
  const mlp::Model model = mlp::random_model(args[1], args[2], args[3], {args.begin() + 4, args.end()});

  mlp::Engine engine(model, batch);
  std::mt19937 rng(31);
  std::vector<int> ids(size_t(batch) * model.fields);
  int wrong = 0;
  for (int step = 0; step < 3; ++step) {
    if (step == 1)
      engine.capture();
    for (int &id : ids)
      id = rng() % model.vocab;
    const std::vector<float> probs = engine.infer(ids);
    for (int row = 0; row < batch; ++row) {
      const std::vector<double> want = mlp::reference_forward(model, &ids[size_t(row) * model.fields]);
      for (int c = 0; c < classes; ++c)
        wrong += !(std::fabs(probs[size_t(row) * classes + c] - want[c]) <= 1e-7 + 1e-3 * want[c]);
    }
  }
  engine.close();
  std::printf("batch %d, %d classes: %d wrong probabilities\n", batch, classes, wrong);
  return wrong ? 1 : 0;
} catch (const std::exception &e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 2;
}
