#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "simulation.h"

int main(int argc, char** argv) {
    if (argc != 6) {
        std::fprintf(stderr, "usage: %s particles box_x box_y box_z steps\n", argv[0]);
        return 2;
    }
    const float box[3] = {float(std::atof(argv[2])), float(std::atof(argv[3])), float(std::atof(argv[4]))};
    const int steps = std::atoi(argv[5]);
    SimParams params{};
    params.numParticles = std::atoi(argv[1]);
    params.cutoff = 1.1f;
    params.stiffness = 25.0f;
    params.dt = 0.02f;
    params.box = {box[0], box[1], box[2]};
    params.cells = {int(box[0] / params.cutoff), int(box[1] / params.cutoff), int(box[2] / params.cutoff)};
    if (params.numParticles < 1 || params.cells.x < 3 || params.cells.y < 3 || params.cells.z < 3) {
        std::fprintf(stderr, "need at least one particle and a box three cutoffs wide\n");
        return 2;
    }

    std::mt19937 rng(7411);
    std::uniform_real_distribution<float> unit(0.0f, 1.0f);
    HostState initial;
    for (int axis = 0; axis < 3; ++axis) {
        for (int i = 0; i < params.numParticles; ++i) {
            initial.position[axis].push_back(box[axis] * unit(rng));
            initial.velocity[axis].push_back(4.0f * unit(rng) - 2.0f);
        }
    }

    const HostState got = simulateOnDevice(params, initial, steps);
    const HostState want = simulateOnHost(params, initial, steps);
    int mismatches = 0;
    for (int axis = 0; axis < 3; ++axis) {
        for (int i = 0; i < params.numParticles; ++i) {
            // The two runs may leave a particle on opposite sides of a periodic wall.
            const float dr = std::remainder(got.position[axis][i] - want.position[axis][i], box[axis]);
            const float dv = got.velocity[axis][i] - want.velocity[axis][i];
            mismatches += !(std::abs(dr) < 2e-4f && std::abs(dv) < 1e-3f);
        }
    }
    std::printf("%d particles, %d steps: %d mismatches\n", params.numParticles, steps, mismatches);
    return mismatches == 0 ? 0 : 1;
}
