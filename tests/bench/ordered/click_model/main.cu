// Scores ad impressions and lists those worth a bid. All uploads share one pinned block.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <stdexcept>
#include <vector>

namespace {

constexpr int kAds = 1024;
constexpr int kBatch = 32768;
constexpr int kThreads = 256;
constexpr int kFitSteps = 70000;
constexpr int kPending = 0x3fffffff;
constexpr float kFloor = 20.25f;

void Check(cudaError_t e) {
  if (e != cudaSuccess) throw std::runtime_error(cudaGetErrorString(e));
}

template <typename T>
class DeviceVec {
 public:
  explicit DeviceVec(size_t n) { Check(cudaMalloc(&data_, n * sizeof(T))); }
  DeviceVec(const DeviceVec&) = delete;
  ~DeviceVec() { cudaFree(data_); }
  T* get() const { return data_; }

 private:
  T* data_ = nullptr;
};

__host__ __device__ int Appeal(int ad, int epoch) { return 1 + (ad + epoch) % 7; }

// Gradient steps towards the odds whose square is the observed lift.
__global__ void FitOdds(float* odds, int epoch, int steps) {
  const int ad = blockIdx.x * blockDim.x + threadIdx.x;
  const float lift = Appeal(ad, epoch) * Appeal(ad, epoch);
  float w = 1.0f;
  for (int s = 0; s < steps; ++s) w += 0.02f * (lift / w - w);
  odds[ad] = w;
}

// One global atomic a block keeps the list's counter uncontended.
__global__ void SelectBids(const int* ids, const float* dwell, const float* odds, int* list, int* kept) {
  __shared__ int taken;
  __shared__ int* span;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) taken = 0;
  __syncthreads();  // orders `taken = 0` before `atomicAdd(&taken`
  const bool bid = odds[ids[i]] * dwell[i] > kFloor;
  int slot = 0;
  if (bid) slot = atomicAdd(&taken, 1);
  __syncthreads();
  if (threadIdx.x == 0) span = list + atomicAdd(kept, taken);
  __syncthreads();  // orders `span = list` before `span[slot]`
  if (bid) span[slot] = i;
}

// The bidder reads whole blocks, so the list ends in a block of blanks.
__global__ void PadTail(int* list, int length) { list[length + threadIdx.x] = -1; }

int Run() {
  cudaStream_t stream;
  cudaEvent_t sent;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  Check(cudaEventCreateWithFlags(&sent, cudaEventDisableTiming));
  constexpr size_t kBytes = kBatch * sizeof(int);
  void* stage;
  int* reply;
  Check(cudaMallocHost(&stage, kBytes));
  Check(cudaMallocHost(&reply, sizeof(int)));
  DeviceVec<int> ids(kBatch), list(kBatch + kThreads), kept(1);
  DeviceVec<float> dwell(kBatch), odds(kAds), forecast(kAds);

  std::mt19937 rng(11);
  std::vector<int> ads(kBatch), got(kBatch + kThreads);
  std::vector<float> seconds(kBatch);
  int wrong = 0;
  for (int epoch = 0; epoch < 4; ++epoch) {
    long long want = 0;
    for (int i = 0; i < kBatch; ++i) {
      ads[i] = rng() % kAds;
      seconds[i] = 1 + rng() % 9;
      if (Appeal(ads[i], epoch) * seconds[i] > kFloor) want += i + 1;
    }

    std::memcpy(stage, ads.data(), kBytes);
    FitOdds<<<kAds / kThreads, kThreads, 0, stream>>>(odds.get(), epoch, kFitSteps);
    Check(cudaMemcpyAsync(ids.get(), stage, kBytes, cudaMemcpyHostToDevice, stream));
    Check(cudaEventRecord(sent, stream));  // orders `cudaMemcpyAsync(ids` before `memcpy(stage, seconds`
    Check(cudaMemsetAsync(kept.get(), 0, sizeof(int), stream));
    Check(cudaEventSynchronize(sent));  // orders `cudaMemcpyAsync(ids` before `memcpy(stage, seconds`
    std::memcpy(stage, seconds.data(), kBytes);
    Check(cudaMemcpyAsync(dwell.get(), stage, kBytes, cudaMemcpyHostToDevice, stream));

    SelectBids<<<kBatch / kThreads, kThreads, 0, stream>>>(ids.get(), dwell.get(), odds.get(), list.get(), kept.get());
    FitOdds<<<kAds / kThreads, kThreads, 0, stream>>>(forecast.get(), epoch + 1, kFitSteps);
    *reply = kPending;
    Check(cudaMemcpyAsync(reply, kept.get(), sizeof(int), cudaMemcpyDeviceToHost, stream));
    Check(cudaStreamSynchronize(stream));  // orders `cudaMemcpyAsync(reply` before `length = *reply`
    const int length = *reply;
    PadTail<<<1, kThreads, 0, stream>>>(list.get(), length);
    Check(cudaGetLastError());

    Check(cudaMemcpyAsync(got.data(), list.get(), got.size() * sizeof(int), cudaMemcpyDeviceToHost, stream));
    Check(cudaStreamSynchronize(stream));
    long long sum = 0;
    for (int i = 0; i < length + kThreads; ++i) sum += got.at(i) + 1;
    wrong += sum != want;
  }
  Check(cudaFreeHost(stage));
  Check(cudaFreeHost(reply));
  std::printf("%d wrong batches\n", wrong);
  return wrong != 0;
}

}  // namespace

int main() {
  try {
    return Run();
  } catch (const std::exception& e) {
    std::fprintf(stderr, "%s\n", e.what());
    return 2;
  }
}
