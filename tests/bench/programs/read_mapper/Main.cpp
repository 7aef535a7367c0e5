#include <algorithm>
#include <random>
#include <string_view>
#include <unordered_map>

#include "Mapper.h"

using HostIndex = std::unordered_map<std::string_view, int>;

static std::string randomDna(int length, std::mt19937& rng) {
    std::string dna(length, 'A');
    std::generate(dna.begin(), dna.end(), [&] { return "ACGT"[rng() % 4]; });
    return dna;
}

/// Reads may overhang either end of the genome; the overhang is noise, as is one base in 50.
static std::string sequenceRead(const std::string& genome, int start, int length, std::mt19937& rng) {
    std::string read = randomDna(length, rng);
    for (char& base : read) {
        const int event = rng() % 200;
        if (event >= 4 && start >= 0 && start < static_cast<int>(genome.size()))
            base = genome[start];
        start += event == 0 ? 0 : event == 4 ? 2 : 1;  // an insertion, a deletion or neither
    }
    return read;
}

static Hit mapOnHost(std::string_view genome, const HostIndex& index, std::string_view read) {
    const int length = static_cast<int>(read.size());
    std::vector<int> votes;
    for (int offset = 0; offset + kKmerLength <= length; offset += kSeedStep) {
        if (const auto entry = index.find(read.substr(offset, kKmerLength)); entry != index.end())
            votes.push_back(entry->second - offset);
    }
    Hit best{0, 0};
    if (votes.empty())
        return best;
    const int diagonal = *std::max_element(votes.begin(), votes.end(), [&](int a, int b) {
        return std::count(votes.begin(), votes.end(), a) < std::count(votes.begin(), votes.end(), b);
    });
    const int origin = diagonal - kHalfBand - 1;
    std::vector<int> above(length + 2 * kHalfBand + 1, 0);
    std::vector<int> row(above);
    for (int i = 0; i < length; ++i) {
        row[i] = 0;  // just left of the band
        for (int j = i + 1; j <= i + 1 + 2 * kHalfBand; ++j) {
            row[j] = 0;
            if (origin + j >= 0 && origin + j < static_cast<int>(genome.size())) {
                const int paired = above[j - 1] + (genome[origin + j] == read[i] ? kMatch : kMismatch);
                row[j] = std::max({0, paired, above[j] + kGap, row[j - 1] + kGap});
            }
            if (row[j] > best.score)
                best = Hit{row[j], origin + j + 1};
        }
        above.swap(row);
    }
    return best;
}

int main(int argc, char** argv) {
    const auto argument = [&](int i) { return argc == 5 ? std::atoi(argv[i]) : 0; };
    const int genomeLength = argument(1);
    const int readCount = argument(2);
    const int maxLength = argument(3);
    const int batchSize = argument(4);
    if (genomeLength < 1000 || readCount < 1 || maxLength < 2 * kKmerLength || batchSize < 1) {
        std::fprintf(stderr, "usage: app GENOME_BASES READS MAX_READ_BASES BATCH_READS\n");
        return 2;
    }

    std::mt19937 rng(77003);
    std::string genome = randomDna(genomeLength, rng);
    // One duplicated segment, so that some k-mers have several homes.
    std::copy_n(genome.begin(), genomeLength / 50, genome.begin() + genomeLength / 2);
    std::vector<std::string> reads;
    for (int i = 0; i < readCount; ++i) {
        const int length = maxLength - rng() % (maxLength / 2);
        const int start = int64_t{i} * genomeLength / std::max(readCount - 1, 1) - length / 2;
        reads.push_back(rng() % 23 == 0 ? randomDna(length, rng) : sequenceRead(genome, start, length, rng));
    }
    Mapper mapper = MapperBuilder().batchSize(batchSize).maxReadLength(maxLength).build(genome);
    const std::vector<Hit> hits = mapper.map(reads);

    HostIndex index(genomeLength / kIndexStep);
    for (int position = 0; position + kKmerLength <= genomeLength; position += kIndexStep)
        index.emplace(std::string_view(genome).substr(position, kKmerLength), position);
    int mapped = 0;
    int mismatches = 0;
    for (int i = 0; i < readCount; ++i) {
        const Hit expected = mapOnHost(genome, index, reads[i]);
        mapped += hits[i].score > 0;
        mismatches += hits[i].score != expected.score || hits[i].genomeEnd != expected.genomeEnd;
    }
    std::printf("mapped %d of %d reads, %d mismatches\n", mapped, readCount, mismatches);
    return mismatches == 0 ? 0 : 1;
}
