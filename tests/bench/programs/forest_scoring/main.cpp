#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "forest.h"

namespace {

Table MakeTable(int n_rows, int n_features, std::mt19937& rng) {
   Table table{n_rows, n_features, {}, {}, {}, {0}, {0}};
   std::uniform_real_distribution<float> unit(0.0f, 1.0f);
   for (int f = 0; f < n_features; ++f) {
      std::vector<float> sample;
      for (int row = 0; row < n_rows; ++row) {
         const float value = (f + 1) * unit(rng) - 0.5f * f;
         table.values.push_back(rng() % 29 == 0 ? NAN : value);
         if (row < 2000)
            sample.push_back(value);
      }
      std::sort(sample.begin(), sample.end());
      const int n_cuts = 5 + rng() % 200;  // with the two extra bins, still fits a byte
      for (int c = 1; c <= n_cuts; ++c)
         table.cuts.push_back(sample[c * sample.size() / (n_cuts + 1)]);
      table.cut_offsets.push_back(table.cut_offsets.back() + n_cuts);
      table.bin_offsets.push_back(table.bin_offsets.back() + n_cuts + 2);
   }
   for (int row = 0; row < n_rows; ++row)
      table.labels.push_back(rng() % 3 == 0 ? 1.0f : 0.0f);
   return table;
}

Forest MakeForest(const Table& table, int n_trees, std::mt19937& rng) {
   Forest forest{{}, {0}};
   std::uniform_real_distribution<float> weight(-0.3f, 0.3f);
   for (int t = 0; t < n_trees; ++t) {
      std::vector<int> depths{0};  // doubles as the breadth-first queue
      for (std::size_t at = 0; at < depths.size(); ++at) {
         const int depth = depths[at];
         Node node{-1, 0, 0, 0, weight(rng)};
         if (depth < MAX_DEPTH && (depth < 2 || rng() % 5 != 0)) {
            node.left = static_cast<int>(depths.size());
            node.feature = rng() % table.n_features;
            const int n_cuts = table.cut_offsets[node.feature + 1] - table.cut_offsets[node.feature];
            node.split_bin = 1 + rng() % n_cuts;
            node.missing_left = rng() % 2;
            depths.insert(depths.end(), 2, depth + 1);
         }
         forest.nodes.push_back(node);
      }
      forest.tree_offsets.push_back(static_cast<int>(forest.nodes.size()));
   }
   return forest;
}

// Splits on the raw values rather than on bins, so that it checks the quantisation too.
Scores ScoreOnHost(const Table& table, const Forest& forest) {
   const int n_bins = table.bin_offsets.back();
   Scores out{std::vector<float>(table.n_rows), std::vector<GradPair>(forest.LastTreeSize() * n_bins)};
   std::vector<int> path;
   for (int row = 0; row < table.n_rows; ++row) {
      const auto value = [&](int f) { return table.values[std::size_t(f) * table.n_rows + row]; };
      for (int t = 0; t < forest.NumTrees(); ++t) {
         const Node* tree = &forest.nodes[forest.tree_offsets[t]];
         path.assign(1, 0);
         while (tree[path.back()].left >= 0) {
            const Node& node = tree[path.back()];
            const float x = value(node.feature);
            const float threshold = table.cuts[table.cut_offsets[node.feature] + node.split_bin - 1];
            path.push_back(node.left + (std::isnan(x) ? !node.missing_left : x >= threshold));
         }
         out.margins[row] += tree[path.back()].weight;
      }
      const double p = 1.0 / (1.0 + std::exp(-double(out.margins[row])));
      for (int f = 0; f < table.n_features; ++f) {
         const auto first = table.cuts.begin() + table.cut_offsets[f];
         const auto last = table.cuts.begin() + table.cut_offsets[f + 1];
         const float x = value(f);
         const int bin = std::isnan(x) ? MISSING_BIN : 1 + int(std::upper_bound(first, last, x) - first);
         for (int at : path) {
            GradPair& cell = out.histograms[at * n_bins + table.bin_offsets[f] + bin];
            cell.grad += p - table.labels[row];
            cell.hess += p * (1.0 - p);
         }
      }
   }
   return out;
}

bool Close(double a, double b) { return std::abs(a - b) <= 1e-6 * (1.0 + std::abs(a)); }
bool ClosePair(GradPair a, GradPair b) { return Close(a.grad, b.grad) && Close(a.hess, b.hess); }

}  // namespace

int main(int argc, char** argv) {
   const int n_rows = argc == 4 ? std::atoi(argv[1]) : 0;
   const int n_features = argc == 4 ? std::atoi(argv[2]) : 0;
   const int n_trees = argc == 4 ? std::atoi(argv[3]) : 0;
   if (n_rows < 1 || n_features < 1 || n_features > 1000 || n_trees < 1) {
      std::fputs("usage: app ROWS FEATURES TREES (at most 1000 features)\n", stderr);
      return 2;
   }
   std::mt19937 rng(90211);
   const Table table = MakeTable(n_rows, n_features, rng);
   const Forest forest = MakeForest(table, n_trees, rng);
   const Scores got = ScoreOnDevice(table, forest);
   const Scores want = ScoreOnHost(table, forest);

   bool ok = std::equal(want.margins.begin(), want.margins.end(), got.margins.begin(), Close);
   ok &= std::equal(want.histograms.begin(), want.histograms.end(), got.histograms.begin(), ClosePair);
   std::printf("%d rows, %zu histogram cells: %s\n", n_rows, got.histograms.size(), ok ? "ok" : "MISMATCH");
   return ok ? 0 : 1;
}
