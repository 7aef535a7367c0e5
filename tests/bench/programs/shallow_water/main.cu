#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "model.h"

// A circular dam in a choppy current, so that water moves at every wall from the first step.
static snapshot dam_break(const grid_params& grid) {
  std::mt19937 rng(4421);
  std::uniform_real_distribution<float> chop(-0.05f, 0.05f);
  snapshot water;
  for (int j = 0; j < grid.ny; ++j) {
    for (int i = 0; i < grid.nx; ++i) {
      const bool behind_dam = std::hypot(i - 0.4 * grid.nx, j - 0.6 * grid.ny) < 0.2 * grid.ny;
      water.h.push_back((behind_dam ? 2.5f : 1.0f) + chop(rng));
      water.hu.push_back(0.3f + chop(rng));
      water.hv.push_back(-0.2f + chop(rng));
    }
  }
  return water;
}

static bool agree(const std::vector<float>& actual, const std::vector<float>& expected) {
  const auto near = [](float a, float b) { return std::abs(a - b) <= 2e-4f; };
  return std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(), near);
}

int main(int argc, char** argv) {
  if (argc != 4 || std::atoi(argv[1]) < 1 || std::atoi(argv[2]) < 1) {
    std::fprintf(stderr, "usage: %s NX NY STEPS\n", argv[0]);
    return 2;
  }
  const model_params params{{std::atoi(argv[1]), std::atoi(argv[2]), 0.5f, 0.7f}};
  const int steps = std::atoi(argv[3]);

  snapshot actual = dam_break(params.grid);
  snapshot expected = actual;
  const double elapsed = advance_on_device(params, steps, actual);
  const double expected_elapsed = advance_on_host(params, steps, expected);

  bool ok = std::abs(elapsed - expected_elapsed) <= 1e-4 * expected_elapsed;
  ok = ok && agree(actual.h, expected.h) && agree(actual.hu, expected.hu) && agree(actual.hv, expected.hv);
  std::printf("shallow_water: t = %.4f s, %s\n", elapsed, ok ? "ok" : "MISMATCH");
  return ok ? 0 : 1;
}
