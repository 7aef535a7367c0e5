// Kernels whose signatures are hard to read.
#include <cstddef>

struct Extent { short rows, columns; };
struct Node { Node* next; double weight; };
struct Volume : Extent {
    static int instances;
    const float* voxels;
    unsigned pitch[2][2];
    const Node& root;
    union { int id; float level; };
};
enum class Mode : signed char { plain, mirrored };

extern "C" __global__ void k(int n, float* __restrict__ out) { out[n] = 0; }

namespace grid {
template <typename T, int N>
__global__ void blur(Volume volume, T* out, Mode, size_t count) { out[count] = volume.voxels[N]; }
}

static __global__ void hidden(long* counter) { ++*counter; }

int main(int argc, char**) {
    Node node{};
    float* out = nullptr;
    k<<<1, 1>>>(argc, out);
    grid::blur<float, 3><<<1, 1>>>(Volume{{1, 2}, out, {}, node, {}}, out, Mode::plain, 4);
    hidden<<<1, 1>>>(nullptr);
}
