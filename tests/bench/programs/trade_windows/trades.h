#pragma once

#include <cstdint>
#include <vector>

namespace tape {

// Prices are whole ticks, so sums are exact whatever order they are taken in.
struct Trade {
    uint32_t symbol;
    uint32_t time_ms;  // since the open
    int32_t price;
    int32_t quantity;
};

struct Query {
    int symbols;
    int lookback_trades;  // rolling high, counting the trade itself
    uint32_t window_ms;   // rolling VWAP over (t - window_ms, t]
    uint32_t bar_ms;
};

struct Bar {
    int32_t high;
    int32_t low;
    int64_t volume;
};

struct Report {
    // One entry per trade, in arrival order.
    std::vector<double> vwap;
    std::vector<int32_t> rolling_high;
    // One entry per interval with trades in it, by symbol and then time.
    std::vector<Bar> bars;
    // One entry per symbol.
    std::vector<int64_t> turnover;
};

// There must be at least one trade. Trades of a symbol with equal times keep their arrival order.
Report analyse(const std::vector<Trade>& trades, const Query& query);
Report analyse_on_host(const std::vector<Trade>& trades, const Query& query);

}  // namespace tape
