#pragma once

#include "span.cuh"
#include "trades.h"

namespace tape {

struct Totals {
    int64_t notional;
    int64_t volume;
};

__device__ inline int global_thread() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// With the symbol in the high half, a single radix sort both groups and orders the trades.
__device__ inline uint64_t pack_key(uint32_t symbol, uint32_t time) {
    return (static_cast<uint64_t>(symbol) << 32) | time;
}

__device__ inline int first_not_below(const uint64_t* keys, int lo, int hi, uint64_t wanted) {
    while (lo < hi) {
        const int mid = lo + (hi - lo) / 2;
        if (keys[mid] < wanted) {
            lo = mid + 1;
        } else {
            hi = mid;
        }
    }
    return lo;
}

__global__ void make_sort_keys(Span<const Trade> trades, uint64_t* keys, int* arrival) {
    const int i = global_thread();
    if (i < trades.len) {
        keys[i] = pack_key(trades[i].symbol, trades[i].time_ms);
        arrival[i] = i;
    }
}

__global__ void gather_trades(const Trade* trades, const int* arrival, Span<Trade> sorted) {
    const int i = global_thread();
    if (i < sorted.len) {
        sorted[i] = trades[arrival[i]];
    }
}

// A search per symbol also gives symbols that never traded an empty range.
__global__ void find_group_starts(Span<const uint64_t> keys, Span<int> starts) {
    const int symbol = global_thread();
    if (symbol < starts.len) {
        starts[symbol] = first_not_below(keys.ptr, 0, keys.len, pack_key(symbol, 0));
    }
}

// Shifted by one, so that after the scan any range of trades is a difference of two entries.
__global__ void seed_totals(Span<const Trade> sorted, Totals* prefix) {
    const int i = global_thread();
    if (i == 0) {
        prefix[0] = Totals{0, 0};
    }
    if (i < sorted.len) {
        const Trade trade = sorted[i];
        prefix[i + 1] = Totals{static_cast<int64_t>(trade.price) * trade.quantity, trade.quantity};
    }
}

struct GroupedTape {
    Span<const Trade> trades;
    const uint64_t* keys;
    const int* arrival;
    const int* starts;
    const Totals* prefix;
};

__global__ void rolling_vwap(GroupedTape grouped, uint32_t window_ms, double* vwap) {
    const int i = global_thread();
    if (i >= grouped.trades.len) {
        return;
    }
    const Trade trade = grouped.trades[i];
    const uint32_t earliest = trade.time_ms >= window_ms ? trade.time_ms - window_ms + 1 : 0;
    const int group_start = grouped.starts[trade.symbol];
    const int first = first_not_below(grouped.keys, group_start, i, pack_key(trade.symbol, earliest));
    const Totals before = grouped.prefix[first];
    const Totals after = grouped.prefix[i + 1];
    const double notional = static_cast<double>(after.notional - before.notional);
    vwap[grouped.arrival[i]] = notional / static_cast<double>(after.volume - before.volume);
}

// Lookbacks are a few dozen trades, too short for anything cleverer than a loop to pay off.
__global__ void rolling_high(GroupedTape grouped, int lookback, int32_t* highs) {
    const int i = global_thread();
    if (i >= grouped.trades.len) {
        return;
    }
    const int first = max(grouped.starts[grouped.trades[i].symbol], i - lookback + 1);
    int32_t high = grouped.trades[i].price;
    for (int k = first; k < i; ++k) {
        high = max(high, grouped.trades[k].price);
    }
    highs[grouped.arrival[i]] = high;
}

__global__ void symbol_turnover(const int* starts, const Totals* prefix, Span<int64_t> turnover) {
    const int symbol = global_thread();
    if (symbol < turnover.len) {
        turnover[symbol] = prefix[starts[symbol + 1]].notional - prefix[starts[symbol]].notional;
    }
}

__global__ void seed_bars(Span<const Trade> sorted, uint32_t bar_ms, uint64_t* bar_keys, Bar* bars) {
    const int i = global_thread();
    if (i < sorted.len) {
        const Trade trade = sorted[i];
        bar_keys[i] = pack_key(trade.symbol, trade.time_ms / bar_ms);
        bars[i] = Bar{trade.price, trade.price, trade.quantity};
    }
}

}  // namespace tape
