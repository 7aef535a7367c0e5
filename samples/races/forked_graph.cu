// Captures a step whose neighbour list is built on a side branch, and replays it.
#include <cstdio>
#include <cuda_runtime.h>

constexpr int kAtoms = 2048;

__global__ void find_neighbours(int* neighbours, int passes) {
    const int atom = blockIdx.x * blockDim.x + threadIdx.x;
    float reach = atom;
    for (int pass = 0; pass < passes; ++pass) reach = sqrtf(reach + 2.f);
    neighbours[atom] = (atom + int(reach)) % kAtoms;
}

__global__ void add_forces(const int* neighbours, const float* charges, float* forces) {
    const int atom = blockIdx.x * blockDim.x + threadIdx.x;
    forces[atom] += charges[neighbours[atom]];
}

int main() {
    cudaStream_t stream, side;
    cudaStreamCreate(&stream);
    cudaStreamCreate(&side);
    cudaEvent_t forked, joined;
    cudaEventCreate(&forked);
    cudaEventCreate(&joined);
    int* neighbours;
    float *charges, *forces;
    cudaMalloc(&neighbours, kAtoms * sizeof(int));
    cudaMalloc(&charges, kAtoms * sizeof(float));
    cudaMalloc(&forces, kAtoms * sizeof(float));
    cudaMemset(charges, 0, kAtoms * sizeof(float));
    cudaMemset(forces, 0, kAtoms * sizeof(float));

    cudaGraph_t graph;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemsetAsync(neighbours, 0x7f, kAtoms * sizeof(int), stream);
    cudaEventRecord(forked, stream);
    cudaStreamWaitEvent(side, forked);
    find_neighbours<<<kAtoms / 128, 128, 0, side>>>(neighbours, 200000);
    cudaEventRecord(joined, side);
    add_forces<<<kAtoms / 128, 128, 0, stream>>>(neighbours, charges, forces);
    cudaStreamWaitEvent(stream, joined);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphExec_t step;
    cudaGraphInstantiate(&step, graph);
    for (int i = 0; i < 5; ++i) cudaGraphLaunch(step, stream);
    if (cudaStreamSynchronize(stream) != cudaSuccess) return 1;
    std::puts("stepped");
}
