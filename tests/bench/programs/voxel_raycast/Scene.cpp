#include "Scene.h"

#include <algorithm>
#include <random>

namespace vx
{
Scene MakeScene(int width, int height, int3 size)
{
    Scene scene{size, std::vector<Voxel>(size_t(size.x) * size.y * size.z), {}, {}};
    std::mt19937 rng(1859);
    std::uniform_real_distribution<float> unit(0.0f, 1.0f);

    // Scattered blobs leave many bricks empty, and some are cut by the faces of the volume.
    for (int blob = 0; blob < 23; ++blob)
    {
        const float3 c{unit(rng) * size.x, unit(rng) * size.y, unit(rng) * size.z};
        const float radius = 2.0f + (0.1f + 0.15f * unit(rng)) * std::min({size.x, size.y, size.z});
        for (int z = std::max(0, int(c.z - radius)); z < size.z && z < c.z + radius; ++z)
            for (int y = std::max(0, int(c.y - radius)); y < size.y && y < c.y + radius; ++y)
                for (int x = std::max(0, int(c.x - radius)); x < size.x && x < c.x + radius; ++x)
                {
                    const float falloff = 1.0f - std::hypot(x - c.x, y - c.y, z - c.z) / radius;
                    Voxel& voxel = scene.Density[(size_t(z) * size.y + y) * size.x + x];
                    voxel = std::max(voxel, Voxel(std::clamp(1.5f * falloff, 0.0f, 1.0f) * VoxelMax));
                }
    }
    for (int i = 0; i < TransferSize; ++i)
    {
        const float t = float(i) / (TransferSize - 1);
        scene.Transfer.push_back({t, 0.5f + 0.5f * std::sin(9.0f * t), 1.0f - t, 0.35f * t});
    }
    const float distance = 1.3f * std::max({size.x, size.y, size.z});
    const float3 eye{0.5f * size.x - 0.35f * distance, 0.5f * size.y - 0.25f * distance,
                     0.5f * size.z - distance};
    scene.View = {eye, 0.9f, width, height};
    return scene;
}

static float DenseSample(const Scene& scene, float x, float y, float z)
{
    const int3 n = scene.Size;
    if (x <= -1.0f || y <= -1.0f || x >= n.x || y >= n.y)
        return 0.0f;
    const int3 base{int(std::floor(x)), int(std::floor(y)), int(std::floor(z))};
    float sum = 0.0f;
    for (int k = std::max(base.z, 0); k < std::min(base.z + 2, n.z); ++k)
        for (int j = std::max(base.y, 0); j < std::min(base.y + 2, n.y); ++j)
            for (int i = std::max(base.x, 0); i < std::min(base.x + 2, n.x); ++i)
                sum += (1.0f - std::abs(x - i)) * (1.0f - std::abs(y - j)) * (1.0f - std::abs(z - k)) *
                       scene.Density[(size_t(k) * n.y + j) * n.x + i];
    return sum / VoxelMax;
}

// Marches the dense grid from its front plane to its back plane, with no early exit.
std::vector<uchar4> RenderReference(const Scene& scene)
{
    const Camera& view = scene.View;
    std::vector<uchar4> image;
    for (int pixel = 0; pixel < view.Width * view.Height; ++pixel)
    {
        const float3 d = view.StepVector(pixel % view.Width, pixel / view.Width);
        float4 sum{};
        for (int k = int((-1.0f - view.Eye.z) / d.z); view.Eye.z + k * d.z < scene.Size.z; ++k)
        {
            const float v =
                DenseSample(scene, view.Eye.x + k * d.x, view.Eye.y + k * d.y, view.Eye.z + k * d.z);
            if (v == 0.0f)
                continue;
            const int bin = std::min(int(v * (TransferSize - 1)), TransferSize - 2);
            const float t = v * (TransferSize - 1) - bin;
            const float4 a = scene.Transfer[bin];
            const float4 b = scene.Transfer[bin + 1];
            const float w = (1.0f - sum.w) * Mix(a.w, b.w, t);
            sum = {sum.x + w * Mix(a.x, b.x, t), sum.y + w * Mix(a.y, b.y, t), sum.z + w * Mix(a.z, b.z, t),
                   sum.w + w};
        }
        image.push_back({ToByte(sum.x), ToByte(sum.y), ToByte(sum.z), ToByte(sum.w)});
    }
    return image;
}
} // namespace vx
