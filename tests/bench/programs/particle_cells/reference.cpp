#include <algorithm>
#include <cmath>
#include <numeric>

#include "simulation.h"

// Finds pairs by a sweep along x, so that it shares no logic with the cell lists.
HostState simulateOnHost(const SimParams& params, HostState state, int steps) {
    const int n = params.numParticles;
    const double box[3] = {params.box.x, params.box.y, params.box.z};
    HostField& r = state.position;
    std::vector<int> order(n);
    std::iota(order.begin(), order.end(), 0);
    for (int step = 0; step < steps; ++step) {
        std::sort(order.begin(), order.end(), [&](int a, int b) { return r[0][a] < r[0][b]; });
        for (int a = 0; a < n; ++a) {
            const int i = order[a];
            for (int b = a + 1; b < a + n; ++b) {
                const int j = order[b < n ? b : b - n];
                double d[3] = {double(r[0][j]) - r[0][i] + (b < n ? 0.0 : box[0]), 0.0, 0.0};
                if (d[0] >= params.cutoff) {
                    break;
                }
                const double gapY = std::abs(double(r[1][j]) - r[1][i]);
                if (std::min(gapY, box[1] - gapY) >= params.cutoff) {
                    continue;  // most candidates end here, which keeps the sweep cheap
                }
                for (int axis = 1; axis < 3; ++axis) {
                    d[axis] = double(r[axis][j]) - r[axis][i];
                    if (std::abs(d[axis]) > 0.5 * box[axis]) {
                        d[axis] -= std::copysign(box[axis], d[axis]);
                    }
                }
                const double distance2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
                const double overlap = 1.0 - distance2 / (params.cutoff * params.cutoff);
                for (int axis = 0; overlap > 0.0 && axis < 3; ++axis) {
                    const double kick = params.dt * params.stiffness * overlap * overlap * d[axis];
                    state.velocity[axis][i] -= kick;
                    state.velocity[axis][j] += kick;
                }
            }
        }
        for (int axis = 0; axis < 3; ++axis) {
            for (int i = 0; i < n; ++i) {
                const double moved = r[axis][i] + double(params.dt) * state.velocity[axis][i];
                r[axis][i] = moved - box[axis] * std::floor(moved / box[axis]);
            }
        }
    }
    return state;
}
