#include "graph.h"

std::vector<double> ReferencePageRank(int n, const std::vector<Edge>& edges, double damping,
                                      int iterations) {
  std::vector<int> degree(n, 0);
  for (const Edge& edge : edges) ++degree[edge.from];

  std::vector<double> rank(n, 1.0 / n);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    double dangling = 0.0;
    for (int v = 0; v < n; ++v) {
      if (degree[v] == 0) dangling += rank[v];
    }
    std::vector<double> next(n, (1.0 - damping + damping * dangling) / n);
    for (const Edge& edge : edges) {
      next[edge.to] += damping * rank[edge.from] / degree[edge.from];
    }
    rank.swap(next);
  }
  return rank;
}

std::vector<int> ReferenceDepths(int n, const std::vector<Edge>& edges, int source) {
  std::vector<int> depth(n, kUnreached);
  depth[source] = 0;
  bool grew = true;
  for (int level = 0; grew; ++level) {
    grew = false;
    for (const Edge& edge : edges) {
      if (depth[edge.from] == level && depth[edge.to] == kUnreached) {
        depth[edge.to] = level + 1;
        grew = true;
      }
    }
  }
  return depth;
}
