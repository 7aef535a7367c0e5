#pragma once

#include <vector_types.h>

#include <array>
#include <vector>

struct SimParams {
    int numParticles;
    float3 box;
    int3 cells;  // at least 3 per axis, so the 27 neighbours of a cell are distinct
    float cutoff;
    float stiffness;
    float dt;
};

using HostField = std::array<std::vector<float>, 3>;

struct HostState {
    HostField position;
    HostField velocity;
};

HostState simulateOnDevice(const SimParams& params, const HostState& initial, int steps);
HostState simulateOnHost(const SimParams& params, HostState state, int steps);
