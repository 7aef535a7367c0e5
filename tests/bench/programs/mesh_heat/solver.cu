#include "model.h"
#include "parallel.cuh"

namespace heat {

using Vector = Array<double, DeviceSpace>;

struct EllMatrix {
  Array<int, DeviceSpace> lengths;
  Array<int, DeviceSpace, LayoutLeft> columns;
  Array<double, DeviceSpace, LayoutLeft> values;
};

static EllMatrix make_pattern(View<int> tri, int nodes) {
  std::vector<std::vector<int>> neighbours(nodes);
  int width = 0;
  for (int e = 0; e < tri.rows; ++e) {
    for (int pair = 0; pair < 9; ++pair) {
      auto& row = neighbours[tri(e, pair / 3)];
      if (std::find(row.begin(), row.end(), tri(e, pair % 3)) == row.end()) {
        row.push_back(tri(e, pair % 3));
      }
      width = std::max(width, static_cast<int>(row.size()));
    }
  }
  Array<int, HostSpace> lengths(nodes);
  Array<int, HostSpace, LayoutLeft> columns(nodes, width);
  for (int i = 0; i < nodes; ++i) {
    for (int j : neighbours[i]) {
      columns.view()(i, lengths.view()(i)++) = j;
    }
  }
  return {mirror<DeviceSpace>(lengths), mirror<DeviceSpace>(columns),
          Array<double, DeviceSpace, LayoutLeft>(nodes, width)};
}

struct EllView {
  View<int> lengths;
  View<int, LayoutLeft> columns;
  View<double, LayoutLeft> values;

  // Atomic, because all the elements around a node add to its row at once.
  __device__ void add(int row, int column, double value) const {
    for (int slot = 0; slot < lengths(row); ++slot) {
      if (columns(row, slot) == column) {
        atomicAdd(&values(row, slot), value);
      }
    }
  }

  __device__ double row_times(int row, View<double> x) const {
    double sum = 0.0;
    for (int slot = 0; slot < lengths(row); ++slot) {
      sum += values(row, slot) * x(columns(row, slot));
    }
    return sum;
  }
};

static void assemble(const Model& model, EllView matrix, View<double> mass) {
  const auto coords = mirror<DeviceSpace>(model.coords);
  const auto triangles = mirror<DeviceSpace>(model.triangles);
  const auto conductivity = mirror<DeviceSpace>(model.conductivity);
  const auto xy = coords.view();
  const auto tri = triangles.view();
  const auto kappa = conductivity.view();
  const double dt = model.dt;
  parallel_for(tri.rows, [=] __device__(int e) {
    double gx[3];  // shape function gradients, times twice the area
    double gy[3];
    for (int a = 0; a < 3; ++a) {
      const int next = tri(e, (a + 1) % 3);
      const int last = tri(e, (a + 2) % 3);
      gx[a] = xy(next, 1) - xy(last, 1);
      gy[a] = xy(last, 0) - xy(next, 0);
    }
    const double area = 0.5 * (gx[0] * gy[1] - gx[1] * gy[0]);
    const double scale = dt * kappa(e) / (4.0 * area);
    for (int a = 0; a < 3; ++a) {
      atomicAdd(&mass(tri(e, a)), area / 3.0);
      for (int b = 0; b < 3; ++b) {
        matrix.add(tri(e, a), tri(e, b), scale * (gx[a] * gx[b] + gy[a] * gy[b]));
      }
    }
  });
  parallel_for(mass.rows, [=] __device__(int i) { matrix.add(i, i, mass(i)); });
  CUDA_CHECK(cudaDeviceSynchronize());  // the mesh copies are freed on return
}

// One time step by conjugate gradients, with the old temperatures as the first guess.
static int advance(EllView matrix, View<double> mass, View<double> u, ReduceWorkspace& work) {
  constexpr int max_iterations = 80;
  const int n = u.rows;
  const Vector residual(n);
  const Vector direction(n);
  const Vector product(n);
  const auto r = residual.view();
  const auto p = direction.view();
  const auto q = product.view();
  double rho = parallel_reduce(work, n, [=] __device__(int i) {
    r(i) = mass(i) * u(i) - matrix.row_times(i, u);
    p(i) = r(i);
    return r(i) * r(i);
  });
  const double target = 1e-20 * rho;
  int iteration = 0;
  for (; iteration < max_iterations && rho > target; ++iteration) {
    const double curvature = parallel_reduce(work, n, [=] __device__(int i) {
      q(i) = matrix.row_times(i, p);
      return p(i) * q(i);
    });
    const double alpha = rho / curvature;
    const double next_rho = parallel_reduce(work, n, [=] __device__(int i) {
      u(i) += alpha * p(i);
      r(i) -= alpha * q(i);
      return r(i) * r(i);
    });
    const double beta = next_rho / rho;
    parallel_for(n, [=] __device__(int i) { p(i) = r(i) + beta * p(i); });
    rho = next_rho;
  }
  CUDA_CHECK(cudaDeviceSynchronize());
  return iteration;
}

Solution solve_on_device(const Model& model, int steps) {
  const int nodes = model.coords.rows();
  const EllMatrix system = make_pattern(model.triangles.view(), nodes);
  const EllView matrix{system.lengths.view(), system.columns.view(), system.values.view()};
  const Vector mass(nodes);
  assemble(model, matrix, mass.view());

  const Vector temperature = mirror<DeviceSpace>(model.initial);
  ReduceWorkspace work;
  int iterations = 0;
  for (int step = 0; step < steps; ++step) {
    iterations += advance(matrix, mass.view(), temperature.view(), work);
  }
  return {mirror<HostSpace>(temperature), iterations};
}

}  // namespace heat
