#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

namespace tape {

inline void cuda_try(cudaError_t code, const char* step) {
    if (code != cudaSuccess) {
        throw std::runtime_error(std::string(step) + " failed: " + cudaGetErrorString(code));
    }
}

template <typename T>
struct Span {
    T* ptr;
    int len;

    __device__ T& operator[](int i) const { return ptr[i]; }
};

// Unlike thrust::device_vector this needs no fill kernel per type: columns are written before use.
template <typename T>
class Column {
public:
    explicit Column(int rows) : rows_(rows) {
        cuda_try(cudaMalloc(&ptr_, sizeof(T) * rows), "column allocation");
    }

    ~Column() {
        if (cudaFree(ptr_) != cudaSuccess) {
            std::fputs("could not release a column\n", stderr);
        }
    }

    Column(const Column&) = delete;
    Column& operator=(const Column&) = delete;

    int rows() const { return rows_; }
    T* begin() const { return ptr_; }
    T* end() const { return ptr_ + rows_; }
    Span<T> span() { return {ptr_, rows_}; }
    Span<const T> cspan() const { return {ptr_, rows_}; }

    void load(const T* host) {
        cuda_try(cudaMemcpy(ptr_, host, sizeof(T) * rows_, cudaMemcpyHostToDevice), "column load");
    }

    std::vector<T> head(int count) const {
        std::vector<T> host(count);
        cuda_try(cudaMemcpy(host.data(), ptr_, sizeof(T) * count, cudaMemcpyDeviceToHost), "column fetch");
        return host;
    }

private:
    T* ptr_ = nullptr;
    int rows_;
};

}  // namespace tape
