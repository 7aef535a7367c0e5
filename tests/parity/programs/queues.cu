// Faulty: behind a slow kernel, one reads far outside its buffer. The host has long since filled the launch
// queue with the work that its argument names. With "gated" it is correct, and the GPU waits for the host.
#include "check.h"
#include <string>
struct Large { char bytes[20000]; };
__global__ void peek(int* p, size_t i) { p[0] = p[i] + 1; }
__global__ void tick(int* p) { p[1]++; }
__global__ void large(int* p, Large large) { p[1] += large.bytes[p[2] & 1]; }
__global__ void slow(volatile int* go, long long cycles) { for (long long start = clock64(); !*go && clock64() - start < cycles;); }
int main(int, char** words) {
    std::string kind = words[1];
    static char pageable[32768];
    int *p, *go; CK(cudaMalloc(&p, 1 << 20)); CK(cudaMemset(p, 0, 1 << 20)); CK(cudaMallocHost(&go, 4096)); *go = 0;
    cudaStream_t streams[12]; for (auto& each : streams) CK(cudaStreamCreate(&each));
    cudaStream_t s = streams[0]; cudaEvent_t event; CK(cudaEventCreate(&event));
    cudaGraph_t graph; cudaGraphExec_t replay; CK(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
    tick<<<1, 1, 0, s>>>(p); CK(cudaStreamEndCapture(s, &graph)); CK(cudaGraphInstantiate(&replay, graph, 0));
    peek<<<1, 1>>>(p, 2); tick<<<1, 1>>>(p); large<<<1, 1>>>(p, {}); slow<<<1, 1>>>(go, 0); CK(cudaDeviceSynchronize());
    if (kind == "gated") {
        slow<<<1, 1, 0, s>>>(go, 30000000000);
        for (int i = 0; i < 1000; i++) tick<<<1, 1, 0, s>>>(p);
        printf("still waiting: %d\n", cudaStreamQuery(s) == cudaErrorNotReady);
        *go = 1; CK(cudaDeviceSynchronize()); return 0;
    }
    slow<<<1, 1, 0, s>>>(go, 400000000); peek<<<1, 1, 0, s>>>(p, 9000000123ull); cudaEventRecord(event, s);
    for (auto each : streams) cudaStreamWaitEvent(each, event);
    for (int i = 0; i < 100000 && !cudaPeekAtLastError(); i++) {
        if (kind == "pinned") cudaMemcpyAsync(go + 8, p, 64, cudaMemcpyDeviceToHost, s);
        if (kind == "pageable") cudaMemcpyAsync(p + 64, pageable, sizeof pageable, cudaMemcpyHostToDevice, s);
        if (kind == "memsets") cudaMemsetAsync(p + 64, 0, 64, s);
        if (kind == "graphs") cudaGraphLaunch(replay, s);
        if (kind == "arguments") large<<<1, 1, 0, s>>>(p, {});
        if (kind == "streams") tick<<<1, 1, 0, streams[i % 12]>>>(p);
    }
    CK(cudaDeviceSynchronize()); puts("ok");
}
