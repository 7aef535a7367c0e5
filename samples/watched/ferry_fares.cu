// Prices each ferry booking from a table of fares by route and season.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>
#include <cuda_runtime.h>

#define CHECK(call)                                                          \
    if (cudaError_t status = (call)) {                                       \
        std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(status)); \
        std::exit(1);                                                        \
    }

constexpr int kSeasons = 4;

struct Booking {
    int route, day, party;
};

__global__ void price(const int* slots, const float* fares, float* prices, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) prices[i] = fares[slots[i]];
}

class Uploader {
public:
    explicit Uploader(size_t capacity) { CHECK(cudaMallocHost(&staging_, capacity)); }
    ~Uploader() { cudaFreeHost(staging_); }

    template <typename T>
    T* send(const std::vector<T>& values) {
        T* device;
        const size_t bytes = values.size() * sizeof(T);
        CHECK(cudaMalloc(&device, bytes));
        std::memcpy(staging_, values.data(), bytes);
        CHECK(cudaMemcpy(device, staging_, bytes, cudaMemcpyHostToDevice));
        return device;
    }

private:
    void* staging_;
};

static std::vector<int> fare_slots(const std::vector<Booking>& bookings) {
    std::vector<int> slots;
    for (const Booking& booking : bookings) {
        if (booking.party >= 10) {
            slots.push_back(booking.route * kSeasons);
        } else if (booking.day < 365) {
            slots.push_back(booking.route * kSeasons + booking.day * kSeasons / 365);
        } else {
            slots.push_back(booking.route * kSeasons + booking.day);
        }
    }
    return slots;
}

int main(int argc, char** argv) {
    const int routes = argc > 1 ? std::atoi(argv[1]) : 37, count = argc > 2 ? std::atoi(argv[2]) : 5000;
    std::vector<Booking> bookings;
    for (int i = 0; i < count; ++i) bookings.push_back({i * 7 % routes, i * 13 % 365, 1 + i % 12});
    bookings[1201].day = 20270314;  // an open return carries its expiry date

    std::vector<int> batch;
    const std::vector<int> slots = fare_slots(bookings);
    batch.insert(batch.end(), slots.begin(), slots.end());

    Uploader uploader(1 << 20);
    const float* fares = uploader.send(std::vector<float>(routes * kSeasons, 18.5f));
    const int* device_slots = uploader.send(batch);
    float* prices;
    CHECK(cudaMalloc(&prices, count * sizeof(float)));
    price<<<(count + 127) / 128, 128>>>(device_slots, fares, prices, count);
    CHECK(cudaDeviceSynchronize());
    std::puts("priced");
}
