// Charged beads on short chains. One time step is captured as a graph and replayed.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define GPU(expr) gpu_assert((expr), #expr)
inline void gpu_assert(cudaError_t code, const char* what) {
    if (code != cudaSuccess) {
        std::fprintf(stderr, "%s: %s\n", what, cudaGetErrorString(code));
        std::exit(2);
    }
}

constexpr int CHAINS = 8, LEN = 128, BEADS = CHAINS * LEN, SUBSTEPS = 70000;

struct System {
    float *anchor, *charge, *x, *gap, *field, *force;
    void* work;  // the sorted order during a step, bead energies between steps
};

// Overdamped motion on a spring that softens with distance.
__global__ void settle(System s, int substeps) {
    int i = blockIdx.x * LEN + threadIdx.x;
    float rest = s.anchor[i], x = rest + 3.0f;
    for (int k = 0; k < substeps; ++k) x -= 0.1f * (x - rest) * rsqrtf(1.0f + (x - rest) * (x - rest));
    s.x[i] = x;
}

// Chains are short, so one warp ranks a chain by counting.
__global__ void rank_beads(System s) {
    int* order = static_cast<int*>(s.work);
    int base = blockIdx.x * LEN, t = threadIdx.x;
    if (t < 32) {
        for (int i = t; i < LEN; i += 32) {
            float mine = s.x[base + i];
            int rank = 0;
            for (int j = 0; j < LEN; ++j) rank += s.x[base + j] < mine || (s.x[base + j] == mine && j < i);
            order[base + rank] = base + i;
        }
    }
    __syncthreads();  // orders `order[base + rank] =` before `self = order[` `next = order[`
    int self = order[base + t];
    int next = order[base + min(t + 1, LEN - 1)];
    s.gap[self] = s.x[next] - s.x[self];
}

__global__ void gather_charge(System s) {
    int i = blockIdx.x * LEN + threadIdx.x;
    s.field[i] = s.charge[static_cast<const int*>(s.work)[i]];
}

// Self-consistent screening; the field ends at the root of the charge.
__global__ void screen(System s, int substeps) {
    int i = blockIdx.x * LEN + threadIdx.x;
    float q = s.field[i], e = 1.0f;
    for (int k = 0; k < substeps; ++k) e += 0.05f * (q / e - e);
    s.field[i] = e;
}

__global__ void scatter_force(System s) {
    int i = blockIdx.x * LEN + threadIdx.x;
    s.force[static_cast<const int*>(s.work)[i]] = s.field[i] * threadIdx.x;
}

__global__ void bead_energy(System s) {
    int i = blockIdx.x * LEN + threadIdx.x;
    static_cast<float*>(s.work)[i] = s.charge[i] * s.x[i];
}

static cudaGraphExec_t capture_step(const System& s, cudaStream_t trunk, cudaStream_t side) {
    cudaEvent_t fork, ranked, applied, join;
    for (cudaEvent_t* e : {&fork, &ranked, &applied, &join}) GPU(cudaEventCreateWithFlags(e, cudaEventDisableTiming));

    GPU(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
    GPU(cudaEventRecord(fork, trunk));
    GPU(cudaStreamWaitEvent(side, fork));
    settle<<<CHAINS, LEN, 0, side>>>(s, SUBSTEPS);
    rank_beads<<<CHAINS, LEN, 0, side>>>(s);
    GPU(cudaEventRecord(ranked, side));  // orders `rank_beads<<<` before `gather_charge<<<` `scatter_force<<<`

    GPU(cudaMemsetAsync(s.force, 0, BEADS * sizeof(float), trunk));
    GPU(cudaStreamWaitEvent(trunk, ranked));  // orders `rank_beads<<<` before `gather_charge<<<` `scatter_force<<<`
    gather_charge<<<CHAINS, LEN, 0, trunk>>>(s);
    screen<<<CHAINS, LEN, 0, trunk>>>(s, SUBSTEPS);
    scatter_force<<<CHAINS, LEN, 0, trunk>>>(s);
    GPU(cudaEventRecord(applied, trunk));  // orders `gather_charge<<<` `scatter_force<<<` before `energy<<<CHAINS, LEN, 0, side`

    GPU(cudaStreamWaitEvent(side, applied));  // orders `gather_charge<<<` `scatter_force<<<` before `energy<<<CHAINS, LEN, 0, side`
    bead_energy<<<CHAINS, LEN, 0, side>>>(s);
    GPU(cudaEventRecord(join, side));
    GPU(cudaStreamWaitEvent(trunk, join));

    cudaGraph_t graph;
    cudaGraphExec_t step;
    GPU(cudaStreamEndCapture(trunk, &graph));
    GPU(cudaGraphInstantiate(&step, graph));
    GPU(cudaGraphDestroy(graph));
    return step;
}

int main() {
    const size_t bytes = BEADS * sizeof(float);
    std::vector<float> anchor(BEADS), charge(BEADS), force(BEADS), gap(BEADS), energy(BEADS);
    auto place = [](int i) { return (i * 37 + i / LEN) % LEN; };  // a permutation within each chain
    for (int i = 0; i < BEADS; ++i) {
        anchor[i] = 1.0f + place(i);
        charge[i] = 1.0f + i % 5;
    }

    System s;
    cudaStream_t trunk, side;
    GPU(cudaStreamCreateWithFlags(&trunk, cudaStreamNonBlocking));
    GPU(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    for (float** p : {&s.anchor, &s.charge, &s.x, &s.gap, &s.field, &s.force}) GPU(cudaMalloc(p, bytes));
    GPU(cudaMalloc(&s.work, bytes));
    GPU(cudaMemcpyAsync(s.anchor, anchor.data(), bytes, cudaMemcpyHostToDevice, trunk));
    GPU(cudaMemcpyAsync(s.x, anchor.data(), bytes, cudaMemcpyHostToDevice, trunk));
    GPU(cudaMemcpyAsync(s.charge, charge.data(), bytes, cudaMemcpyHostToDevice, trunk));
    bead_energy<<<CHAINS, LEN, 0, trunk>>>(s);
    GPU(cudaGetLastError());

    cudaGraphExec_t step = capture_step(s, trunk, side);
    for (int n = 0; n < 4; ++n) GPU(cudaGraphLaunch(step, trunk));
    GPU(cudaMemcpyAsync(force.data(), s.force, bytes, cudaMemcpyDeviceToHost, trunk));
    GPU(cudaMemcpyAsync(gap.data(), s.gap, bytes, cudaMemcpyDeviceToHost, trunk));
    GPU(cudaMemcpyAsync(energy.data(), s.work, bytes, cudaMemcpyDeviceToHost, trunk));
    GPU(cudaStreamSynchronize(trunk));

    int off = 0;
    for (int i = 0; i < BEADS; ++i) {
        off += !(std::fabs(force[i] - std::sqrt(charge[i]) * place(i)) < 0.02f);
        off += !(std::fabs(gap[i] - (place(i) < LEN - 1)) < 0.02f);
        off += !(std::fabs(energy[i] - charge[i] * anchor[i]) < 0.02f);
    }
    std::printf("%d values off\n", off);
    return off != 0;
}
