#include <algorithm>

#include "array2d.cuh"
#include "model.h"
#include "parallel_for.cuh"

namespace {

struct conserved {
  float h;
  float hu;
  float hv;
};

struct state_view {
  view2d<float> h;
  view2d<float> hu;
  view2d<float> hv;

  __device__ conserved load(int i, int j) const { return {h(i, j), hu(i, j), hv(i, j)}; }

  __device__ void store(int i, int j, conserved q) const {
    h(i, j) = q.h;
    hu(i, j) = q.hu;
    hv(i, j) = q.hv;
  }
};

struct state {
  state(shape extent, arena_allocator<float> pool) : h(extent, pool), hu(extent, pool), hv(extent, pool) {}

  static std::size_t footprint(shape extent) { return 3 * arena::padded(extent.size() * sizeof(float)); }
  state_view view() const { return {h.view(), hu.view(), hv.view()}; }

  array2d<float> h;
  array2d<float> hu;
  array2d<float> hv;
};

// Exchanging the discharges lets the x flux serve the y direction too.
__device__ conserved transposed(conserved q) { return {q.h, q.hv, q.hu}; }

__device__ float wave_speed(conserved q, float gravity) { return fabsf(q.hu / q.h) + sqrtf(gravity * q.h); }

__device__ conserved physical_flux(conserved q, float gravity) {
  const float u = q.hu / q.h;
  return {q.hu, q.hu * u + 0.5f * gravity * q.h * q.h, q.hv * u};
}

__device__ conserved rusanov_flux(conserved left, conserved right, float gravity) {
  const conserved fl = physical_flux(left, gravity);
  const conserved fr = physical_flux(right, gravity);
  const float speed = fmaxf(wave_speed(left, gravity), wave_speed(right, gravity));
  conserved flux;
  flux.h = 0.5f * (fl.h + fr.h - speed * (right.h - left.h));
  flux.hu = 0.5f * (fl.hu + fr.hu - speed * (right.hu - left.hu));
  flux.hv = 0.5f * (fl.hv + fr.hv - speed * (right.hv - left.hv));
  return flux;
}

// The stencil has no diagonal neighbours, so the corner ghosts can be left alone.
void reflect_walls(grid_params grid, state_view q) {
  parallel_for(grid.ny, [=] __device__(int j) {
    const conserved west = q.load(0, j);
    const conserved east = q.load(grid.nx - 1, j);
    q.store(-1, j, {west.h, -west.hu, west.hv});
    q.store(grid.nx, j, {east.h, -east.hu, east.hv});
  });
  parallel_for(grid.nx, [=] __device__(int i) {
    const conserved south = q.load(i, 0);
    const conserved north = q.load(i, grid.ny - 1);
    q.store(i, -1, {south.h, south.hu, -south.hv});
    q.store(i, grid.ny, {north.h, north.hu, -north.hv});
  });
}

// One thread per column keeps the loads coalesced and leaves a single row for the host to reduce.
float stable_time_step(model_params params, state_view q, const array2d<float>& column_rates) {
  const view2d<float> rates = column_rates.view();
  parallel_for(params.grid.nx, [=] __device__(int i) {
    float rate = 0.0f;
    for (int j = 0; j < params.grid.ny; ++j) {
      const conserved cell = q.load(i, j);
      rate = fmaxf(rate, wave_speed(cell, params.gravity) / params.grid.dx);
      rate = fmaxf(rate, wave_speed(transposed(cell), params.gravity) / params.grid.dy);
    }
    rates(i, 0) = rate;
  });
  const std::vector<float> host_rates = column_rates.download();
  return params.cfl / *std::max_element(host_rates.begin(), host_rates.end());
}

// Face (i, j) lies on the low side of cell (i, j).
void compute_fluxes(model_params params, state_view q, state_view fx, state_view fy) {
  parallel_for(params.grid.nx + 1, params.grid.ny, [=] __device__(int i, int j) {
    fx.store(i, j, rusanov_flux(q.load(i - 1, j), q.load(i, j), params.gravity));
  });
  parallel_for(params.grid.nx, params.grid.ny + 1, [=] __device__(int i, int j) {
    const conserved below = transposed(q.load(i, j - 1));
    const conserved above = transposed(q.load(i, j));
    fy.store(i, j, transposed(rusanov_flux(below, above, params.gravity)));
  });
}

void apply_fluxes(grid_params grid, float dt, state_view fx, state_view fy, state_view q) {
  const float rx = dt / grid.dx;
  const float ry = dt / grid.dy;
  parallel_for(grid.nx, grid.ny, [=] __device__(int i, int j) {
    const conserved west = fx.load(i, j);
    const conserved east = fx.load(i + 1, j);
    const conserved south = fy.load(i, j);
    const conserved north = fy.load(i, j + 1);
    q.h(i, j) -= rx * (east.h - west.h) + ry * (north.h - south.h);
    q.hu(i, j) -= rx * (east.hu - west.hu) + ry * (north.hu - south.hu);
    q.hv(i, j) -= rx * (east.hv - west.hv) + ry * (north.hv - south.hv);
  });
}

}  // namespace

double advance_on_device(const model_params& params, int steps, snapshot& water) {
  const grid_params& grid = params.grid;
  const shape cells{grid.nx, grid.ny, 1};
  const shape x_faces{grid.nx + 1, grid.ny, 0};
  const shape y_faces{grid.nx, grid.ny + 1, 0};
  const shape one_row{grid.nx, 1, 0};

  std::size_t capacity = state::footprint(cells);
  capacity += state::footprint(x_faces) + state::footprint(y_faces);
  capacity += arena::padded(one_row.size() * sizeof(float));
  arena memory(capacity);
  arena_allocator<float> pool(memory);
  state q(cells, pool);
  state fx(x_faces, pool);
  state fy(y_faces, pool);
  array2d<float> column_rates(one_row, pool);

  q.h.upload(water.h);
  q.hu.upload(water.hu);
  q.hv.upload(water.hv);
  double elapsed = 0.0;
  for (int step = 0; step < steps; ++step) {
    const float dt = stable_time_step(params, q.view(), column_rates);
    reflect_walls(grid, q.view());
    compute_fluxes(params, q.view(), fx.view(), fy.view());
    apply_fluxes(grid, dt, fx.view(), fy.view(), q.view());
    elapsed += dt;
  }
  water = {q.h.download(), q.hu.download(), q.hv.download()};
  return elapsed;
}
