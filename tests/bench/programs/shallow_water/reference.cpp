#include <algorithm>
#include <array>
#include <cmath>

#include "model.h"

namespace {

using cell = std::array<float, 3>;

// The axis is also the index of the normal discharge: 1 for x and 2 for y.
float speed(const cell& q, int axis, float g) { return std::abs(q[axis] / q[0]) + std::sqrt(g * q[0]); }

cell mirrored(cell q, int axis) {
  q[axis] = -q[axis];
  return q;
}

cell face_flux(const cell& a, const cell& b, int axis, float g) {
  const float s = std::max(speed(a, axis, g), speed(b, axis, g));
  cell flux;
  for (int k = 0; k < 3; ++k) {
    flux[k] = 0.5f * (a[k] * (a[axis] / a[0]) + b[k] * (b[axis] / b[0]) - s * (b[k] - a[k]));
  }
  flux[axis] += 0.25f * g * (a[0] * a[0] + b[0] * b[0]);
  return flux;
}

}  // namespace

double advance_on_host(const model_params& params, int steps, snapshot& water) {
  const auto [nx, ny, dx, dy] = params.grid;
  const float g = params.gravity;
  std::vector<cell> q(water.h.size());
  double elapsed = 0.0;
  for (int step = 0; step < steps; ++step) {
    float rate = 0.0f;
    for (int c = 0; c < nx * ny; ++c) {
      q[c] = {water.h[c], water.hu[c], water.hv[c]};
      rate = std::max({rate, speed(q[c], 1, g) / dx, speed(q[c], 2, g) / dy});
    }
    const float dt = params.cfl / rate;
    for (int c = 0; c < nx * ny; ++c) {
      const cell w = face_flux(c % nx > 0 ? q[c - 1] : mirrored(q[c], 1), q[c], 1, g);
      const cell e = face_flux(q[c], c % nx < nx - 1 ? q[c + 1] : mirrored(q[c], 1), 1, g);
      const cell s = face_flux(c / nx > 0 ? q[c - nx] : mirrored(q[c], 2), q[c], 2, g);
      const cell n = face_flux(q[c], c / nx < ny - 1 ? q[c + nx] : mirrored(q[c], 2), 2, g);
      water.h[c] -= dt / dx * (e[0] - w[0]) + dt / dy * (n[0] - s[0]);
      water.hu[c] -= dt / dx * (e[1] - w[1]) + dt / dy * (n[1] - s[1]);
      water.hv[c] -= dt / dx * (e[2] - w[2]) + dt / dy * (n[2] - s[2]);
    }
    elapsed += dt;
  }
  return elapsed;
}
