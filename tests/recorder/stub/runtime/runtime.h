/* A stand-in for libcudart, which cannot start on the stub driver. It makes the driver calls that the real one
 * makes, and has only the functions that our programs use. */
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

void runtime_start(void);

/* Keeps an error for cudaGetLastError. The two APIs number their errors alike. */
cudaError_t runtime_result(int result);

#define DRIVER(call) (runtime_start(), runtime_result(call))
#define DEVICE(pointer) ((CUdeviceptr)(pointer))

/* `function` is a kernel's host function, or already a handle. */
CUfunction runtime_kernel(const void *function);
