#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

struct Customer {
    unsigned id;
    int region;
    float discount, credit;
};

__global__ void find_rows(const unsigned* billed_to, const Customer* customers, int known, unsigned* rows) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int c = 0; c < known; ++c)
        if (customers[c].id == billed_to[i]) rows[i] = c;
}

__global__ void total_by_region(const unsigned* rows, const Customer* customers, int* totals) {
    __shared__ unsigned staged[128];
    staged[threadIdx.x] = rows[blockIdx.x * 128 + threadIdx.x];
    __syncthreads();
    int region = threadIdx.x, total = 0;
    for (int k = 0; k < 128; ++k) {
        total += customers[staged[k]].region == region;
    }
    atomicAdd(&totals[region], total);
}

int main() {
    const int known = 60, invoices = 1024;
    std::vector<Customer> customers(known);
    for (int c = 0; c < known; ++c) customers[c] = {500u + c, c % 16, 0.05f, 100.f};
    std::vector<unsigned> billed_to(invoices);
    for (int i = 0; i < invoices; ++i) billed_to[i] = 500 + i / 17;

    Customer* dev_customers;
    unsigned *dev_billed_to, *scratch, *rows;
    int* totals;
    CUDA_CHECK(cudaMalloc(&dev_customers, known * sizeof(Customer)));
    for (unsigned** p : {&dev_billed_to, &scratch, &rows}) CUDA_CHECK(cudaMalloc(p, invoices * sizeof(unsigned)));
    CUDA_CHECK(cudaMalloc(&totals, 128 * sizeof(int)));
    CUDA_CHECK(cudaMemcpy(dev_customers, customers.data(), known * sizeof(Customer), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemcpy(dev_billed_to, billed_to.data(), invoices * sizeof(unsigned), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemset(totals, 0, 128 * sizeof(int)));

    CUDA_CHECK(cudaMemset(scratch, 0xff, invoices * sizeof(unsigned)));
    find_rows<<<invoices / 128, 128>>>(dev_billed_to, dev_customers, known, scratch);
    CUDA_CHECK(cudaMemcpy(rows, scratch, invoices * sizeof(unsigned), cudaMemcpyDeviceToDevice));
    total_by_region<<<invoices / 128, 128>>>(rows, dev_customers, totals);

    int first;
    CUDA_CHECK(cudaMemcpy(&first, totals, sizeof first, cudaMemcpyDeviceToHost));
    std::printf("region 0 has %d invoices\n", first);
    return 0;
}
