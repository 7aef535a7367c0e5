#pragma once

#include <climits>

#include "Mapper.h"

constexpr uint32_t kEmpty = 0xFFFFFFFFu;
constexpr int kMaxProbes = 96;
constexpr int kNoDiagonal = INT_MIN;
constexpr int kBandWidth = 2 * kHalfBand + 1;

struct PackedDna {
    const uint32_t* words;
    int length;

    __device__ uint32_t base(int i) const {
        return (words[i / kBasesPerWord] >> (2 * (i % kBasesPerWord))) & 3u;
    }

    __device__ uint32_t kmer(int start) const {
        const int word = start / kBasesPerWord;
        const int skipped = start % kBasesPerWord;
        uint32_t bits = words[word] >> (2 * skipped);
        // The next word exists for certain only if the k-mer runs into it.
        if (skipped + kKmerLength > kBasesPerWord)
            bits |= words[word + 1] << (2 * (kBasesPerWord - skipped));
        return bits & ((1u << (2 * kKmerLength)) - 1);
    }
};

struct KmerTable {
    uint32_t* keys;
    uint32_t* positions;
    uint32_t slots;

    __device__ uint32_t home(uint32_t key) const {
        const uint32_t mixed = key * 0x9E3779B1u;
        return (mixed ^ (mixed >> 15)) % slots;
    }

    /// A repeated k-mer keeps its leftmost position, whichever thread arrives first.
    /// One that finds no slot is left out, which costs a read a seed at worst.
    __device__ void insert(uint32_t key, uint32_t position) const {
        uint32_t slot = home(key);
        for (int probe = 0; probe < kMaxProbes; ++probe) {
            const uint32_t owner = atomicCAS(&keys[slot], kEmpty, key);
            if (owner == kEmpty || owner == key) {
                atomicMin(&positions[slot], position);
                return;
            }
            slot = (slot + 1) % slots;
        }
    }

    __device__ uint32_t find(uint32_t key) const {
        uint32_t slot = home(key);
        for (int probe = 0; probe < kMaxProbes && keys[slot] != kEmpty; ++probe) {
            if (keys[slot] == key)
                return positions[slot];
            slot = (slot + 1) % slots;
        }
        return kEmpty;
    }
};

/// Reads lie end to end; both offset arrays have count + 1 entries.
struct ReadBatch {
    PackedDna dna;
    const int* baseOffsets;
    const int* seedOffsets;
    int count;
};

__global__ void packBases(const char* text, int length, uint32_t* words) {
    const int word = blockIdx.x * blockDim.x + threadIdx.x;
    const int first = word * kBasesPerWord;
    if (first >= length)
        return;
    const int count = min(kBasesPerWord, length - first);
    uint32_t bits = 0;
    for (int i = 0; i < count; ++i) {
        // Bits 1 and 2 of the ASCII code are enough to tell A, C, G and T apart.
        bits |= ((text[first + i] >> 1) & 3u) << (2 * i);
    }
    words[word] = bits;
}

__global__ void indexGenome(PackedDna genome, int kmerCount, KmerTable table) {
    const int sample = blockIdx.x * blockDim.x + threadIdx.x;
    const int position = sample * kIndexStep;
    if (sample < kmerCount)
        table.insert(genome.kmer(position), position);
}

/// One warp per read. A seed's diagonal is the genome position it implies for the read's first base.
__global__ void seedReads(ReadBatch batch, KmerTable table, int* diagonals) {
    const int read = blockIdx.x * blockDim.y + threadIdx.y;
    if (read >= batch.count)
        return;
    const int firstSeed = batch.seedOffsets[read];
    const int seedCount = batch.seedOffsets[read + 1] - firstSeed;
    for (int seed = threadIdx.x; seed < seedCount; seed += blockDim.x) {
        const int offset = seed * kSeedStep;
        const uint32_t position = table.find(batch.dna.kmer(batch.baseOffsets[read] + offset));
        diagonals[firstSeed + seed] = position == kEmpty ? kNoDiagonal : static_cast<int>(position) - offset;
    }
}

/// Ties go to the earliest seed.
__device__ int mostVotedDiagonal(const int* diagonals, int count) {
    int winner = kNoDiagonal;
    int winnerVotes = 0;
    for (int i = 0; i < count; ++i) {
        int votes = 0;
        for (int j = i; j < count; ++j)
            votes += diagonals[j] == diagonals[i];
        if (diagonals[i] != kNoDiagonal && votes > winnerVotes) {
            winner = diagonals[i];
            winnerVotes = votes;
        }
    }
    return winner;
}

__global__ void alignReads(ReadBatch batch, PackedDna genome, const int* diagonals, Hit* hits) {
    const int read = blockIdx.x * blockDim.x + threadIdx.x;
    if (read >= batch.count)
        return;
    const int firstSeed = batch.seedOffsets[read];
    const int diagonal = mostVotedDiagonal(diagonals + firstSeed, batch.seedOffsets[read + 1] - firstSeed);
    const int firstBase = batch.baseOffsets[read];
    const int rows = diagonal == kNoDiagonal ? 0 : batch.baseOffsets[read + 1] - firstBase;

    // The band slides one base per row, so "above" is one cell to the right; the spare cell stays zero.
    int previous[kBandWidth + 1] = {};
    int current[kBandWidth];
    Hit best{0, 0};
    for (int row = 0; row < rows; ++row) {
        const uint32_t base = batch.dna.base(firstBase + row);
        for (int cell = 0; cell < kBandWidth; ++cell) {
            const int column = diagonal + row + cell - kHalfBand;
            int score = 0;
            if (column >= 0 && column < genome.length) {
                const int left = cell > 0 ? current[cell - 1] : 0;
                const int paired = previous[cell] + (genome.base(column) == base ? kMatch : kMismatch);
                score = max(max(paired, 0), max(left, previous[cell + 1]) + kGap);
            }
            current[cell] = score;
            if (score > best.score)
                best = Hit{score, column + 1};
        }
        for (int cell = 0; cell < kBandWidth; ++cell)
            previous[cell] = current[cell];
    }
    hits[read] = best;
}
