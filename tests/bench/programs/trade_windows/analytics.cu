#include <thrust/execution_policy.h>
#include <thrust/functional.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include "kernels.cuh"

namespace tape {

constexpr int THREADS = 192;

static int blocks(int rows) {
    return (rows + THREADS - 1) / THREADS;
}

struct AddTotals {
    __host__ __device__ Totals operator()(const Totals& a, const Totals& b) const {
        return Totals{a.notional + b.notional, a.volume + b.volume};
    }
};

struct MergeBars {
    __host__ __device__ Bar operator()(const Bar& a, const Bar& b) const {
        return Bar{a.high > b.high ? a.high : b.high, a.low < b.low ? a.low : b.low, a.volume + b.volume};
    }
};

static std::vector<Bar> build_bars(const Column<Trade>& sorted, uint32_t bar_ms) {
    const int n = sorted.rows();
    Column<uint64_t> keys(n);
    Column<Bar> singles(n);
    seed_bars<<<blocks(n), THREADS>>>(sorted.cspan(), bar_ms, keys.begin(), singles.begin());
    cuda_try(cudaGetLastError(), "seed_bars");

    // At worst every trade makes a bar of its own.
    Column<uint64_t> bar_keys(n);
    Column<Bar> bars(n);
    const auto ends = thrust::reduce_by_key(thrust::device, keys.begin(), keys.end(), singles.begin(),
                                            bar_keys.begin(), bars.begin(), cuda::std::equal_to<uint64_t>(),
                                            MergeBars());
    return bars.head(static_cast<int>(ends.second - bars.begin()));
}

Report analyse(const std::vector<Trade>& trades, const Query& query) {
    const int n = static_cast<int>(trades.size());
    Column<Trade> raw(n);
    raw.load(trades.data());

    Column<uint64_t> keys(n);
    Column<int> arrival(n);
    make_sort_keys<<<blocks(n), THREADS>>>(raw.cspan(), keys.begin(), arrival.begin());
    cuda_try(cudaGetLastError(), "make_sort_keys");
    thrust::stable_sort_by_key(thrust::device, keys.begin(), keys.end(), arrival.begin());

    Column<Trade> sorted(n);
    gather_trades<<<blocks(n), THREADS>>>(raw.begin(), arrival.begin(), sorted.span());
    cuda_try(cudaGetLastError(), "gather_trades");

    Column<int> starts(query.symbols + 1);
    find_group_starts<<<blocks(starts.rows()), THREADS>>>(keys.cspan(), starts.span());
    cuda_try(cudaGetLastError(), "find_group_starts");

    // Windows never cross a group boundary, so one scan serves all symbols.
    Column<Totals> prefix(n + 1);
    seed_totals<<<blocks(n), THREADS>>>(sorted.cspan(), prefix.begin());
    cuda_try(cudaGetLastError(), "seed_totals");
    thrust::inclusive_scan(thrust::device, prefix.begin(), prefix.end(), prefix.begin(), AddTotals());

    const GroupedTape grouped{sorted.cspan(), keys.begin(), arrival.begin(), starts.begin(), prefix.begin()};
    Column<double> vwap(n);
    rolling_vwap<<<blocks(n), THREADS>>>(grouped, query.window_ms, vwap.begin());
    cuda_try(cudaGetLastError(), "rolling_vwap");

    Column<int32_t> highs(n);
    rolling_high<<<blocks(n), THREADS>>>(grouped, query.lookback_trades, highs.begin());
    cuda_try(cudaGetLastError(), "rolling_high");

    Column<int64_t> turnover(query.symbols);
    symbol_turnover<<<blocks(query.symbols), THREADS>>>(starts.begin(), prefix.begin(), turnover.span());
    cuda_try(cudaGetLastError(), "symbol_turnover");

    Report report;
    report.vwap = vwap.head(n);
    report.rolling_high = highs.head(n);
    report.turnover = turnover.head(query.symbols);
    report.bars = build_bars(sorted, query.bar_ms);
    return report;
}

}  // namespace tape
