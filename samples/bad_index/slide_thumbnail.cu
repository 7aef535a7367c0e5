#include <cstdint>
#include <cstdio>
#include <cuda_runtime.h>

struct Slide {
    uint8_t* rgb;
    int width, height;

    size_t bytes() const { return size_t(width) * height * 3; }
    __device__ const uint8_t* pixel(int x, int y) const {
        ptrdiff_t offset = (y * width + x) * 3;
        return rgb + offset;
    }
};

struct Shrink {
    Slide slide;
    int factor;
    uint8_t* grey;

    __device__ void operator()(int x, int y, int columns) const {
        const uint8_t* p = slide.pixel(x * factor + factor / 2, y * factor + factor / 2);
        int weighted = 77 * p[0] + 150 * p[1] + 29 * p[2];
        grey[y * columns + x] = weighted >> 8;
    }
};

template <typename Op>
__global__ void for_each_pixel(int columns, int rows, Op op) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < columns && y < rows) op(x, y, columns);
}

#define TRY(call) \
    if (cudaError_t e = (call)) return fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(e)), 1

int main() {
    Slide slide{nullptr, 32000, 28000};
    const int factor = 100, columns = slide.width / factor, rows = slide.height / factor;

    uint8_t* thumbnail;
    TRY(cudaMalloc(&thumbnail, columns * rows));
    TRY(cudaMalloc(&slide.rgb, slide.bytes()));
    TRY(cudaMemset(slide.rgb, 0xe6, slide.bytes()));

    dim3 block(16, 16), grid((columns + 15) / 16, (rows + 15) / 16);
    for_each_pixel<<<grid, block>>>(columns, rows, Shrink{slide, factor, thumbnail});

    uint8_t corner;
    TRY(cudaMemcpy(&corner, thumbnail + columns * rows - 1, 1, cudaMemcpyDeviceToHost));
    printf("%d x %d thumbnail, corner %d\n", columns, rows, corner);
    TRY(cudaFree(slide.rgb));
    TRY(cudaFree(thumbnail));
}
