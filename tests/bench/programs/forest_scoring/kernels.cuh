#pragma once

#include "forest.h"
#include "storage.cuh"

using BinStore = ColumnStore<std::uint8_t>;

// The grid's y index picks the feature.
__global__ void Quantise(ColumnStore<float> values, Span<float> cuts, Span<int> cut_offsets, BinStore bins) {
   const int row = blockIdx.x * blockDim.x + threadIdx.x;
   const int feature = blockIdx.y;
   if (row >= values.n_rows)
      return;
   const float value = values.Column(feature)[row];
   const int first = cut_offsets[feature];
   int low = first;
   int high = cut_offsets[feature + 1];
   while (low < high) {
      const int middle = (low + high) / 2;
      if (cuts[middle] <= value)
         low = middle + 1;
      else
         high = middle;
   }
   bins.Column(feature)[row] = isnan(value) ? MISSING_BIN : low - first + 1;
}

__device__ inline int FindLeaf(Span<Node> tree, const BinStore& bins, int row) {
   int at = 0;
   for (int depth = 0; depth < MAX_DEPTH && tree[at].left >= 0; ++depth) {
      const Node node = tree[at];
      const int bin = bins.Column(node.feature)[row];
      const bool go_left = bin == MISSING_BIN ? node.missing_left != 0 : bin <= node.split_bin;
      at = go_left ? node.left : node.left + 1;
   }
   return at;
}

__global__ void Predict(BinStore bins, Span<Node> nodes, Span<int> tree_offsets, Span<float> labels,
                        Span<float> margins, Span<GradPair> gradients) {
   const int row = blockIdx.x * blockDim.x + threadIdx.x;
   if (row >= bins.n_rows)
      return;
   float margin = 0.0f;
   for (std::size_t t = 0; t + 1 < tree_offsets.size; ++t) {
      const Span<Node> tree = nodes.Slice(tree_offsets[t], tree_offsets[t + 1] - tree_offsets[t]);
      margin += tree[FindLeaf(tree, bins, row)].weight;
   }
   margins[row] = margin;
   // Derivatives of the logistic loss, in double because thousands are summed into one bin.
   const double p = 1.0 / (1.0 + exp(-static_cast<double>(margin)));
   gradients[row] = {p - labels[row], p * (1.0 - p)};
}

__global__ void AssignLeaves(BinStore bins, Span<Node> tree, Span<int> leaves) {
   const int row = blockIdx.x * blockDim.x + threadIdx.x;
   if (row < bins.n_rows)
      leaves[row] = FindLeaf(tree, bins, row);
}

__global__ void FillLeafHistograms(BinStore bins, Span<int> bin_offsets, Span<int> leaves,
                                   Span<GradPair> gradients, Span<GradPair> histograms, int n_bins) {
   const int row = blockIdx.x * blockDim.x + threadIdx.x;
   const int feature = blockIdx.y;
   if (row >= bins.n_rows)
      return;
   const Span<GradPair> histogram = histograms.Slice(leaves[row] * n_bins, n_bins);
   GradPair& cell = histogram[bin_offsets[feature] + bins.Column(feature)[row]];
   atomicAdd(&cell.grad, gradients[row].grad);
   atomicAdd(&cell.hess, gradients[row].hess);
}

// A thread owns one bin in all nodes, and walking backwards meets children before their parent.
__global__ void SumIntoParents(Span<Node> tree, Span<GradPair> histograms, int n_bins) {
   const int bin = blockIdx.x * blockDim.x + threadIdx.x;
   if (bin >= n_bins)
      return;
   for (int at = static_cast<int>(tree.size) - 1; at >= 0; --at) {
      const int child = tree[at].left;
      if (child < 0)
         continue;
      const GradPair left = histograms[child * n_bins + bin];
      const GradPair right = histograms[(child + 1) * n_bins + bin];
      histograms[at * n_bins + bin] = {left.grad + right.grad, left.hess + right.hess};
   }
}
