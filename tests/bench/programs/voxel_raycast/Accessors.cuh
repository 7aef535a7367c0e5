#pragma once

#include "Scene.h"

namespace vx
{
constexpr int BrickEdge = 8;
constexpr int BrickVoxels = BrickEdge * BrickEdge * BrickEdge;
constexpr int EmptyPage = -1;

template <typename T>
class GridAccessor
{
public:
    VX_HD GridAccessor(T* data, int3 size) : m_Data(data), m_Size(size) {}

    VX_HD bool Contains(int x, int y, int z) const
    {
        return x >= 0 && y >= 0 && z >= 0 && x < m_Size.x && y < m_Size.y && z < m_Size.z;
    }
    VX_HD T& At(int x, int y, int z) const { return m_Data[(size_t(z) * m_Size.y + y) * m_Size.x + x]; }

private:
    T* m_Data;
    int3 m_Size;
};

class BrickAccessor
{
public:
    VX_HD BrickAccessor(GridAccessor<const int> pages, Voxel* pool) : m_Pages(pages), m_Pool(pool) {}

    // Null where no brick is resident.
    VX_HD Voxel* Find(int x, int y, int z) const
    {
        // Division rounds towards zero, so negative coordinates need their own test.
        if (x < 0 || y < 0 || z < 0 || !m_Pages.Contains(x / BrickEdge, y / BrickEdge, z / BrickEdge))
            return nullptr;
        const int slot = m_Pages.At(x / BrickEdge, y / BrickEdge, z / BrickEdge);
        if (slot == EmptyPage)
            return nullptr;
        const int local = ((z % BrickEdge) * BrickEdge + y % BrickEdge) * BrickEdge + x % BrickEdge;
        return m_Pool + size_t(slot) * BrickVoxels + local;
    }

    VX_HD float Fetch(int x, int y, int z) const
    {
        const Voxel* voxel = Find(x, y, z);
        return voxel ? *voxel * (1.0f / VoxelMax) : 0.0f;
    }

    // Bricks have no apron, so each corner goes through the page table.
    VX_HD float Sample(float3 p) const
    {
        const int x = int(floorf(p.x));
        const int y = int(floorf(p.y));
        const int z = int(floorf(p.z));
        float plane[2];
        for (int k = 0; k < 2; ++k)
        {
            const float low = Mix(Fetch(x, y, z + k), Fetch(x + 1, y, z + k), p.x - x);
            const float high = Mix(Fetch(x, y + 1, z + k), Fetch(x + 1, y + 1, z + k), p.x - x);
            plane[k] = Mix(low, high, p.y - y);
        }
        return Mix(plane[0], plane[1], p.z - z);
    }

private:
    GridAccessor<const int> m_Pages;
    Voxel* m_Pool;
};
} // namespace vx
