#include <cmath>

#include "model.h"

int main(int argc, char** argv) {
  const int nx = argc == 4 ? std::atoi(argv[1]) : 0;
  const int ny = argc == 4 ? std::atoi(argv[2]) : 0;
  const int steps = argc == 4 ? std::atoi(argv[3]) : 0;
  if (nx < 2 || nx > 4000 || ny < 2 || ny > 4000 || steps < 1) {
    std::fprintf(stderr, "usage: app NX NY STEPS (2 to 4000 nodes a side)\n");
    return 2;
  }
  const heat::Model model = heat::make_plate(nx, ny);
  const heat::Solution solution = heat::solve_on_device(model, steps);
  const std::vector<double> expected = heat::solve_on_host(model, steps);
  int wrong = 0;
  for (int i = 0; i < nx * ny; ++i) {
    const double error = std::fabs(solution.temperature.view()(i) - expected[i]);
    wrong += !(error < 1e-5);  // negated, so that a NaN counts as wrong
  }
  std::printf("mesh_heat: %d nodes, %d iterations, %d wrong\n", nx * ny, solution.iterations, wrong);
  return wrong == 0 ? 0 : 1;
}
