#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#define CUDA_CHECK(call) checkCuda((call), __FILE__, __LINE__)

inline void checkCuda(cudaError_t status, const char* file, int line) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "%s:%d: %s\n", file, line, cudaGetErrorString(status));
        std::exit(2);
    }
}

// Keeps released blocks, since cudaFree would stall every step. A block may be handed out again while
// kernels that use it are still queued; that is safe because all work goes to one stream.
class DevicePool {
public:
    DevicePool() = default;
    DevicePool(const DevicePool&) = delete;
    ~DevicePool() {
        for (const auto& entry : cached_) {
            CUDA_CHECK(cudaFree(entry.second));
        }
    }

    void* acquire(size_t bytes) {
        const auto hit = cached_.find(sizeClass(bytes));
        void* block = nullptr;
        if (hit == cached_.end()) {
            CUDA_CHECK(cudaMalloc(&block, sizeClass(bytes)));
        } else {
            block = hit->second;
            cached_.erase(hit);
        }
        return block;
    }

    void release(void* block, size_t bytes) { cached_.emplace(sizeClass(bytes), block); }

private:
    static constexpr size_t kGranule = 512;
    static size_t sizeClass(size_t bytes) { return (bytes + kGranule - 1) / kGranule * kGranule; }

    std::multimap<size_t, void*> cached_;
};

template <typename T>
class PoolArray {
public:
    PoolArray(DevicePool& pool, size_t count) : pool_(pool), count_(count) {
        data_ = static_cast<T*>(pool_.acquire(bytes()));
    }
    PoolArray(DevicePool& pool, const std::vector<T>& host) : PoolArray(pool, host.size()) {
        CUDA_CHECK(cudaMemcpy(data_, host.data(), bytes(), cudaMemcpyHostToDevice));
    }
    PoolArray(const PoolArray&) = delete;
    ~PoolArray() { pool_.release(data_, bytes()); }

    T* data() const { return data_; }
    size_t bytes() const { return count_ * sizeof(T); }
    void zero() { CUDA_CHECK(cudaMemsetAsync(data_, 0, bytes())); }

    std::vector<T> toHost() const {
        std::vector<T> host(count_);
        CUDA_CHECK(cudaMemcpy(host.data(), data_, bytes(), cudaMemcpyDeviceToHost));
        return host;
    }

private:
    DevicePool& pool_;
    size_t count_;
    T* data_;
};
