#include <algorithm>

#include "Mapper.h"

Mapper MapperBuilder::build(const std::string& genome) const {
    const int genomeLength = static_cast<int>(genome.size());
    const int batchBases = m_batchSize * m_maxReadLength;
    Capacities capacities{};
    capacities.genomeWords = wordsFor(genomeLength);
    // A table at most a third full keeps probe runs far below their limit.
    capacities.tableSlots = 3 * kmersIn(genomeLength, kIndexStep) + 1;
    // The genome and the batches take turns in one staging buffer.
    capacities.stagingBases = std::max(genomeLength, batchBases);
    capacities.batchReads = m_batchSize;
    capacities.batchWords = wordsFor(batchBases);
    capacities.batchSeeds = m_batchSize * kmersIn(m_maxReadLength, kSeedStep);
    return Mapper(genome, capacities);
}
