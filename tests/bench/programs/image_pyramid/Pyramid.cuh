#pragma once

#include "Image.cuh"

constexpr int tileWidth = 32;
constexpr int tileHeight = 8;
constexpr int blurRadius = 2;
constexpr int blurTaps = 2 * blurRadius + 1;

/// Binomial filter over pixels that lie `step` apart, which lets rows and columns share it.
template <typename P>
__device__ P binomial(const P* first, int step)
{
    const unsigned weights[blurTaps] = {1, 4, 6, 4, 1};
    P result;
    for (int ch = 0; ch < P::channels; ++ch)
    {
        unsigned sum = 0;
        for (int tap = 0; tap < blurTaps; ++tap)
            sum += weights[tap] * first[tap * step].c[ch];
        result.c[ch] = static_cast<typename P::Sample>((sum + 8) / 16);
    }
    return result;
}

template <typename P>
__global__ void blurRows(ImageView<P> src, ImageView<P> dst)
{
    constexpr int span = tileWidth + 2 * blurRadius;
    __shared__ P tile[tileHeight][span];
    const int left = blockIdx.x * tileWidth;
    const int x = left + threadIdx.x;
    const int y = blockIdx.y * tileHeight + threadIdx.y;

    // Threads beyond the image still load, because their neighbours need the apron.
    for (int i = threadIdx.x; i < span; i += tileWidth)
        tile[threadIdx.y][i] = src.clamped(left + i - blurRadius, y);
    __syncthreads();

    if (x < dst.width && y < dst.height)
        dst.at(x, y) = binomial(&tile[threadIdx.y][threadIdx.x], 1);
}

template <typename P>
__global__ void blurColumns(ImageView<P> src, ImageView<P> dst)
{
    constexpr int span = tileHeight + 2 * blurRadius;
    __shared__ P tile[span * tileWidth];
    const int top = blockIdx.y * tileHeight;
    const int x = blockIdx.x * tileWidth + threadIdx.x;
    const int y = top + threadIdx.y;

    for (int j = threadIdx.y; j < span; j += tileHeight)
        tile[j * tileWidth + threadIdx.x] = src.clamped(x, top + j - blurRadius);
    __syncthreads();

    if (x < dst.width && y < dst.height)
        dst.at(x, y) = binomial(&tile[threadIdx.y * tileWidth + threadIdx.x], tileWidth);
}

template <typename P>
__global__ void decimate(ImageView<P> src, ImageView<P> dst)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < dst.width && y < dst.height)
        dst.at(x, y) = src.at(2 * x, 2 * y);
}

/// Odd sizes round up, so that the last row and column are still sampled.
template <typename P>
Image<P> pyramidDown(const Image<P>& src)
{
    Image<P> horizontal(src.width(), src.height());
    Image<P> blurred(src.width(), src.height());
    Image<P> half(divUp(src.width(), 2), divUp(src.height(), 2));

    const dim3 block(tileWidth, tileHeight);
    blurRows<<<horizontal.gridFor(block), block>>>(src.view(), horizontal.view());
    checkCuda(cudaGetLastError());
    blurColumns<<<blurred.gridFor(block), block>>>(horizontal.view(), blurred.view());
    checkCuda(cudaGetLastError());
    decimate<<<half.gridFor(block), block>>>(blurred.view(), half.view());
    checkCuda(cudaGetLastError());

    // The intermediates are freed on return.
    checkCuda(cudaDeviceSynchronize());
    return half;
}
