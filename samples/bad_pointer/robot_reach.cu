#include <cstdio>
#include <cuda_runtime.h>

struct Arm {
    int joints;
    float base_height;
    const float* links;
};

__constant__ Arm c_arm;

__global__ void sample_angles(float* angles, int total) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < total) angles[i] = 1.5f * __sinf(i * 12.9898f);
}

__global__ void tip_positions(const float* angles, float2* tips, int poses) {
    int pose = blockIdx.x * blockDim.x + threadIdx.x;
    if (pose >= poses) return;
    float2 tip = {0.f, c_arm.base_height};
    float heading = 0.f;
    for (int j = 0; j < c_arm.joints; ++j) {
        heading += angles[j * poses + pose];
        float length = c_arm.links[j];
        tip.x += length * __cosf(heading);
        tip.y += length * __sinf(heading);
    }
    tips[pose] = tip;
}

static int configure_arm(float tool_length) {
    float lengths[] = {0.42f, 0.39f, 0.11f, 0.09f, tool_length};
    Arm arm;
    arm.joints = sizeof lengths / sizeof lengths[0];
    arm.base_height = 0.16f;
    arm.links = lengths;
    cudaMemcpyToSymbol(c_arm, &arm, sizeof arm);
    return arm.joints;
}

int main() {
    const int poses = 50000;
    const int joints = configure_arm(0.2f);

    float* angles;
    float2* tips;
    cudaMalloc(&angles, sizeof(float) * joints * poses);
    cudaMalloc(&tips, sizeof(float2) * poses);
    sample_angles<<<(joints * poses + 255) / 256, 256>>>(angles, joints * poses);
    tip_positions<<<(poses + 255) / 256, 256>>>(angles, tips, poses);

    float2 first;
    cudaError_t e = cudaMemcpy(&first, tips, sizeof first, cudaMemcpyDeviceToHost);
    if (e == cudaSuccess) printf("pose 0 reaches (%.3f, %.3f)\n", first.x, first.y);
    else fprintf(stderr, "kinematics: %s\n", cudaGetErrorString(e));
    return e == cudaSuccess ? 0 : 1;
}
