// Faulty: linked to the driver itself, it loads PTX, from memory or from a file, whose last act is a bad store.
#include <cstdio>
#include <cuda.h>
static const char PTX[] = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry mark(.param .u64 flags) {
    .reg .u64 %address;
    ld.param.u64 %address, [flags];
    add.u64 %address, %address, 36000000492;
    st.global.u32 [%address], 1;
    ret;
})";
int main(int count, char**) {
    CUcontext context; CUmodule module; CUfunction mark; CUdeviceptr flags; CUstream stream; CUevent event;
    cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context);
    FILE* file = fopen("mark.ptx", "w"); fputs(PTX, file); fclose(file);
    printf("load %d\n", count > 1 ? cuModuleLoad(&module, "mark.ptx") : cuModuleLoadData(&module, PTX));
    cuModuleGetFunction(&mark, module, "mark"); cuMemAlloc(&flags, 4096); cuStreamCreate(&stream, 0); cuEventCreate(&event, 0);
    void* arguments[] = {&flags};
    cuLaunchKernel(mark, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
    cuEventRecord(event, stream);
    int error = cuEventSynchronize(event);
    printf("wait %d\n", error);
    printf("order %d\n", cuStreamWaitEvent(stream, event, 0));
    printf("destroy %d\n", cuEventDestroy(event));
    printf("unload %d\n", cuModuleUnload(module));
    printf("release %d\n", cuDevicePrimaryCtxRelease(0));
    return error != 0;
}
