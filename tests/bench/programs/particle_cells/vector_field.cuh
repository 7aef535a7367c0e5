#pragma once

#include "device_pool.h"
#include "simulation.h"

struct FieldView {
    float* x;
    float* y;
    float* z;

    __device__ float3 load(int i) const { return make_float3(x[i], y[i], z[i]); }
    __device__ void store(int i, float3 value) const {
        x[i] = value.x;
        y[i] = value.y;
        z[i] = value.z;
    }
};

// One array per component keeps per-particle accesses coalesced.
class VectorField {
public:
    VectorField(DevicePool& pool, int count) : x_(pool, count), y_(pool, count), z_(pool, count) {}
    VectorField(DevicePool& pool, const HostField& h) : x_(pool, h[0]), y_(pool, h[1]), z_(pool, h[2]) {}

    FieldView view() const { return {x_.data(), y_.data(), z_.data()}; }
    HostField toHost() const { return {x_.toHost(), y_.toHost(), z_.toHost()}; }

private:
    PoolArray<float> x_, y_, z_;
};
