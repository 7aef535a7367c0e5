#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define VX_VERIFY(call) ::vx::Verify((call), #call)

namespace vx
{
inline void Verify(cudaError_t result, const char* call)
{
    if (result == cudaSuccess)
        return;
    std::fprintf(stderr, "%s failed: %s\n", call, cudaGetErrorString(result));
    std::exit(2);
}

template <typename T>
class Buffer
{
public:
    explicit Buffer(size_t count) : m_Count(count) { VX_VERIFY(cudaMalloc(&m_Data, count * sizeof(T))); }
    explicit Buffer(const std::vector<T>& host) : Buffer(host.size())
    {
        VX_VERIFY(cudaMemcpy(m_Data, host.data(), m_Count * sizeof(T), cudaMemcpyHostToDevice));
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { VX_VERIFY(cudaFree(m_Data)); }

    T* Get() const { return m_Data; }
    std::vector<T> Download() const
    {
        std::vector<T> host(m_Count);
        VX_VERIFY(cudaMemcpy(host.data(), m_Data, m_Count * sizeof(T), cudaMemcpyDeviceToHost));
        return host;
    }

private:
    T* m_Data = nullptr;
    size_t m_Count;
};

template <typename Functor>
__global__ void ForEachKernel(int3 extent, Functor functor)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < extent.x && y < extent.y)
        functor(x, y, int(blockIdx.z));
}

// The bounds test lives in the launcher so that no functor has to repeat it.
template <typename Functor>
void ForEach(int3 extent, const Functor& functor)
{
    const dim3 block(16, 8);
    const dim3 grid((extent.x + block.x - 1) / block.x, (extent.y + block.y - 1) / block.y, extent.z);
    ForEachKernel<<<grid, block>>>(extent, functor);
    VX_VERIFY(cudaGetLastError());
}
} // namespace vx
