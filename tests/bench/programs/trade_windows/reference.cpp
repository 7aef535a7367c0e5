#include <algorithm>

#include "trades.h"

namespace tape {

Report analyse_on_host(const std::vector<Trade>& trades, const Query& query) {
    struct Row : Trade {
        size_t arrival;
    };
    std::vector<std::vector<Row>> groups(query.symbols);
    for (size_t i = 0; i < trades.size(); ++i) {
        groups[trades[i].symbol].push_back(Row{trades[i], i});
    }

    Report report;
    report.vwap.resize(trades.size());
    report.rolling_high.resize(trades.size());
    for (std::vector<Row>& rows : groups) {
        const auto earlier = [](const Row& a, const Row& b) { return a.time_ms < b.time_ms; };
        std::stable_sort(rows.begin(), rows.end(), earlier);
        int64_t turnover = 0;
        for (int i = 0; i < static_cast<int>(rows.size()); ++i) {
            const Row& row = rows[i];
            turnover += int64_t{row.price} * row.quantity;

            int64_t notional = 0;
            int64_t volume = 0;
            for (int k = i; k >= 0 && row.time_ms - rows[k].time_ms < query.window_ms; --k) {
                notional += int64_t{rows[k].price} * rows[k].quantity;
                volume += rows[k].quantity;
            }
            report.vwap[row.arrival] = static_cast<double>(notional) / static_cast<double>(volume);

            int32_t high = row.price;
            for (int back = 1; back < query.lookback_trades && back <= i; ++back) {
                high = std::max(high, rows[i - back].price);
            }
            report.rolling_high[row.arrival] = high;

            if (i == 0 || rows[i - 1].time_ms / query.bar_ms != row.time_ms / query.bar_ms) {
                report.bars.push_back(Bar{row.price, row.price, 0});
            }
            Bar& bar = report.bars.back();
            bar.high = std::max(bar.high, row.price);
            bar.low = std::min(bar.low, row.price);
            bar.volume += row.quantity;
        }
        report.turnover.push_back(turnover);
    }
    return report;
}

}  // namespace tape
