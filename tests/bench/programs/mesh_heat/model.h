#pragma once

#include <vector>

#include "array.h"

namespace heat {

// An insulated plate of linear triangles, advanced by backward Euler: (M + dt K) u' = M u.
struct Model {
  Array<double, HostSpace> coords;        // node x 2
  Array<int, HostSpace> triangles;        // element x 3, counter-clockwise
  Array<double, HostSpace> conductivity;  // per element
  Array<double, HostSpace> initial;       // per node
  double dt = 0.4;
};

struct Solution {
  Array<double, HostSpace> temperature;
  int iterations;
};

Model make_plate(int nx, int ny);
Solution solve_on_device(const Model& model, int steps);
std::vector<double> solve_on_host(const Model& model, int steps);

}  // namespace heat
