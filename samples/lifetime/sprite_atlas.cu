#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

struct Sheet { unsigned* texels; int side; };
struct Sprite { const unsigned* texels; int side, u, v; };

__global__ void draw_sprites(const Sprite* sprites, unsigned* canvas) {
    Sprite sprite = sprites[blockIdx.x];
    unsigned colour = sprite.texels[(sprite.v + threadIdx.y) * sprite.side + sprite.u + threadIdx.x];
    canvas[(blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x] = colour | 0xff000000u;
}

static Sheet load_sheet(int side, int shade) {
    Sheet sheet{nullptr, side};
    CUDA_CHECK(cudaMalloc(&sheet.texels, sizeof(unsigned) * side * side));
    CUDA_CHECK(cudaMemset(sheet.texels, shade, sizeof(unsigned) * side * side));
    return sheet;
}

static void reload(Sheet& sheet, int shade) {
    Sheet fresh = load_sheet(sheet.side, shade);
    CUDA_CHECK(cudaFree(sheet.texels));
    sheet = fresh;
}

static unsigned render(const Sprite* sprites, int count, unsigned* canvas) {
    draw_sprites<<<count, dim3(16, 16)>>>(sprites, canvas);
    unsigned corner;
    CUDA_CHECK(cudaMemcpy(&corner, canvas, sizeof(corner), cudaMemcpyDeviceToHost));
    return corner;
}

int main() {
    const int count = 48;
    Sheet sheets[] = {load_sheet(2048, 0x30), load_sheet(4096, 0x60)};
    std::vector<Sprite> scene;
    for (int s = 0; s < count; ++s) {
        const Sheet& sheet = sheets[s % 2];
        scene.push_back({sheet.texels, sheet.side, 16 * s, 32 * s});
    }

    Sprite* sprites;
    unsigned* canvas;
    CUDA_CHECK(cudaMalloc(&sprites, count * sizeof(Sprite)));
    CUDA_CHECK(cudaMalloc(&canvas, count * 16 * 16 * sizeof(unsigned)));
    CUDA_CHECK(cudaMemcpy(sprites, scene.data(), count * sizeof(Sprite), cudaMemcpyHostToDevice));

    std::printf("day: %08x\n", render(sprites, count, canvas));
    reload(sheets[1], 0x10);
    std::printf("night: %08x\n", render(sprites, count, canvas));
    return 0;
}
