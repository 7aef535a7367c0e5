#include <cstdio>
#include <cstdlib>
#include <cuda.h>

#define DRIVER_CHECK(call)                                                    \
    do {                                                                      \
        CUresult result = (call);                                             \
        if (result != CUDA_SUCCESS) {                                         \
            std::fprintf(stderr, "line %d: CUresult %d\n", __LINE__, result); \
            std::exit(1);                                                     \
        }                                                                     \
    } while (0)

static const char* kPtx = R"(
.version 7.0
.target sm_75
.address_size 64

.visible .entry first_column(.param .u64 matrix, .param .u64 row_bytes, .param .u64 column)
{
    .reg .u32 %thread;
    .reg .u64 %row, %from, %step, %to;
    .reg .f32 %value;
    ld.param.u64 %from, [matrix];
    ld.param.u64 %step, [row_bytes];
    ld.param.u64 %to, [column];
    mov.u32 %thread, %tid.x;
    cvt.u64.u32 %row, %thread;
    mad.lo.u64 %from, %row, %step, %from;
    mad.lo.u64 %to, %row, 4, %to;
    ld.global.f32 %value, [%from];
    st.global.f32 [%to], %value;
    ret;
}
)";

int main() {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction first_column;
    DRIVER_CHECK(cuInit(0));
    DRIVER_CHECK(cuDeviceGet(&device, 0));
    DRIVER_CHECK(cuDevicePrimaryCtxRetain(&context, device));
    DRIVER_CHECK(cuCtxSetCurrent(context));
    DRIVER_CHECK(cuModuleLoadData(&module, kPtx));
    DRIVER_CHECK(cuModuleGetFunction(&first_column, module, "first_column"));

    const unsigned rows = 512, columns = 2048;
    size_t bytes = rows * columns * sizeof(float);
    CUdeviceptr matrix, column;
    DRIVER_CHECK(cuMemAlloc(&matrix, bytes));
    DRIVER_CHECK(cuMemAlloc(&column, rows * sizeof(float)));
    DRIVER_CHECK(cuMemsetD32(matrix, 0, rows * columns));
    void* arguments[] = {&matrix, &bytes, &column};
    DRIVER_CHECK(cuLaunchKernel(first_column, 1, 1, 1, rows, 1, 1, 0, nullptr, arguments, nullptr));
    DRIVER_CHECK(cuCtxSynchronize());
    std::puts("column extracted");
    return 0;
}
