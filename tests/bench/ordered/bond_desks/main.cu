// Daily valuation of zero-coupon bonds. Market data stays on the default stream; each desk has its own.
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <vector>

static void ok(cudaError_t rc)
{
    if (rc == cudaSuccess) return;
    std::cerr << "CUDA: " << cudaGetErrorString(rc) << std::endl;
    std::exit(2);
}

const int Curves = 8, Tenors = 32, Desks = 2, PerDesk = 512, Bonds = Desks * PerDesk, Block = 256;
const int Iterations = 70000;
using Curve = const float*;

struct Market
{
    float* factors;
    Curve* table;  // null while the market is closed

    Market()
    {
        ok(cudaMalloc(&factors, Curves * Tenors * sizeof(float)));
        ok(cudaMalloc(&table, Curves * sizeof(Curve)));
        ok(cudaMemset(table, 0, Curves * sizeof(Curve)));
    }
};

__host__ __device__ inline float growth(int curve, int tenor, float rate) { return 1.0f + (rate + 0.002f * curve) * (tenor + 1); }
__host__ __device__ inline int tenorOf(int bond) { return bond / Curves % Tenors; }

__global__ void bootstrap(float* factors, float rate, int iterations)
{
    const float quote = growth(blockIdx.x, threadIdx.x, rate);
    float df = 1.0f;
    for (int k = 0; k < iterations; ++k) df += 0.01f * (1.0f / (df * quote) - 1.0f);
    factors[blockIdx.x * Tenors + threadIdx.x] = df;
}

__global__ void publish(Curve* table, const float* factors) { table[threadIdx.x] = factors + threadIdx.x * Tenors; }

__global__ void price(const Curve* table, const float* face, float* value)
{
    __shared__ Curve cached[Curves];
    const int b = blockIdx.x * Block + threadIdx.x;
    if (threadIdx.x < Curves) cached[threadIdx.x] = table[threadIdx.x];
    __syncthreads();  // orders `cached[threadIdx.x] =` before `cached[b % Curves]`
    const Curve curve = cached[b % Curves];
    value[b] = curve[tenorOf(b)] * face[b];
}

__global__ void solveYield(const float* face, const float* value, float* yield, int iterations)
{
    const int b = blockIdx.x * Block + threadIdx.x;
    const float ratio = value[b] / face[b];
    float y = 0.0f;
    for (int k = 0; k < iterations; ++k) y += 0.02f * (1.0f / (1.0f + y) - ratio);
    yield[b] = y;
}

// The yield's worth today, which is the cash that hedges one unit of face value.
__global__ void hedge(const Curve* table, const float* yield, float* cash, int firstBond)
{
    const int b = firstBond + blockIdx.x * Block + threadIdx.x;
    cash[b] = yield[b] * table[b % Curves][tenorOf(b)];
}

int main()
{
    const size_t bytes = Bonds * sizeof(float);
    std::vector<float> notional(Bonds), hostCash(Bonds), hostLoss(Bonds);
    for (int b = 0; b < Bonds; ++b) notional[b] = 100.0f + b % 37;

    Market live, shock;
    float *face, *value, *yield, *cash, *stressed;
    for (float** p : {&face, &value, &yield, &cash, &stressed}) ok(cudaMalloc(p, bytes));
    ok(cudaMemcpy(face, notional.data(), bytes, cudaMemcpyHostToDevice));
    cudaStream_t desk[Desks], risk;
    cudaEvent_t done[Desks];
    ok(cudaStreamCreateWithFlags(&risk, cudaStreamNonBlocking));
    for (int d = 0; d < Desks; ++d)
    {
        ok(cudaStreamCreateWithFlags(&desk[d], cudaStreamNonBlocking));
        ok(cudaEventCreateWithFlags(&done[d], cudaEventDisableTiming));
    }
    ok(cudaDeviceSynchronize());

    int breaks = 0;
    for (int day = 0; day < 4; ++day)
    {
        const float rate = 0.01f + 0.002f * day;
        bootstrap<<<Curves, Tenors>>>(live.factors, rate, Iterations);
        publish<<<1, Curves>>>(live.table, live.factors);
        ok(cudaStreamSynchronize(0));  // orders `>>>(live.factors` `publish<<<1, Curves>>>` before `price<<<PerDesk` `hedge<<<`

        for (int d = 0; d < Desks; ++d)
        {
            const int first = d * PerDesk;  // a multiple of Curves * Tenors, so a slice keeps its bonds' curves
            price<<<PerDesk / Block, Block, 0, desk[d]>>>(live.table, face + first, value + first);
            solveYield<<<PerDesk / Block, Block, 0, desk[d]>>>(face + first, value + first, yield + first, Iterations);
            hedge<<<PerDesk / Block, Block, 0, desk[d]>>>(live.table, yield, cash, first);
            ok(cudaEventRecord(done[d], desk[d]));  // orders `price<<<PerDesk` `hedge<<<` before `Async(live` `cpy(hostCash`
        }
        for (int d = 0; d < Desks; ++d)
        {
            ok(cudaStreamWaitEvent(0, done[d]));  // orders `price<<<PerDesk` `hedge<<<` before `Async(live` `cpy(hostCash`
        }
        ok(cudaMemsetAsync(live.table, 0, Curves * sizeof(Curve)));
        ok(cudaMemcpy(hostCash.data(), cash, bytes, cudaMemcpyDeviceToHost));

        bootstrap<<<Curves, Tenors, 0, risk>>>(shock.factors, rate + 0.01f, Iterations);
        publish<<<1, Curves, 0, risk>>>(shock.table, shock.factors);
        ok(cudaDeviceSynchronize());  // orders `risk>>>` before `price<<<Bonds` `cudaMemsetAsync(shock`
        price<<<Bonds / Block, Block>>>(shock.table, face, stressed);
        ok(cudaGetLastError());
        ok(cudaMemsetAsync(shock.table, 0, Curves * sizeof(Curve)));
        ok(cudaMemcpy(hostLoss.data(), stressed, bytes, cudaMemcpyDeviceToHost));

        for (int b = 0; b < Bonds; ++b)
        {
            breaks += !(std::fabs(hostCash[b] - (1.0f - 1.0f / growth(b % Curves, tenorOf(b), rate))) < 1e-3f);
            breaks += !(std::fabs(hostLoss[b] - notional[b] / growth(b % Curves, tenorOf(b), rate + 0.01f)) < 0.05f);
        }
    }
    std::cout << breaks << " valuation breaks" << std::endl;
    return breaks ? 1 : 0;
}
