#pragma once

#include "Check.h"
#include "Pixel.h"

#include <memory>

inline int divUp(int n, int d) { return (n + d - 1) / d; }

struct DeviceDeleter
{
    void operator()(void* p) const { checkCuda(cudaFree(p)); }
};

template <typename T>
using DevicePtr = std::unique_ptr<T, DeviceDeleter>;

template <typename T>
DevicePtr<T> allocateZeroed(std::size_t count)
{
    T* p = nullptr;
    checkCuda(cudaMalloc(&p, count * sizeof(T)));
    checkCuda(cudaMemset(p, 0, count * sizeof(T)));
    return DevicePtr<T>(p);
}

template <typename P>
struct ImageView
{
    unsigned char* data;
    std::size_t pitch;  ///< In bytes, because it need not be a multiple of a three-byte pixel.
    int width;
    int height;

    __device__ P* row(int y) const { return reinterpret_cast<P*>(data + y * pitch); }
    __device__ P& at(int x, int y) const { return row(y)[x]; }

    /// Repeats the edge pixels outwards, so that borders do not darken.
    __device__ P clamped(int x, int y) const
    {
        const int cx = min(max(x, 0), width - 1);
        const int cy = min(max(y, 0), height - 1);
        return at(cx, cy);
    }
};

template <typename P>
class Image
{
public:
    Image(int width, int height)
        : m_width(width)
        , m_height(height)
        , m_rowBytes(width * sizeof(P))
        , m_pitch((m_rowBytes + rowAlignment - 1) / rowAlignment * rowAlignment)
        , m_sizeBytes(m_pitch * height)
        , m_data(allocateZeroed<unsigned char>(m_sizeBytes))
    {
    }

    int width() const { return m_width; }
    int height() const { return m_height; }
    ImageView<P> view() const { return {m_data.get(), m_pitch, m_width, m_height}; }
    dim3 gridFor(dim3 block) const { return dim3(divUp(m_width, block.x), divUp(m_height, block.y)); }

    void upload(const HostImage<P>& host)
    {
        checkCuda(cudaMemcpy2D(m_data.get(), m_pitch, host.pixels.data(), m_rowBytes, m_rowBytes, m_height,
                               cudaMemcpyHostToDevice));
    }

    HostImage<P> download() const
    {
        HostImage<P> host(m_width, m_height);
        checkCuda(cudaMemcpy2D(host.pixels.data(), m_rowBytes, m_data.get(), m_pitch, m_rowBytes, m_height,
                               cudaMemcpyDeviceToHost));
        return host;
    }

private:
    static constexpr std::size_t rowAlignment = 128;  // each row starts on a cache line

    int m_width;
    int m_height;
    std::size_t m_rowBytes;
    std::size_t m_pitch;
    std::size_t m_sizeBytes;
    DevicePtr<unsigned char> m_data;
};
