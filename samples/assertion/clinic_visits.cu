#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

static void check(cudaError_t status, int line) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error at line %d: %s\n", line, cudaGetErrorString(status));
    std::exit(1);
}
#define CHECK(call) check((call), __LINE__)

constexpr int kMonths = 12;

struct Visit { short ward, month; int minutes; };

struct Calendar {
    int* totals;
    int wards;

    __device__ int& at(int ward, int month) const {
        assert(ward >= 0 && ward < wards);
        assert(month >= 0 && month < kMonths);
        return totals[ward * kMonths + month];
    }
};

__global__ void tally_months(const Visit* visits, int count, Calendar calendar) {
    int v = blockIdx.x * blockDim.x + threadIdx.x;
    if (v >= count) return;
    Visit visit = visits[v];
    atomicAdd(&calendar.at(visit.ward, visit.month), visit.minutes);
}

static Visit parse_visit(const char* line) {
    int year, month, day, ward, minutes;
    if (std::sscanf(line, "%d-%d-%d,%d,%d", &year, &month, &day, &ward, &minutes) != 5) std::exit(2);
    return {static_cast<short>(ward), static_cast<short>(month), minutes};
}

int main() {
    const char* lines[] = {"2024-02-11,0,25", "2024-03-02,3,40", "2024-06-19,1,15", "2024-07-07,2,55",
                           "2024-10-30,3,20", "2024-12-04,1,35", "2024-11-21,0,10"};
    std::vector<Visit> visits;
    for (const char* line : lines) visits.push_back(parse_visit(line));
    const int count = static_cast<int>(visits.size());

    Calendar calendar{nullptr, 4};
    Visit* dev_visits;
    CHECK(cudaMalloc(&calendar.totals, calendar.wards * kMonths * sizeof(int)));
    CHECK(cudaMemset(calendar.totals, 0, calendar.wards * kMonths * sizeof(int)));
    CHECK(cudaMalloc(&dev_visits, count * sizeof(Visit)));
    CHECK(cudaMemcpy(dev_visits, visits.data(), count * sizeof(Visit), cudaMemcpyHostToDevice));
    tally_months<<<1, 32>>>(dev_visits, count, calendar);

    std::vector<int> totals(calendar.wards * kMonths);
    CHECK(cudaMemcpy(totals.data(), calendar.totals, totals.size() * sizeof(int), cudaMemcpyDeviceToHost));
    std::printf("ward 3, March: %d minutes\n", totals[3 * kMonths + 2]);
    return 0;
}
