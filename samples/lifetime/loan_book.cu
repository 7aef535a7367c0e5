#include <cstdio>
#include <thrust/device_vector.h>
#include <thrust/fill.h>
#include <thrust/reduce.h>

struct Compound {
    double yearly_rate;
    __device__ double operator()(double balance) const { return balance * (1.0 + yearly_rate / 12.0); }
};

struct Instalment {
    double amount;
    __device__ double operator()(double balance) const { return fmax(balance - amount, 0.0); }
};

template <typename Interest, typename Payment>
__global__ void accrue(double* balances, size_t loans, Interest interest, Payment payment) {
    size_t stride = size_t(gridDim.x) * blockDim.x;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < loans; i += stride) {
        double owed = balances[i];
        balances[i] = payment(interest(owed));
    }
}

static size_t loans_sold_in(int month) { return month % 3 == 0 ? 250000 : 0; }

int main() {
    thrust::device_vector<double> book(2000000, 12000.0);
    double* balances = thrust::raw_pointer_cast(book.data());

    for (int month = 1; month <= 6; ++month) {
        if (size_t sold = loans_sold_in(month)) {
            size_t before = book.size();
            book.resize(before + sold);
            thrust::fill(book.begin() + before, book.end(), 15000.0);
        }

        accrue<<<264, 256>>>(balances, book.size(), Compound{0.065}, Instalment{310.0});
        cudaError_t status = cudaDeviceSynchronize();
        if (status != cudaSuccess) {
            std::fprintf(stderr, "month %d: %s\n", month, cudaGetErrorString(status));
            std::exit(1);
        }
        std::printf("month %d closed with %zu loans\n", month, book.size());
    }

    double outstanding = thrust::reduce(book.begin(), book.end());
    std::printf("outstanding: %.2f million\n", outstanding / 1e6);
    return 0;
}
