#pragma once

#include "Image.cuh"

constexpr int binBits = 8;
constexpr int binCount = 1 << binBits;

/// Deep samples are binned by their top bits, so that the histograms fit in shared memory.
template <typename P>
__device__ int binIndex(const P& pixel, int ch)
{
    return ch * binCount + (pixel.c[ch] >> (P::bits - binBits));
}

/// One block per row; private counts keep most of the atomics out of global memory.
template <typename P>
__global__ void countSamples(ImageView<P> image, unsigned* histogram)
{
    constexpr int entries = P::channels * binCount;
    __shared__ unsigned counts[entries];
    for (int i = threadIdx.x; i < entries; i += blockDim.x)
        counts[i] = 0;
    __syncthreads();

    const P* row = image.row(blockIdx.x);
    for (int x = threadIdx.x; x < image.width; x += blockDim.x)
        for (int ch = 0; ch < P::channels; ++ch)
            atomicAdd(&counts[binIndex(row[x], ch)], 1u);
    __syncthreads();

    for (int i = threadIdx.x; i < entries; i += blockDim.x)
        atomicAdd(&histogram[i], counts[i]);
}

/// One block per channel and one thread per bin.
template <typename P>
__global__ void buildCurves(const unsigned* histogram, typename P::Sample* curves)
{
    __shared__ unsigned cumulative[binCount];
    const int bin = threadIdx.x;
    const int entry = blockIdx.x * binCount + bin;
    cumulative[bin] = histogram[entry];
    __syncthreads();

    for (int distance = 1; distance < binCount; distance *= 2)
    {
        const unsigned earlier = bin >= distance ? cumulative[bin - distance] : 0;
        __syncthreads();
        cumulative[bin] += earlier;
        __syncthreads();
    }

    const std::uint64_t scaled = static_cast<std::uint64_t>(cumulative[bin]) * P::maxValue;
    curves[entry] = static_cast<typename P::Sample>(scaled / cumulative[binCount - 1]);
}

template <typename P>
__global__ void applyCurves(ImageView<P> src, const typename P::Sample* curves, ImageView<P> dst)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= src.width || y >= src.height)
        return;

    P pixel = src.at(x, y);
    for (int ch = 0; ch < P::channels; ++ch)
        pixel.c[ch] = curves[binIndex(pixel, ch)];
    dst.at(x, y) = pixel;
}

/// Equalises each channel on its own, which also removes a colour cast.
template <typename P>
Image<P> equalise(const Image<P>& src)
{
    const auto histogram = allocateZeroed<unsigned>(P::channels * binCount);
    const auto curves = allocateZeroed<typename P::Sample>(P::channels * binCount);
    Image<P> result(src.width(), src.height());

    countSamples<<<src.height(), 128>>>(src.view(), histogram.get());
    checkCuda(cudaGetLastError());
    buildCurves<P><<<P::channels, binCount>>>(histogram.get(), curves.get());
    checkCuda(cudaGetLastError());
    const dim3 block(64, 4);
    applyCurves<<<src.gridFor(block), block>>>(src.view(), curves.get(), result.view());
    checkCuda(cudaGetLastError());

    // The tables are freed on return.
    checkCuda(cudaDeviceSynchronize());
    return result;
}
