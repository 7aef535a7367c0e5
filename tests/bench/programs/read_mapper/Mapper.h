#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "DeviceBuffer.h"

constexpr int kBasesPerWord = 16;
constexpr int kKmerLength = 15;  // 30 bits, so no k-mer can look like an empty slot
constexpr int kIndexStep = 3;
constexpr int kSeedStep = 4;  // coprime with kIndexStep, so every third seed meets a sampled k-mer
constexpr int kHalfBand = 7;
constexpr int kMatch = 2;
constexpr int kMismatch = -3;
constexpr int kGap = -4;

/// Best local alignment of a read; all zero if none of its seeds is in the index.
struct Hit {
    int score;
    int genomeEnd;
};

inline int wordsFor(int bases) { return (bases + kBasesPerWord - 1) / kBasesPerWord; }
inline int kmersIn(int bases, int step) { return (bases - kKmerLength) / step + 1; }

struct Capacities {
    int genomeWords;
    int tableSlots;
    int stagingBases;
    int batchReads;
    int batchWords;
    int batchSeeds;
};

class Mapper {
public:
    Mapper(const std::string& genome, const Capacities& capacities);
    /// Each read must be at least a k-mer long, and within the length given to the builder.
    std::vector<Hit> map(const std::vector<std::string>& reads);

private:
    void pack(const std::string& text, DeviceBuffer<uint32_t>& words);
    void mapBatch(const std::string* reads, int count, Hit* hits);

    Capacities m_capacities;
    int m_genomeLength;
    DeviceBuffer<char> m_staging;
    DeviceBuffer<uint32_t> m_genome;
    DeviceBuffer<uint32_t> m_keys;
    DeviceBuffer<uint32_t> m_positions;
    DeviceBuffer<uint32_t> m_readWords;
    DeviceBuffer<int> m_baseOffsets;
    DeviceBuffer<int> m_seedOffsets;
    DeviceBuffer<int> m_diagonals;
    DeviceBuffer<Hit> m_hits;
};

/// Sizes every buffer for the worst batch, so that mapping never allocates on the device.
class MapperBuilder {
public:
    MapperBuilder& batchSize(int reads) {
        m_batchSize = reads;
        return *this;
    }
    MapperBuilder& maxReadLength(int bases) {
        m_maxReadLength = bases;
        return *this;
    }
    Mapper build(const std::string& genome) const;

private:
    int m_batchSize = 1024;
    int m_maxReadLength = 150;
};
