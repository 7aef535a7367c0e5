// Time-gated photon counting. Stamps are absolute ticks; a gate opens once a laser shot, a second apart.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

using tick_t = long long;

static constexpr int photons = 256, bins = 256, shots = 6, slots = 2;
static constexpr tick_t shot_period = 1000000000;

static void expect(cudaError_t err, int line = __builtin_LINE()) {
    if (err != cudaSuccess) {
        std::fprintf(stderr, "cuda error at line %d: %s\n", line, cudaGetErrorString(err));
        std::exit(2);
    }
}

struct stream {
    cudaStream_t raw;
    stream() { expect(cudaStreamCreateWithFlags(&raw, cudaStreamNonBlocking)); }
    ~stream() { cudaStreamDestroy(raw); }
    operator cudaStream_t() const { return raw; }
};

struct slot {
    tick_t *stamps;
    cudaEvent_t filled, drained;
};

// A phase-locked loop that settles on the digitiser's clock ratio.
__global__ void lock_clock(float *ratio, float reference, int cycles) {
    float r = 1.0f;
    for (int c = 0; c < cycles; c++) r += 0.05f * (reference / r - 1.0f);
    *ratio = r;
}

__global__ void bin_arrivals(const tick_t *stamps, tick_t opened, float *rate) {
    atomicAdd(&rate[stamps[threadIdx.x] - opened], 1.0f);
}

// Inverts seen = real / (1 + real * dead_time).
__global__ void undo_dead_time(float *rate, float dead_time, int cycles) {
    float seen = rate[threadIdx.x], real = seen;
    for (int c = 0; c < cycles; c++) real += 0.05f * (seen - real * (1.0f / (1.0f + real * dead_time)));
    rate[threadIdx.x] = real;
}

// Sums over ordered photon pairs: the first one's rate times the second one's detector efficiency.
__global__ void correlate(const tick_t *stamps, tick_t opened, const float *rate, const int *wiring,
                          const float *efficiency, float *out) {
    __shared__ union {
        float part[photons];
        int detector[photons];
    } sh;
    const int p = threadIdx.x;
    sh.part[p] = 1.0f + rate[stamps[p] - opened];
    __syncthreads();
    const float weight = 0.5f * (sh.part[p] + sh.part[p ^ 32]);  // the beam splitter pairs these inputs
    __syncthreads();

    if (p < 32) {
        for (int i = p; i < photons; i += 32) sh.detector[i] = wiring[i];
    }
    __syncthreads();  // orders `sh.detector[i] =` before `efficiency[sh.detector[q]]`
    float later = 0.0f;
    for (int q = p; q < photons; q++) later += efficiency[sh.detector[q]];
    __syncthreads();  // orders `efficiency[sh.detector[q]]` before `sh.part[p] = weight`

    sh.part[p] = weight * later;
    for (int stride = photons / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (p < stride) sh.part[p] += sh.part[p + stride];
    }
    if (p == 0) *out = sh.part[0];
}

int main() {
    const float dead_time = 0.02f;
    const size_t bytes = photons * sizeof(tick_t);
    stream feed, work;
    tick_t *capture;
    expect(cudaMallocHost(&capture, shots * bytes));
    for (int i = 0; i < shots * photons; i++) capture[i] = (i / photons + 1) * shot_period + std::rand() % bins;
    std::vector<int> h_wiring(photons);
    std::vector<float> h_eff(photons), got(shots), clocks(shots);
    for (int i = 0; i < photons; i++) {
        h_wiring[i] = i * 29 % photons;
        h_eff[i] = 0.5f + 0.001f * i;
    }

    int *wiring;
    float *efficiency, *rate, *ratio, *g2;
    expect(cudaMalloc(&wiring, photons * sizeof(int)));
    expect(cudaMalloc(&efficiency, photons * sizeof(float)));
    expect(cudaMalloc(&rate, bins * sizeof(float)));
    expect(cudaMalloc(&ratio, shots * sizeof(float)));
    expect(cudaMalloc(&g2, shots * sizeof(float)));
    expect(cudaMemcpyAsync(wiring, h_wiring.data(), photons * sizeof(int), cudaMemcpyHostToDevice, work));
    expect(cudaMemcpyAsync(efficiency, h_eff.data(), photons * sizeof(float), cudaMemcpyHostToDevice, work));
    slot ring[slots];
    for (slot &s : ring) {
        expect(cudaMalloc(&s.stamps, bytes));
        expect(cudaEventCreateWithFlags(&s.filled, cudaEventDisableTiming));
        expect(cudaEventCreateWithFlags(&s.drained, cudaEventDisableTiming));
    }

    int failures = 0;
    for (int replay = 0; replay < 3; replay++) {
        for (int n = 0; n < shots; n++) {
            slot &s = ring[n % slots];
            const tick_t opened = (n + 1) * shot_period;
            lock_clock<<<1, 1, 0, feed>>>(ratio + n, 1.0f + 0.01f * n, 40000);
            expect(cudaStreamWaitEvent(feed, s.drained));  // orders `bin_arrivals<<<` `correlate<<<` before `Async(s.stamps`
            expect(cudaMemcpyAsync(s.stamps, capture + n * photons, bytes, cudaMemcpyHostToDevice, feed));
            expect(cudaEventRecord(s.filled, feed));  // orders `Async(s.stamps` before `bin_arrivals<<<` `correlate<<<`

            expect(cudaMemsetAsync(rate, 0, bins * sizeof(float), work));
            expect(cudaStreamWaitEvent(work, s.filled));  // orders `Async(s.stamps` before `bin_arrivals<<<` `correlate<<<`
            bin_arrivals<<<1, photons, 0, work>>>(s.stamps, opened, rate);
            undo_dead_time<<<1, bins, 0, work>>>(rate, dead_time, 110000);
            correlate<<<1, photons, 0, work>>>(s.stamps, opened, rate, wiring, efficiency, g2 + n);
            expect(cudaEventRecord(s.drained, work));  // orders `bin_arrivals<<<` `correlate<<<` before `Async(s.stamps`
        }
        expect(cudaGetLastError());
        expect(cudaMemcpyAsync(got.data(), g2, shots * sizeof(float), cudaMemcpyDeviceToHost, work));
        expect(cudaMemcpyAsync(clocks.data(), ratio, shots * sizeof(float), cudaMemcpyDeviceToHost, feed));
        expect(cudaDeviceSynchronize());

        for (int n = 0; n < shots; n++) {
            double seen[bins] = {}, later = 0, want = 0;
            auto bin = [&](int p) { return capture[n * photons + p] % shot_period; };
            auto real = [&](int p) { return seen[bin(p)] / (1 - seen[bin(p)] * dead_time); };
            for (int p = 0; p < photons; p++) seen[bin(p)]++;
            for (int p = photons - 1; p >= 0; p--) {
                later += h_eff[h_wiring[p]];
                want += (1 + 0.5 * (real(p) + real(p ^ 32))) * later;
            }
            failures += !(std::fabs(got[n] / want - 1) < 1e-3 && std::fabs(clocks[n] - (1 + 0.01 * n)) < 1e-3);
        }
    }
    std::printf("%d shots failed\n", failures);
    return failures != 0;
}
