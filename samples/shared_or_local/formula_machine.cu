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

enum Op : int { Input, Literal, Save, Recall, Add, Multiply, Divide, Root, Negate };

struct Instruction {
    Op op;
    int operand;
};

__device__ __noinline__ float interpret(const Instruction* code, int length, const float* inputs) {
    float cells[16] = {};
    float top = 0.f, under = 0.f;
    for (int pc = 0; pc < length; ++pc) {
        Instruction now = code[pc];
        switch (now.op) {
            case Input: under = top, top = inputs[now.operand]; break;
            case Literal: under = top, top = now.operand; break;
            case Save: cells[now.operand] = top; break;
            case Recall: under = top, top = cells[now.operand]; break;
            case Add: top += under; break;
            case Multiply: top *= under; break;
            case Divide: top = under / top; break;
            case Root: top = sqrtf(top); break;
            case Negate: top = -top; break;
        }
    }
    return top;
}

__global__ void evaluate(const Instruction* code, int length, const float* table, int width, float* results) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    results[row] = interpret(code, length, table + row * width);
}

int main() {
    const int rows = 256, width = 2;
    std::vector<Instruction> code = {{Input, 0}, {Input, 1}, {Multiply}, {Save, 3}, {Root}};
    code.insert(code.end(), {{Recall, 3}, {Add}});
    code.insert(code.end(), {{Recall, 250000}, {Divide}});

    Instruction* dev_code;
    float *table, *results;
    CUDA_CHECK(cudaMalloc(&dev_code, code.size() * sizeof(Instruction)));
    CUDA_CHECK(cudaMalloc(&table, rows * width * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&results, rows * sizeof(float)));
    CUDA_CHECK(cudaMemcpy(dev_code, code.data(), code.size() * sizeof(Instruction), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemset(table, 0, rows * width * sizeof(float)));

    evaluate<<<rows / 64, 64>>>(dev_code, code.size(), table, width, results);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::printf("%d rows evaluated\n", rows);
    return 0;
}
