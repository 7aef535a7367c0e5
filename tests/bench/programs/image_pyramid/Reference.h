#pragma once

#include "Pixel.h"

#include <algorithm>

namespace reference
{

/// Blurs along one axis and halves it. (dx, dy) is the unit vector of that axis.
template <typename P>
HostImage<P> halve(const HostImage<P>& src, int dx, int dy)
{
    HostImage<P> dst((src.width + dx) / (1 + dx), (src.height + dy) / (1 + dy));
    for (int y = 0; y < dst.height; ++y)
        for (int x = 0; x < dst.width; ++x)
            for (int ch = 0; ch < P::channels; ++ch)
            {
                const auto s = [&](int k) {
                    const int sx = std::clamp(x + (x + k) * dx, 0, src.width - 1);
                    const int sy = std::clamp(y + (y + k) * dy, 0, src.height - 1);
                    return src.at(sx, sy).c[ch];
                };
                dst.at(x, y).c[ch] = (s(-2) + 4 * s(-1) + 6 * s(0) + 4 * s(1) + s(2) + 8) / 16;
            }
    return dst;
}

template <typename P>
HostImage<P> pyramidDown(const HostImage<P>& src)
{
    return halve(halve(src, 1, 0), 0, 1);
}

template <typename P>
HostImage<P> equalise(HostImage<P> image)
{
    constexpr unsigned binWidth = (P::maxValue + 1) / 256;
    for (int ch = 0; ch < P::channels; ++ch)
    {
        std::uint64_t atOrBelow[256] = {};
        for (const P& pixel : image.pixels)
            ++atOrBelow[pixel.c[ch] / binWidth];
        for (int bin = 1; bin < 256; ++bin)
            atOrBelow[bin] += atOrBelow[bin - 1];
        for (P& pixel : image.pixels)
            pixel.c[ch] = atOrBelow[pixel.c[ch] / binWidth] * P::maxValue / image.pixels.size();
    }
    return image;
}

} // namespace reference
