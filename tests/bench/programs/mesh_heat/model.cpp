#include "model.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace heat {

Model make_plate(int nx, int ny) {
  const int nodes = nx * ny;
  const int elements = 2 * (nx - 1) * (ny - 1);
  Model model{Array<double, HostSpace>(nodes, 2), Array<int, HostSpace>(elements, 3),
              Array<double, HostSpace>(elements), Array<double, HostSpace>(nodes)};
  std::mt19937 rng(4127);
  std::uniform_real_distribution<double> jitter(-0.2, 0.2);  // under 1/4, so cells stay convex

  // Shuffled numbers and random diagonals leave no grid structure for the solver to lean on.
  std::vector<int> id(nodes);
  std::iota(id.begin(), id.end(), 0);
  std::shuffle(id.begin(), id.end(), rng);
  for (int i = 0; i < nodes; ++i) {
    model.coords.view()(id[i], 0) = i % nx + jitter(rng);
    model.coords.view()(id[i], 1) = i / nx + jitter(rng);
    model.initial.view()(id[i]) = 290.0 + rng() % 80;
  }
  for (int cell = 0; cell < elements / 2; ++cell) {
    const int base = cell / (nx - 1) * nx + cell % (nx - 1);
    const int corner[4] = {base, base + 1, base + nx + 1, base + nx};
    const int diagonal = rng() % 2;
    for (int side = 0; side < 2; ++side) {
      const int e = 2 * cell + side;
      for (int a = 0; a < 3; ++a) {
        model.triangles.view()(e, a) = id[corner[(diagonal + 2 * side + a) % 4]];
      }
      model.conductivity.view()(e) = 1.0 + 2.0 * jitter(rng);
    }
  }
  return model;
}

// Cotangent weights and Gauss-Seidel, so that it shares no formula with the device path.
std::vector<double> solve_on_host(const Model& model, int steps) {
  constexpr int sweeps = 48;
  const int nodes = model.coords.rows();
  const auto xy = model.coords.view();
  const auto tri = model.triangles.view();
  std::vector<std::vector<std::pair<int, double>>> links(nodes);
  std::vector<double> mass(nodes, 0.0);
  for (int e = 0; e < tri.rows; ++e) {
    for (int a = 0; a < 3; ++a) {
      const int o = tri(e, a);
      const int p = tri(e, (a + 1) % 3);
      const int q = tri(e, (a + 2) % 3);
      const double op[2] = {xy(p, 0) - xy(o, 0), xy(p, 1) - xy(o, 1)};
      const double oq[2] = {xy(q, 0) - xy(o, 0), xy(q, 1) - xy(o, 1)};
      const double cross = op[0] * oq[1] - op[1] * oq[0];
      const double cotangent = (op[0] * oq[0] + op[1] * oq[1]) / cross;
      const double weight = 0.5 * model.dt * model.conductivity.view()(e) * cotangent;
      links[p].emplace_back(q, weight);
      links[q].emplace_back(p, weight);
      mass[o] += cross / 6.0;
    }
  }
  std::vector<double> u(model.initial.view().data, model.initial.view().data + nodes);
  for (int step = 0; step < steps; ++step) {
    const std::vector<double> previous = u;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (int i = 0; i < nodes; ++i) {
        double inflow = mass[i] * previous[i];
        double diagonal = mass[i];
        for (const auto& [j, weight] : links[i]) {
          inflow += weight * u[j];
          diagonal += weight;
        }
        u[i] = inflow / diagonal;
      }
    }
  }
  return u;
}

}  // namespace heat
