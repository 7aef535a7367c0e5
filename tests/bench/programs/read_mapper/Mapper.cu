#include <algorithm>

#include "Kernels.cuh"

constexpr int kThreads = 192;

static int blocksFor(int items, int perBlock = kThreads) { return (items + perBlock - 1) / perBlock; }

Mapper::Mapper(const std::string& genome, const Capacities& capacities)
    : m_capacities(capacities), m_genomeLength(static_cast<int>(genome.size())),
      m_staging(capacities.stagingBases), m_genome(capacities.genomeWords), m_keys(capacities.tableSlots),
      m_positions(capacities.tableSlots), m_readWords(capacities.batchWords),
      m_baseOffsets(capacities.batchReads + 1), m_seedOffsets(capacities.batchReads + 1),
      m_diagonals(capacities.batchSeeds), m_hits(capacities.batchReads) {
    pack(genome, m_genome);
    m_keys.fillBytes(0xFF);
    m_positions.fillBytes(0xFF);

    const int kmerCount = kmersIn(m_genomeLength, kIndexStep);
    const PackedDna packed{m_genome.get(), m_genomeLength};
    const KmerTable table{m_keys.get(), m_positions.get(), static_cast<uint32_t>(capacities.tableSlots)};
    indexGenome<<<blocksFor(kmerCount), kThreads>>>(packed, kmerCount, table);
    require(cudaGetLastError(), "index the genome");
}

void Mapper::pack(const std::string& text, DeviceBuffer<uint32_t>& words) {
    const int length = static_cast<int>(text.size());
    m_staging.upload(text.data(), length);
    packBases<<<blocksFor(wordsFor(length)), kThreads>>>(m_staging.get(), length, words.get());
    require(cudaGetLastError(), "pack bases");
}

void Mapper::mapBatch(const std::string* reads, int count, Hit* hits) {
    std::string text;
    std::vector<int> baseOffsets(count + 1, 0);
    std::vector<int> seedOffsets(count + 1, 0);
    for (int i = 0; i < count; ++i) {
        const int length = static_cast<int>(reads[i].size());
        text += reads[i];
        baseOffsets[i + 1] = baseOffsets[i] + length;
        seedOffsets[i + 1] = seedOffsets[i] + kmersIn(length, kSeedStep);
    }
    pack(text, m_readWords);
    m_baseOffsets.upload(baseOffsets.data(), baseOffsets.size());
    m_seedOffsets.upload(seedOffsets.data(), seedOffsets.size());

    const PackedDna genome{m_genome.get(), m_genomeLength};
    const PackedDna bases{m_readWords.get(), baseOffsets.back()};
    const ReadBatch batch{bases, m_baseOffsets.get(), m_seedOffsets.get(), count};
    const KmerTable table{m_keys.get(), m_positions.get(), static_cast<uint32_t>(m_capacities.tableSlots)};
    const dim3 warps(32, kThreads / 32);
    seedReads<<<blocksFor(count, warps.y), warps>>>(batch, table, m_diagonals.get());
    require(cudaGetLastError(), "seed reads");
    alignReads<<<blocksFor(count), kThreads>>>(batch, genome, m_diagonals.get(), m_hits.get());
    require(cudaGetLastError(), "align reads");
    m_hits.download(hits, count);
}

std::vector<Hit> Mapper::map(const std::vector<std::string>& reads) {
    const int total = static_cast<int>(reads.size());
    std::vector<Hit> hits(total);
    for (int first = 0; first < total; first += m_capacities.batchReads) {
        const int count = std::min(m_capacities.batchReads, total - first);
        mapBatch(&reads[first], count, &hits[first]);
    }
    return hits;
}
