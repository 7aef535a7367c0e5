// Calorimeter trigger: finds a seed channel for every hit above its event's mean, then packs the seeds.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CUDA_CALL(f)                                                   \
   {                                                                   \
      cudaError_t gErr = (f);                                          \
      if (gErr != cudaSuccess) {                                       \
         fprintf(stderr, "<%s> %s\n", #f, cudaGetErrorString(gErr));   \
         exit(2);                                                      \
      }                                                                \
   }

const int kEvents = 512, kChannels = 256, kEmpty = 0x7f7f7f7f;

struct EventHeader {
   const float *fHits;
   int fFirstSlot;
};

__global__ void FindSeeds(const EventHeader *events, int *seeds, float *energy)
{
   __shared__ const float *sHits;
   __shared__ union {
      float sum[kChannels];
      int cursor;
   } sm;
   const int ch = threadIdx.x, ev = blockIdx.x;

   if (ch == 0) sHits = events[ev].fHits;
   __syncthreads(); // orders `sHits = events` before `hits = sHits`
   const float *hits = sHits;
   const float mine = hits[ch];

   sm.sum[ch] = mine;
   for (int half = kChannels / 2; half > 0; half /= 2) {
      __syncthreads();
      if (ch < half) sm.sum[ch] += sm.sum[ch + half];
   }
   __syncthreads();
   const float mean = sm.sum[0] / kChannels;
   __syncthreads();

   if (ch == 0) sm.cursor = events[ev].fFirstSlot;
   __syncthreads(); // orders `sm.cursor = events` before `atomicAdd(&sm.cursor`
   if (mine > mean) {
      const int slot = atomicAdd(&sm.cursor, 1);
      // Showers develop downstream, so the seed is the hottest channel so far.
      int best = 0;
      for (int c = 1; c <= ch; ++c)
         if (hits[c] > hits[best]) best = c;
      seeds[slot] = best;
   }
   __syncthreads(); // orders `atomicAdd(&sm.cursor` `seeds[slot] =` before `< sm.cursor` `hits[seeds[at]]`
   const int at = events[ev].fFirstSlot + ch;
   if (at < sm.cursor)
      atomicAdd(&energy[ev], hits[seeds[at]]);
}

// Two scans over the events: the running peak energy, and each event's place in the packed list.
__global__ void PlanOutput(const int *seeds, const float *energy, float *peak, unsigned *offset)
{
   __shared__ union {
      float high[2][kEvents];
      unsigned scan[2][kEvents];
   } buf;
   const int ev = threadIdx.x;
   int cur = 0;

   buf.high[0][ev] = energy[ev];
   for (int d = 1; d < kEvents; d *= 2, cur ^= 1) {
      __syncthreads();
      buf.high[cur ^ 1][ev] = fmaxf(buf.high[cur][ev], buf.high[cur][max(ev - d, 0)]);
   }
   peak[ev] = buf.high[cur][ev];
   __syncthreads();

   unsigned n = 0;
   while (n < kChannels && seeds[ev * kChannels + n] != kEmpty) ++n;
   unsigned upTo = n;
   buf.scan[0][ev] = upTo;
   __syncthreads(); // orders `buf.scan[0][ev] =` before `upTo += buf.scan`
   cur = 0;
   for (int d = 1; d < kEvents; d *= 2, cur ^= 1) {
      if (ev >= d) upTo += buf.scan[cur][ev - d];
      buf.scan[cur ^ 1][ev] = upTo;
      __syncthreads(); // orders `upTo += buf.scan` `buf.scan[cur ^ 1]` before `upTo += buf.scan` `buf.scan[cur ^ 1]`
   }
   offset[ev] = upTo - n;
}

__global__ void PackSeeds(const int *seeds, const unsigned *offset, int *packed)
{
   const int seed = seeds[blockIdx.x * kChannels + threadIdx.x];
   if (seed != kEmpty) packed[offset[blockIdx.x] + threadIdx.x] = seed;
}

template <typename T>
T *Book(size_t n, int fill)
{
   T *p;
   CUDA_CALL(cudaMalloc(&p, n * sizeof(T)));
   CUDA_CALL(cudaMemset(p, fill, n * sizeof(T)));
   return p;
}

int main()
{
   const int nCells = kEvents * kChannels;
   std::vector<float> adc(nCells), gotPeak(kEvents);
   std::vector<int> gotSeeds(nCells);
   srand(4357);
   // Whole counts keep every float sum exact; pile-up, and with it occupancy, drifts over the run.
   for (int i = 0; i < nCells; ++i) adc[i] = 1 + (rand() % 100 < 15 + i / kChannels / 32 * 7 % 60 ? 200 : 0) + rand() % 50;

   float *dAdc = Book<float>(nCells, 0), *dEnergy = Book<float>(kEvents, 0), *dPeak = Book<float>(kEvents, 0);
   int *dSeeds = Book<int>(nCells, 0x7f), *dPacked = Book<int>(nCells, 0);
   unsigned *dOffset = Book<unsigned>(kEvents, 0);
   EventHeader *dEvents = Book<EventHeader>(kEvents, 0);
   std::vector<EventHeader> headers(kEvents);
   for (int ev = 0; ev < kEvents; ++ev) headers[ev] = {dAdc + ev * kChannels, ev * kChannels};
   CUDA_CALL(cudaMemcpy(dAdc, adc.data(), nCells * sizeof(float), cudaMemcpyHostToDevice));
   CUDA_CALL(cudaMemcpy(dEvents, headers.data(), kEvents * sizeof(EventHeader), cudaMemcpyHostToDevice));

   FindSeeds<<<kEvents, kChannels>>>(dEvents, dSeeds, dEnergy);
   PlanOutput<<<1, kEvents>>>(dSeeds, dEnergy, dPeak, dOffset);
   PackSeeds<<<kEvents, kChannels>>>(dSeeds, dOffset, dPacked);
   CUDA_CALL(cudaGetLastError());
   CUDA_CALL(cudaMemcpy(gotSeeds.data(), dPacked, nCells * sizeof(int), cudaMemcpyDeviceToHost));
   CUDA_CALL(cudaMemcpy(gotPeak.data(), dPeak, kEvents * sizeof(float), cudaMemcpyDeviceToHost));

   int nBad = 0;
   float peak = 0;
   auto next = gotSeeds.begin();
   for (int ev = 0; ev < kEvents; ++ev) {
      const float *h = &adc[ev * kChannels];
      float total = 0, seeded = 0;
      std::vector<int> want;
      for (int c = 0; c < kChannels; ++c) total += h[c];
      for (int c = 0, best = 0; c < kChannels; ++c) {
         if (h[c] > h[best]) best = c;
         if (h[c] <= total / kChannels) continue;
         want.push_back(best);
         seeded += h[best];
      }
      peak = std::max(peak, seeded);
      nBad += gotPeak[ev] != peak || !std::is_permutation(want.begin(), want.end(), next);
      next += want.size();
   }
   printf("%d bad events\n", nBad);
   return nBad != 0;
}
