#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#define checkCuda(expr)                                                               \
    do                                                                                \
    {                                                                                 \
        const cudaError_t err_ = (expr);                                              \
        if (err_ != cudaSuccess)                                                      \
        {                                                                             \
            std::fprintf(stderr, "%s failed: %s\n", #expr, cudaGetErrorString(err_)); \
            std::exit(2);                                                             \
        }                                                                             \
    } while (0)
