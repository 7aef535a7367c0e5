// Launches a kernel whose parameters need padding, after a round trip through a variable.
struct Window {
    short first;
    double scale;
};

__device__ int bias = 7;

__global__ void shift(char tag, float* values, Window window, int count) {
    if (threadIdx.x < count) values[threadIdx.x + window.first] = tag * window.scale + bias;
}

int main() {
    float* values;
    int count;
    cudaMalloc(&values, 400);
    cudaMemcpyFromSymbol(&count, bias, sizeof count);
    shift<<<dim3(3, 2), 64, 128>>>('x', values, {5, 0.5}, count);
    cudaDeviceSynchronize();
    return cudaGetLastError();
}
