#include <cstdio>
#include <utility>
#include <cuda_runtime.h>

enum Cell : unsigned char { Bare, Tree, Burning, Ash };

__global__ void plant(Cell* land, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side) return;
    unsigned h = (x * 73856093u) ^ (y * 19349663u);
    land[y * side + x] = h % 5003 == 0 ? Burning : h % 10 < 7 ? Tree : Bare;
}

__global__ void spread(const Cell* from, Cell* to, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side) return;
    auto alight = [&](int dx, int dy) { return from[(y + dy + side) % side * side + (x + dx + side) % side] == Burning; };
    Cell c = from[y * side + x];
    if (c == Burning) c = Ash;
    else if (c == Tree && (alight(1, 0) || alight(-1, 0) || alight(0, 1) || alight(0, -1))) c = Burning;
    to[y * side + x] = c;
}

__global__ void tally_burnt(const Cell* land, int cells, unsigned* burnt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    bool ash = i < cells && land[i] == Ash;
    unsigned votes = __ballot_sync(~0u, ash);
    if (threadIdx.x % 32 == 0 && votes) atomicAdd(burnt, __popc(votes));
}

static Cell* burn(Cell* land, int side, int hours) {
    Cell* scratch;
    cudaMalloc(&scratch, size_t(side) * side);
    Cell *front = land, *back = scratch;
    for (int hour = 0; hour < hours; ++hour) {
        spread<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(front, back, side);
        std::swap(front, back);
    }
    cudaDeviceSynchronize();
    cudaFree(scratch);
    return front;
}

int main() {
    const int side = 4096, cells = side * side;
    Cell* land;
    unsigned* burnt;
    cudaMalloc(&burnt, sizeof *burnt);
    cudaMalloc(&land, cells);
    cudaMemset(burnt, 0, sizeof *burnt);
    plant<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(land, side);

    const Cell* after = burn(land, side, 15);
    tally_burnt<<<cells / 256, 256>>>(after, cells, burnt);

    unsigned total;
    if (cudaMemcpy(&total, burnt, sizeof total, cudaMemcpyDeviceToHost) != cudaSuccess) {
        fprintf(stderr, "failed: %s\n", cudaGetErrorString(cudaGetLastError()));
        return 1;
    }
    printf("%.2f%% of the land burnt\n", 100.0 * total / cells);
}
