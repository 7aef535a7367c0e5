#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "device_graph.h"

namespace {

constexpr float kDamping = 0.85f;
constexpr double kRelativeTolerance = 1e-4;
constexpr unsigned kSeed = 90217;

bool RankAndSearch(GraphShape shape, int iterations) {
  const std::vector<Edge> edges = GenerateEdges(shape, kSeed);
  const DeviceCsr out(BuildCsr(shape, edges, Direction::kOutgoing));
  const DeviceCsr in(BuildCsr(shape, edges, Direction::kIncoming));
  // Starting at the tail of an edge keeps the search off the dead ends.
  const int source = edges.front().from;

  const std::vector<float> rank = PageRank(out, in, kDamping, iterations);
  const std::vector<int> depth = BreadthFirstDepths(out, source);

  const std::vector<double> expected = ReferencePageRank(shape.vertices, edges, kDamping, iterations);
  bool ok = depth == ReferenceDepths(shape.vertices, edges, source);
  for (int v = 0; v < shape.vertices; ++v) {
    ok = ok && std::abs(rank[v] - expected[v]) <= kRelativeTolerance * expected[v];
  }
  std::printf("%s: top rank %.3e, search depth %d\n", ok ? "PASS" : "FAIL",
              *std::max_element(rank.begin(), rank.end()), *std::max_element(depth.begin(), depth.end()));
  return ok;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 || std::atoi(argv[1]) < 1 || std::atoi(argv[2]) < 1) {
    std::fprintf(stderr, "Usage: %s <vertices> <edges> <iterations>\n", argv[0]);
    return 2;
  }
  try {
    const GraphShape shape = {std::atoi(argv[1]), std::atoi(argv[2])};
    return RankAndSearch(shape, std::atoi(argv[3])) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
