#pragma once

#include <cstdint>
#include <vector>

inline constexpr int MAX_DEPTH = 6;
inline constexpr int MISSING_BIN = 0;

// Children are adjacent and follow their parent. Indices count from the tree's own root.
struct Node {
   std::int32_t left;  // negative in a leaf
   std::int16_t feature;
   std::uint8_t split_bin;  // bins up to this one go left
   std::uint8_t missing_left;
   float weight;
};

struct GradPair {
   double grad;
   double hess;
};

struct Table {
   int n_rows;
   int n_features;
   std::vector<float> values;  // column by column, NaN where missing
   std::vector<float> labels;
   // A value's bin is one more than the number of its feature's cuts at or below it.
   std::vector<float> cuts;
   std::vector<int> cut_offsets;
   std::vector<int> bin_offsets;
};

struct Forest {
   std::vector<Node> nodes;
   std::vector<int> tree_offsets;

   int NumTrees() const { return static_cast<int>(tree_offsets.size()) - 1; }
   int LastRoot() const { return tree_offsets[NumTrees() - 1]; }
   int LastTreeSize() const { return tree_offsets.back() - LastRoot(); }
};

struct Scores {
   std::vector<float> margins;
   std::vector<GradPair> histograms;  // for each node of the last tree, every bin of every feature
};

Scores ScoreOnDevice(const Table& table, const Forest& forest);
