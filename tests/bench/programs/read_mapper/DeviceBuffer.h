#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

inline void require(cudaError_t status, const char* action) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "read_mapper: cannot %s: %s\n", action, cudaGetErrorString(status));
        std::exit(2);
    }
}

template <typename T>
class DeviceBuffer {
public:
    explicit DeviceBuffer(size_t count) : m_count(count) {
        require(cudaMalloc(&m_data, count * sizeof(T)), "allocate");
    }
    ~DeviceBuffer() { require(cudaFree(m_data), "free"); }
    DeviceBuffer(const DeviceBuffer&) = delete;
    DeviceBuffer& operator=(const DeviceBuffer&) = delete;

    T* get() const { return m_data; }
    void fillBytes(int value) { require(cudaMemset(m_data, value, m_count * sizeof(T)), "fill"); }
    void upload(const T* source, size_t count) {
        require(cudaMemcpy(m_data, source, count * sizeof(T), cudaMemcpyHostToDevice), "upload");
    }
    void download(T* target, size_t count) const {
        require(cudaMemcpy(target, m_data, count * sizeof(T), cudaMemcpyDeviceToHost), "download");
    }

private:
    T* m_data = nullptr;
    size_t m_count;
};
