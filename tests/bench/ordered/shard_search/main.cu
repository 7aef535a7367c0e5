// Inverted-file search: worker threads serve slices of a query batch from one shared directory.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define VERIFY(call)                                                 \
  if (cudaError_t rc = (call); rc != cudaSuccess) {                  \
    std::fprintf(stderr, "%s -> %s\n", #call, cudaGetErrorName(rc)); \
    std::_Exit(2);                                                   \
  }

constexpr int kLists = 64, kTile = 128, kTiles = 3, kListLen = kTile * kTiles, kDocs = kLists * kListLen;
constexpr int kWorkers = 3, kSlice = 256, kQueries = kWorkers * kSlice;

struct Index {
  float* centroid;
  uint32_t* directory;  // where each list starts; all ones between generations
  uint32_t* postings;
  float* quality;
};

__host__ __device__ constexpr int list_of(int query) { return query / kTile * 11 % kLists; }

__global__ void train_centroids(Index ix, int generation, int epochs) {
  float goal = 1 + (threadIdx.x + generation) % kLists, c = 1.f;
  for (int e = 0; e < epochs; ++e) c += 0.1f * (goal / c - 1.f);
  ix.centroid[threadIdx.x] = c;
}

__global__ void build_directory(Index ix) {
  ix.directory[threadIdx.x] = (__float2int_rn(ix.centroid[threadIdx.x]) - 1) * kListLen;
}

__global__ void probe(Index ix, float* prior, int first) {
  int q = first + blockIdx.x * kTile + threadIdx.x;
  prior[q] = ix.quality[ix.postings[ix.directory[list_of(q)] + threadIdx.x]];
}

// Temperature scaling, fitted for each query; it converges on the square root.
__global__ void calibrate(float* prior, int epochs) {
  int q = blockIdx.x * kTile + threadIdx.x;
  float raw = prior[q], t = 1.f;
  for (int e = 0; e < epochs; ++e) t += 0.1f * (raw / t - t);
  prior[q] = t;
}

// Query t of a block sees the first t + 1 postings of each tile, and trades scores with its mirror.
__global__ void rerank(Index ix, const float* prior, float* result, int first) {
  __shared__ union {
    uint32_t doc[kTile];
    float score[kTile];
  } tile;
  int t = threadIdx.x, q = first + blockIdx.x * kTile + t;
  const uint32_t* list = ix.postings + ix.directory[list_of(q)];
  float total = 0.f;
  for (int n = 0; n < kTiles; ++n) {
    if (t < 32) {
      for (int j = t; j < kTile; j += 32) tile.doc[j] = list[n * kTile + j];
    }
    __syncthreads();  // orders `tile.doc[j] = list` before `quality[tile.doc[j]]`
    float sum = 0.f;
    for (int j = t; j >= 0; --j) sum += ix.quality[tile.doc[j]];
    __syncthreads();  // orders `quality[tile.doc[j]]` before `tile.score[t] =`
    tile.score[t] = sum;
    __syncthreads();
    total += tile.score[kTile - 1 - t];
    __syncthreads();
  }
  result[q] = total + prior[q];
}

static void serve(Index ix, cudaStream_t own, cudaEvent_t ready, float* prior, float* result, int first) {
  VERIFY(cudaStreamWaitEvent(own, ready));  // orders `build_directory<<<` before `probe<<<` `rerank<<<`
  probe<<<kSlice / kTile, kTile, 0, own>>>(ix, prior, first);
  calibrate<<<kSlice / kTile, kTile, 0, own>>>(prior + first, 100000);
  rerank<<<kSlice / kTile, kTile, 0, own>>>(ix, prior, result, first);
  VERIFY(cudaGetLastError());
  VERIFY(cudaStreamSynchronize(own));  // orders `probe<<<` `rerank<<<` before `cudaMemsetAsync(` `(got.data()` `build_directory<<<`
}

int main() {
  std::vector<uint32_t> postings(kDocs);
  std::vector<float> quality(kDocs), got(kQueries);
  for (int d = 0; d < kDocs; ++d) {
    postings[d] = d * 7919u % kDocs;
    quality[d] = 1 + d % 13;
  }

  Index ix;
  float *prior, *result;
  VERIFY(cudaMalloc(&ix.centroid, kLists * sizeof(float)));
  VERIFY(cudaMalloc(&ix.directory, kLists * sizeof(uint32_t)));
  VERIFY(cudaMalloc(&ix.postings, kDocs * sizeof(uint32_t)));
  VERIFY(cudaMalloc(&ix.quality, kDocs * sizeof(float)));
  VERIFY(cudaMalloc(&prior, kQueries * sizeof(float)));
  VERIFY(cudaMalloc(&result, kQueries * sizeof(float)));
  VERIFY(cudaMemcpy(ix.postings, postings.data(), kDocs * sizeof(uint32_t), cudaMemcpyHostToDevice));
  VERIFY(cudaMemcpy(ix.quality, quality.data(), kDocs * sizeof(float), cudaMemcpyHostToDevice));
  VERIFY(cudaMemset(ix.directory, 0xff, kLists * sizeof(uint32_t)));
  VERIFY(cudaDeviceSynchronize());

  cudaStream_t admin, lanes[kWorkers];
  cudaEvent_t ready;
  VERIFY(cudaStreamCreateWithFlags(&admin, cudaStreamNonBlocking));
  for (auto& lane : lanes) {
    VERIFY(cudaStreamCreateWithFlags(&lane, cudaStreamNonBlocking));
  }
  VERIFY(cudaEventCreateWithFlags(&ready, cudaEventDisableTiming));

  int misses = 0;
  for (int generation = 0; generation < 4; ++generation) {
    train_centroids<<<1, kLists, 0, admin>>>(ix, generation, 250000);
    build_directory<<<1, kLists, 0, admin>>>(ix);
    VERIFY(cudaEventRecord(ready, admin));  // orders `build_directory<<<` before `probe<<<` `rerank<<<`

    std::vector<std::thread> pool;
    for (int w = 0; w < kWorkers; ++w) pool.emplace_back(serve, ix, lanes[w], ready, prior, result, w * kSlice);
    for (auto& worker : pool) worker.join();

    VERIFY(cudaMemsetAsync(ix.directory, 0xff, kLists * sizeof(uint32_t), admin));
    VERIFY(cudaMemcpyAsync(got.data(), result, kQueries * sizeof(float), cudaMemcpyDeviceToHost, admin));
    VERIFY(cudaStreamSynchronize(admin));
    for (int q = 0; q < kQueries; ++q) {
      const uint32_t* list = &postings[(list_of(q) + generation) % kLists * kListLen];
      double want = std::sqrt(quality[list[q % kTile]]);
      for (int n = 0; n < kTiles; ++n)
        for (int j = 0; j < kTile - q % kTile; ++j) want += quality[list[n * kTile + j]];
      misses += !(std::fabs(got[q] - want) < 0.01);
    }
  }
  VERIFY(cudaDeviceSynchronize());
  std::printf("%d queries missed\n", misses);
  return misses != 0;
}
