#pragma once

#include <vector>

struct grid_params {
  int nx;
  int ny;
  float dx;
  float dy;
};

struct model_params {
  grid_params grid;
  float gravity = 9.81f;
  float cfl = 0.4f;  // the unsplit scheme is stable up to 0.5
};

// Depth and discharges of the interior cells, row by row.
struct snapshot {
  std::vector<float> h;
  std::vector<float> hu;
  std::vector<float> hv;
};

// Both advance a basin with reflecting walls in place and return the simulated time.
double advance_on_device(const model_params& params, int steps, snapshot& water);
double advance_on_host(const model_params& params, int steps, snapshot& water);
