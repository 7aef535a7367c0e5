#include "Equalise.cuh"
#include "Pyramid.cuh"
#include "Reference.h"

#include <random>

/// Noisy diagonal ramps that use only part of the range, so that equalisation has work to do.
template <typename P>
static HostImage<P> makeScene(int width, int height)
{
    std::minstd_rand noise(7351);
    HostImage<P> scene(width, height);
    for (int y = 0; y < height; ++y)
        for (int x = 0; x < width; ++x)
            for (int ch = 0; ch < P::channels; ++ch)
            {
                const unsigned ramp = (x * (ch + 1) + 2 * y) % 613 * (P::maxValue / 2) / 613;
                scene.at(x, y).c[ch] = P::maxValue / 8 + ramp + noise() % (P::maxValue / 4);
            }
    return scene;
}

template <typename P>
static bool identical(const HostImage<P>& a, const HostImage<P>& b)
{
    const auto same = [](const P& p, const P& q) { return std::equal(p.c, p.c + P::channels, q.c); };
    return a.width == b.width && a.height == b.height
        && std::equal(a.pixels.begin(), a.pixels.end(), b.pixels.begin(), same);
}

template <typename P>
static int countWrongLevels(int width, int height, int levels)
{
    HostImage<P> expected = makeScene<P>(width, height);
    std::vector<Image<P>> pyramid;
    pyramid.emplace_back(width, height);
    pyramid.front().upload(expected);
    for (int level = 1; level < levels; ++level)
        pyramid.push_back(pyramidDown(pyramid.back()));

    int wrong = 0;
    for (const Image<P>& level : pyramid)
    {
        const bool plainMatches = identical(level.download(), expected);
        const bool equalisedMatches = identical(equalise(level).download(), reference::equalise(expected));
        if (!plainMatches || !equalisedMatches)
            ++wrong;
        expected = reference::pyramidDown(expected);
    }
    return wrong;
}

int main(int argc, char* argv[])
{
    const int width = argc == 4 ? std::atoi(argv[1]) : 0;
    const int height = argc == 4 ? std::atoi(argv[2]) : 0;
    const int levels = argc == 4 ? std::atoi(argv[3]) : 0;
    if (width < 1 || height < 1 || levels < 1)
    {
        std::fprintf(stderr, "usage: %s width height levels\n", argv[0]);
        return 2;
    }

    int wrong = countWrongLevels<Rgb8>(width, height, levels);
    wrong += countWrongLevels<DualBand16>(width, height, levels);
    std::printf("%dx%d pyramids: %d of %d levels match\n", width, height, 2 * levels - wrong, 2 * levels);
    return wrong == 0 ? 0 : 1;
}
