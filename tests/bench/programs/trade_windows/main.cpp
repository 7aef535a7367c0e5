#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <random>

#include "trades.h"

using namespace tape;

// Venues report with different delays, so the feed is only roughly in time order.
static std::vector<Trade> simulate_feed(int count, int symbols) {
    std::mt19937_64 rng(580033);
    std::vector<int32_t> last_price(symbols);
    for (int32_t& price : last_price) {
        price = 2000 + rng() % 90000;
    }
    std::vector<Trade> trades(count);
    uint32_t clock_ms = 0;
    for (Trade& trade : trades) {
        // The smaller of two draws makes low ids liquid and high ids rare.
        const uint32_t draw = rng() % symbols;
        trade.symbol = std::min<uint32_t>(draw, rng() % symbols);
        clock_ms += rng() % 16;
        trade.time_ms = clock_ms + rng() % 900;
        int32_t& price = last_price[trade.symbol];
        price = std::max(1, price + static_cast<int32_t>(rng() % 11) - 5);
        trade.price = price;
        trade.quantity = 1 + rng() % 750;
    }
    return trades;
}

static bool same_report(const Report& a, const Report& b) {
    const auto same_vwap = [](double x, double y) { return std::abs(x - y) <= 1e-12 * y; };
    const auto same_bar = [](const Bar& x, const Bar& y) {
        return x.high == y.high && x.low == y.low && x.volume == y.volume;
    };
    return a.rolling_high == b.rolling_high && a.turnover == b.turnover &&
           std::equal(a.vwap.begin(), a.vwap.end(), b.vwap.begin(), b.vwap.end(), same_vwap) &&
           std::equal(a.bars.begin(), a.bars.end(), b.bars.begin(), b.bars.end(), same_bar);
}

int main(int argc, char** argv) {
    if (argc != 4 || std::atoi(argv[1]) < 1 || std::atoi(argv[2]) < 1 || std::atoi(argv[3]) < 1) {
        std::fprintf(stderr, "usage: %s TRADES SYMBOLS LOOKBACK\n", argv[0]);
        return 2;
    }
    Query query;
    query.symbols = std::atoi(argv[2]);
    query.lookback_trades = std::atoi(argv[3]);
    query.window_ms = 30 * 1000;
    query.bar_ms = 60 * 1000;

    try {
        const std::vector<Trade> trades = simulate_feed(std::atoi(argv[1]), query.symbols);
        const Report report = analyse(trades, query);
        const bool ok = same_report(report, analyse_on_host(trades, query));
        std::printf("%zu trades, %zu bars: %s\n", trades.size(), report.bars.size(), ok ? "OK" : "MISMATCH");
        return ok ? 0 : 1;
    } catch (const std::exception& e) {
        std::fprintf(stderr, "error: %s\n", e.what());
        return 2;
    }
}
