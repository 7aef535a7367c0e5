#include <cmath>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

struct Gate {
    int start, end;
    int samples() const { return start - end; }
};

__global__ void cut_window(const float* traces, int trace_length, int start, int end, float* window) {
    const float* trace = traces + size_t(blockIdx.x) * trace_length;
    float* out = window + size_t(blockIdx.x) * (end - start);
    for (int t = start + threadIdx.x; t < end; t += blockDim.x) {
        float taper = fminf(1.f, fminf(t - start, end - 1 - t) / 20.f);
        out[t - start] = taper * trace[t];
    }
}

__global__ void stack_traces(const float* window, int geophones, int length, float* stack) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t >= length) return;
    float sum = 0.f;
    for (int g = 0; g < geophones; ++g) sum += window[g * length + t];
    stack[t] = sum / geophones;
}

int main() {
    const int geophones = 96, trace_length = 4000;
    std::vector<float> shot(geophones * trace_length);
    for (size_t i = 0; i < shot.size(); ++i) shot[i] = std::sin(0.05f * (i % trace_length));

    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    float *traces = nullptr, *stack = nullptr, *window = nullptr;
    cudaMallocAsync(&traces, shot.size() * sizeof(float), stream);
    cudaMallocAsync(&stack, trace_length * sizeof(float), stream);
    cudaMemcpyAsync(traces, shot.data(), shot.size() * sizeof(float), cudaMemcpyHostToDevice, stream);

    const Gate reflection{1200, 1800};
    cudaMalloc(&window, sizeof(float) * geophones * unsigned(reflection.samples()));
    cut_window<<<geophones, 128, 0, stream>>>(traces, trace_length, reflection.start, reflection.end, window);
    stack_traces<<<(trace_length + 127) / 128, 128, 0, stream>>>(window, geophones, reflection.end - reflection.start, stack);

    float amplitude = 0.f;
    cudaMemcpyAsync(&amplitude, stack + 300, sizeof amplitude, cudaMemcpyDeviceToHost, stream);
    if (cudaError_t err = cudaStreamSynchronize(stream)) {
        fprintf(stderr, "stacking failed: %s\n", cudaGetErrorString(err));
        return 1;
    }
    printf("stacked amplitude %.4f\n", amplitude);
    for (float* p : {traces, stack, window}) cudaFree(p);
}
