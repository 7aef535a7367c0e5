#ifndef GRAPH_RANK_GRAPH_H_
#define GRAPH_RANK_GRAPH_H_

#include <cstddef>
#include <vector>

constexpr int kUnreached = -1;

struct Edge {
  int from;
  int to;
};

struct GraphShape {
  int vertices;
  int edges;

  size_t VertexSlots() const { return static_cast<size_t>(vertices); }
  // The extra offset closes the last row.
  size_t OffsetSlots() const { return VertexSlots() + 1; }
  size_t EdgeSlots() const { return static_cast<size_t>(edges); }
};

struct Csr {
  GraphShape shape;
  std::vector<int> offsets;
  std::vector<int> neighbors;
};

enum class Direction { kOutgoing, kIncoming };

std::vector<Edge> GenerateEdges(GraphShape shape, unsigned seed);
Csr BuildCsr(GraphShape shape, const std::vector<Edge>& edges, Direction direction);

// These work on the edge list, so that they also cross-check BuildCsr.
std::vector<double> ReferencePageRank(int n, const std::vector<Edge>& edges, double damping, int iterations);
std::vector<int> ReferenceDepths(int n, const std::vector<Edge>& edges, int source);

#endif  // GRAPH_RANK_GRAPH_H_
