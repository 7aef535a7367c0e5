#include <algorithm>

#include "Accessors.cuh"
#include "Device.cuh"

namespace vx
{
constexpr int TileWidth = 96;
constexpr int TileHeight = 56;
constexpr int MaxSteps = 4096;
constexpr float OpaqueEnough = 0.999f; // what lies behind is worth a quarter of an 8-bit level at most

__constant__ float4 c_Transfer[TransferSize];

__device__ float4 Classify(float density)
{
    const float position = density * (TransferSize - 1);
    const int bin = min(int(position), TransferSize - 2);
    const float t = position - bin;
    const float4 a = c_Transfer[bin];
    const float4 b = c_Transfer[bin + 1];
    return make_float4(Mix(a.x, b.x, t), Mix(a.y, b.y, t), Mix(a.z, b.z, t), Mix(a.w, b.w, t));
}

// Interpolation reaches one voxel past the data, so the slab runs from -1 to size.
__device__ void ClipToSlab(float origin, float step, int size, float& enter, float& leave)
{
    const float inverse = 1.0f / (fabsf(step) < 1e-9f ? 1e-9f : step);
    const float a = (-1.0f - origin) * inverse;
    const float b = (size - origin) * inverse;
    enter = fmaxf(enter, fminf(a, b));
    leave = fminf(leave, fmaxf(a, b));
}

struct FlagOccupied
{
    GridAccessor<const Voxel> Dense;
    GridAccessor<int> Flags;

    __device__ void operator()(int bx, int by, int bz) const
    {
        bool occupied = false;
        for (int i = 0; i < BrickVoxels && !occupied; ++i)
        {
            const int x = bx * BrickEdge + i % BrickEdge;
            const int y = by * BrickEdge + i / BrickEdge % BrickEdge;
            const int z = bz * BrickEdge + i / (BrickEdge * BrickEdge);
            occupied = Dense.Contains(x, y, z) && Dense.At(x, y, z) != 0;
        }
        Flags.At(bx, by, bz) = occupied;
    }
};

// Runs over whole bricks, so the parts that overhang the volume are cleared too.
struct FillBricks
{
    GridAccessor<const Voxel> Dense;
    BrickAccessor Volume;

    __device__ void operator()(int x, int y, int z) const
    {
        if (Voxel* voxel = Volume.Find(x, y, z))
            *voxel = Dense.Contains(x, y, z) ? Dense.At(x, y, z) : Voxel(0);
    }
};

struct MarchTile
{
    BrickAccessor Volume;
    int3 Size;
    Camera View;
    int2 Origin;
    GridAccessor<float4> Tile;

    __device__ void operator()(int x, int y, int) const
    {
        const float3 eye = View.Eye;
        const float3 step = View.StepVector(Origin.x + x, Origin.y + y);
        float enter = 0.0f;
        float leave = MaxSteps;
        ClipToSlab(eye.x, step.x, Size.x, enter, leave);
        ClipToSlab(eye.y, step.y, Size.y, enter, leave);
        ClipToSlab(eye.z, step.z, Size.z, enter, leave);

        float4 sum = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
        for (int k = int(fminf(enter, MaxSteps)); k < leave && sum.w < OpaqueEnough; ++k)
        {
            const float3 p = make_float3(eye.x + k * step.x, eye.y + k * step.y, eye.z + k * step.z);
            const float4 colour = Classify(Volume.Sample(p));
            const float weight = (1.0f - sum.w) * colour.w;
            sum.x += weight * colour.x;
            sum.y += weight * colour.y;
            sum.z += weight * colour.z;
            sum.w += weight;
        }
        Tile.At(x, y, 0) = sum;
    }
};

struct ResolveTile
{
    GridAccessor<float4> Tile;
    int2 Origin;
    GridAccessor<uchar4> Image;

    __device__ void operator()(int x, int y, int) const
    {
        const float4 c = Tile.At(x, y, 0);
        const uchar4 packed = make_uchar4(ToByte(c.x), ToByte(c.y), ToByte(c.z), ToByte(c.w));
        Image.At(Origin.x + x, Origin.y + y, 0) = packed;
    }
};

static int BricksFor(int voxels) { return (voxels + BrickEdge - 1) / BrickEdge; }

std::vector<uchar4> Render(const Scene& scene)
{
    const int3 bricks{BricksFor(scene.Size.x), BricksFor(scene.Size.y), BricksFor(scene.Size.z)};
    const Buffer<Voxel> density(scene.Density);
    const GridAccessor<const Voxel> dense(density.Get(), scene.Size);
    const Buffer<int> flags(size_t(bricks.x) * bricks.y * bricks.z);
    ForEach(bricks, FlagOccupied{dense, {flags.Get(), bricks}});

    // Slots are handed out on the host, which needs their number anyway to size the pool.
    std::vector<int> pages = flags.Download();
    int resident = 0;
    for (int& page : pages)
        page = page ? resident++ : EmptyPage;
    const Buffer<int> pageTable(pages);
    const Buffer<Voxel> pool(size_t(std::max(resident, 1)) * BrickVoxels);
    const BrickAccessor volume({pageTable.Get(), bricks}, pool.Get());
    ForEach({bricks.x * BrickEdge, bricks.y * BrickEdge, bricks.z * BrickEdge}, FillBricks{dense, volume});
    VX_VERIFY(cudaMemcpyToSymbol(c_Transfer, scene.Transfer.data(), TransferSize * sizeof(float4)));

    // Tiles keep each launch short and the floating-point target small.
    const Camera& view = scene.View;
    const Buffer<float4> tileStorage(TileWidth * TileHeight);
    const Buffer<uchar4> imageStorage(size_t(view.Width) * view.Height);
    const GridAccessor<float4> tile(tileStorage.Get(), {TileWidth, TileHeight, 1});
    const GridAccessor<uchar4> image(imageStorage.Get(), {view.Width, view.Height, 1});
    for (int top = 0; top < view.Height; top += TileHeight)
        for (int left = 0; left < view.Width; left += TileWidth)
        {
            const int columns = std::min(TileWidth, view.Width - left);
            const int rows = std::min(TileHeight, view.Height - top);
            ForEach({columns, rows, 1}, MarchTile{volume, scene.Size, view, {left, top}, tile});
            ForEach({columns, rows, 1}, ResolveTile{tile, {left, top}, image});
        }
    return imageStorage.Download();
}
} // namespace vx
