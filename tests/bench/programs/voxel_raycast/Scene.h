#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <vector>

#define VX_HD __host__ __device__ inline

namespace vx
{
using Voxel = std::uint16_t;

constexpr float VoxelMax = 65535.0f;
constexpr int TransferSize = 96;

VX_HD float Mix(float a, float b, float t) { return a + (b - a) * t; }
VX_HD unsigned char ToByte(float v) { return (unsigned char)(fminf(v, 1.0f) * 255.0f + 0.5f); }

// Positions are in voxels. Rays are sampled at whole multiples of Step, wherever they enter the volume.
struct Camera
{
    float3 Eye;
    float Step;
    int Width, Height;

    // Looks down +z, pitched and yawed a little so that three faces of the volume show.
    VX_HD float3 StepVector(int px, int py) const
    {
        const float u = (px + 0.5f - 0.5f * Width) / Width * 0.9f + 0.35f;
        const float v = (py + 0.5f - 0.5f * Height) / Width * 0.9f + 0.25f;
        const float scale = Step / sqrtf(u * u + v * v + 1.0f);
        return make_float3(u * scale, v * scale, scale);
    }
};

struct Scene
{
    int3 Size;
    std::vector<Voxel> Density;   // x varies fastest
    std::vector<float4> Transfer; // colour and opacity per step; entry 0 is transparent
    Camera View;
};

Scene MakeScene(int width, int height, int3 size);
std::vector<uchar4> RenderReference(const Scene& scene);
std::vector<uchar4> Render(const Scene& scene);
} // namespace vx
