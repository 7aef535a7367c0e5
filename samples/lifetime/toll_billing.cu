#include <cstdio>
#include <thrust/device_vector.h>
#include <thrust/for_each.h>
#include <vector>

struct Trip {
    int entry, exit;
    float charge;
};

struct Tariff {
    const float* prices;
    int gates;
    __device__ void operator()(Trip& trip) const {
        trip.charge = prices[trip.entry * gates + trip.exit];
    }
};

static Tariff make_tariff(int gates, float flat_rate) {
    thrust::device_vector<float> prices(static_cast<size_t>(gates) * gates, flat_rate);
    return Tariff{thrust::raw_pointer_cast(prices.data()), gates};
}

int main() {
    const int gates = 4096;
    std::vector<Trip> log(5000);
    for (int i = 0; i < 5000; ++i) log[i] = {1000 + i * 37 % 3000, i * 101 % gates, 0.f};
    thrust::device_vector<Trip> trips(log.begin(), log.end());

    Tariff tariff = make_tariff(gates, 2.4f);
    try {
        thrust::for_each(trips.begin(), trips.end(), tariff);
        Trip first = trips[0];
        std::printf("first charge %.2f\n", first.charge);
    } catch (const thrust::system_error& error) {
        std::fprintf(stderr, "billing failed: %s\n", error.what());
        return 1;
    }
    return 0;
}
