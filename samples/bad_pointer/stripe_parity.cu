#include <cstdint>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

__device__ inline uint4 operator^(uint4 a, uint4 b) { return {a.x ^ b.x, a.y ^ b.y, a.z ^ b.z, a.w ^ b.w}; }

__global__ void fold_parity(uint8_t* parity, const uint8_t* shard, size_t bytes) {
    const size_t id = blockIdx.x * size_t(blockDim.x) + threadIdx.x, threads = gridDim.x * size_t(blockDim.x);
    auto* wide_parity = reinterpret_cast<uint4*>(parity);
    auto* wide_shard = reinterpret_cast<const uint4*>(shard);

    for (size_t i = id; i < bytes / 16; i += threads) {
        uint4 data = wide_shard[i];
        wide_parity[i] = wide_parity[i] ^ data;
    }
    for (size_t i = bytes / 16 * 16 + id; i < bytes; i += threads) parity[i] ^= shard[i];
}

class Stripe {
public:
    Stripe(const std::vector<uint8_t>& file, int disks) : disks_(disks) {
        shard_bytes_ = (file.size() + disks - 1) / disks;
        cudaStreamCreate(&stream_);
        cudaMalloc(&data_, shard_bytes_ * disks);
        cudaMalloc(&parity_, shard_bytes_);
        cudaMemsetAsync(data_, 0, shard_bytes_ * disks, stream_);
        cudaMemcpyAsync(data_, file.data(), file.size(), cudaMemcpyHostToDevice, stream_);
    }

    cudaError_t encode(std::vector<uint8_t>& parity) {
        cudaMemsetAsync(parity_, 0, shard_bytes_, stream_);
        for (int disk = 0; disk < disks_; ++disk)
            fold_parity<<<32, 128, 0, stream_>>>(parity_, data_ + disk * shard_bytes_, shard_bytes_);
        parity.resize(shard_bytes_);
        cudaMemcpyAsync(parity.data(), parity_, shard_bytes_, cudaMemcpyDeviceToHost, stream_);
        return cudaStreamSynchronize(stream_);
    }

private:
    int disks_;
    size_t shard_bytes_;
    uint8_t *data_, *parity_;
    cudaStream_t stream_;
};

int main() {
    std::vector<uint8_t> file(1000003), parity;
    for (size_t i = 0; i < file.size(); ++i) file[i] = i * 131 >> 3;

    Stripe stripe(file, 4);
    if (cudaError_t err = stripe.encode(parity)) {
        std::fprintf(stderr, "encode: %s\n", cudaGetErrorString(err));
        return 1;
    }
    std::printf("%zu parity bytes, first %02x\n", parity.size(), parity[0]);
}
