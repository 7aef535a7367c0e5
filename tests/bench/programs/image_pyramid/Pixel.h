#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

/// Interleaved unsigned samples. Integer arithmetic keeps results identical on every processor.
template <typename T, int N>
struct Pixel
{
    using Sample = T;
    static constexpr int channels = N;
    static constexpr int bits = 8 * sizeof(T);
    static constexpr unsigned maxValue = (1u << bits) - 1;

    T c[N];
};

using Rgb8 = Pixel<std::uint8_t, 3>;
using DualBand16 = Pixel<std::uint16_t, 2>;

/// Tightly packed image in host memory.
template <typename P>
struct HostImage
{
    HostImage(int w, int h) : width(w), height(h), pixels(static_cast<std::size_t>(w) * h) {}

    P& at(int x, int y) { return pixels[static_cast<std::size_t>(y) * width + x]; }
    const P& at(int x, int y) const { return pixels[static_cast<std::size_t>(y) * width + x]; }

    int width;
    int height;
    std::vector<P> pixels;
};
