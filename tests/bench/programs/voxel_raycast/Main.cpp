#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "Scene.h"

int main(int argc, char** argv)
{
    std::vector<int> sizes;
    for (int i = 1; i < argc; ++i)
        sizes.push_back(std::atoi(argv[i]));
    if (sizes.size() != 5 || std::any_of(sizes.begin(), sizes.end(), [](int n) { return n < 1 || n > 999; }))
    {
        std::fprintf(stderr, "usage: %s width height size_x size_y size_z (each 1 to 999)\n", argv[0]);
        return 2;
    }
    const vx::Scene scene = vx::MakeScene(sizes[0], sizes[1], {sizes[2], sizes[3], sizes[4]});
    const std::vector<uchar4> image = vx::Render(scene);
    const std::vector<uchar4> expected = vx::RenderReference(scene);

    int worst = 0;
    for (size_t i = 0; i < expected.size(); ++i)
    {
        const uchar4 a = image[i];
        const uchar4 b = expected[i];
        worst = std::max({worst, abs(a.x - b.x), abs(a.y - b.y), abs(a.z - b.z), abs(a.w - b.w)});
    }
    std::printf("%dx%d image: largest difference %d of 255\n", sizes[0], sizes[1], worst);
    // Rounding and the early exit can each tip a channel into the next level, but no further.
    return worst <= 1 ? 0 : 1;
}
