// For the stub driver: `launches SCENARIO N`. Each scenario is correct when N is 100.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

extern "C" __global__ void fill(float *values, int count, float value) {
    if (threadIdx.x < count) values[threadIdx.x] = value;  // the store
}

__global__ void scatter(float *values, const int *places) { values[places[threadIdx.x]] = 1; }

static float *hundred() {
    float *values;
    cudaMalloc(&values, 100 * sizeof(float));  // the allocation
    return values;
}

template <typename Function>
static Function *named(const char *name, void *library = RTLD_DEFAULT) {
    return reinterpret_cast<Function *>(dlsym(library, name));
}
#define DRIVER(name) named<decltype(name)>(#name)

static void launch(CUfunction kernel, float *values, int count, float value = 1) {
    void *arguments[] = {&values, &count, &value};
    DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 128, 1, 1, 0, nullptr, arguments, nullptr);
}

static CUfunction from_file(const char *path) {
    CUmodule module;
    CUfunction kernel;
    DRIVER(cuModuleLoad)(&module, path);
    DRIVER(cuModuleGetFunction)(&kernel, module, "fill");
    return kernel;
}

static cudaGraphExec_t captured(float *values, int count) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    fill<<<1, 128, 0, stream>>>(values, count, 1);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    return executable;
}

static void *pool() { return dlopen(getenv("ALLOCATOR"), RTLD_NOW | RTLD_GLOBAL); }
static float *tensor() { return named<float *(size_t)>("new_tensor", pool())(100 * sizeof(float)); }

static std::map<std::string, void (*)(int)> scenarios = {
    {"once", [](int n) { fill<<<1, 128>>>(hundred(), n, 1); }},
    {"many_buffers", [](int n) { for (int i = 0; i < 50; i++) fill<<<1, 128>>>(hundred(), n, 1); }},
    {"mixed", [](int n) {
        fill<<<1, 128>>>(hundred(), n, 1);
        for (int i = 0; i < 2; i++) scatter<<<1, 32>>>(hundred(), (int *)hundred());
    }},
    {"freed_afterwards", [](int n) {
        for (int i = 0; i < 3; i++) {
            float *values = hundred();
            fill<<<1, 128>>>(values, n, 1);
            cudaFree(values);
        }
    }},
    {"freed_before", [](int) {
        float *values = hundred();
        cudaFree(values);  // the free
        fill<<<1, 128>>>(values, 100, 1);
    }},
    {"long_ago", [](int n) {
        float *values = hundred(), *other = hundred();
        fill<<<1, 128>>>(values, n, 1);  // the early launch
        cudaFree(values);
        for (int i = 0; i < 5000; i++) cudaFree(hundred());
        for (int i = 0; i < 40000; i++) fill<<<1, 128>>>(other, 100, 1);
    }},
    {"last_of_many", [](int n) {
        float *values = hundred();
        for (int i = 1; i <= 5000; i++) fill<<<1, 128>>>(values, i < 5000 ? 100 : n, i);
    }},
    {"replayed", [](int n) {
        cudaGraphExec_t graph = captured(hundred(), n);
        for (int i = 0; i < 3; i++) cudaGraphLaunch(graph, 0);
    }},
    {"never_replayed", [](int n) { captured(hundred(), n), fill<<<1, 128>>>(hundred(), 100, 1); }},
    {"aborts", [](int n) { fill<<<1, 128>>>(hundred(), n, 1), abort(); }},
    {"runs_on", [](int n) { fill<<<1, 128>>>(hundred(), n, 1), getchar(), puts("went on"); }},
    {"faults_for_real", [](int n) {
        fill<<<1, 128>>>(hundred(), n, 1);
        cudaDeviceSynchronize();
        if (getenv("WAIT_FOR")) while (access(getenv("WAIT_FOR"), F_OK)) usleep(1000);
        launch(named<CUfunction(const char *, int)>("stub_kernel")("poke", 0), (float *)16, 0);
        cudaDeviceSynchronize();
    }},
    {"namesakes", [](int n) {  // the other `fill` takes twice as many steps
        launch(from_file(getenv("OTHER_FILL")), hundred(), n / 2);
        fill<<<1, 128>>>(hundred(), 100, 1);
    }},
    {"in_library", [](int n) { named<void(float *, int)>("library_fill", dlopen(getenv("LIBRARY"), RTLD_NOW))(hundred(), n); }},
    {"tensors", [](int n) { tensor(), fill<<<1, 256>>>(tensor(), n, 1), tensor(); }},
};

int main(int, char **words) {
    cudaFree(nullptr);
    scenarios.at(words[1])(atoi(words[2]));
}
