#include "graph.h"

#include <numeric>
#include <random>

std::vector<Edge> GenerateEdges(GraphShape shape, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Edge> edges(shape.EdgeSlots());
  for (Edge& edge : edges) {
    edge.from = random() % shape.vertices;
    // Some pages link nowhere, as in a real crawl.
    if (edge.from % 19 == 7) edge.from -= 1;
    // Drawing below a random ceiling makes the low ids popular.
    const int ceiling = 1 + random() % shape.vertices;
    edge.to = random() % 3 == 0 ? random() % shape.vertices : random() % ceiling;
  }
  return edges;
}

Csr BuildCsr(GraphShape shape, const std::vector<Edge>& edges, Direction direction) {
  const bool outgoing = direction == Direction::kOutgoing;
  Csr csr;
  csr.shape = shape;
  csr.offsets.assign(shape.OffsetSlots(), 0);
  csr.neighbors.resize(shape.EdgeSlots());
  for (const Edge& edge : edges) {
    const int row = outgoing ? edge.from : edge.to;
    ++csr.offsets[row + 1];
  }
  std::partial_sum(csr.offsets.begin(), csr.offsets.end(), csr.offsets.begin());

  std::vector<int> cursor = csr.offsets;
  for (const Edge& edge : edges) {
    const int row = outgoing ? edge.from : edge.to;
    csr.neighbors[cursor[row]++] = outgoing ? edge.to : edge.from;
  }
  return csr;
}
