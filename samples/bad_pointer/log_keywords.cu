#include <string>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

struct Rule { const char* pattern; int length, severity; };

__device__ bool starts_with(const char* text, const Rule& rule) {
    for (int k = 0; k < rule.length; ++k)
        if (text[k] != rule.pattern[k]) return false;
    return true;
}

__global__ void count_matches(const char* text, int size, const Rule* rules, int* hits) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    Rule rule = rules[blockIdx.y];
    if (at + rule.length <= size && starts_with(text + at, rule)) atomicAdd(&hits[blockIdx.y], rule.severity);
}

static Rule* compile_rules(const std::vector<std::string>& phrases) {
    std::vector<Rule> rules;
    for (const std::string& phrase : phrases)
        rules.push_back({phrase.c_str(), static_cast<int>(phrase.size()), phrase[0] == 'k' ? 5 : 1});
    Rule* device;
    CUDA_CHECK(cudaMalloc(&device, rules.size() * sizeof(Rule)));
    CUDA_CHECK(cudaMemcpy(device, rules.data(), rules.size() * sizeof(Rule), cudaMemcpyHostToDevice));
    return device;
}

int main() {
    const std::vector<std::string> phrases = {"connection reset by peer", "kernel panic", "disk quota exceeded"};
    std::string log;
    for (int line = 0; line < 800; ++line)
        log += line % 50 ? "request served in 12 ms\n" : "worker 3: connection reset by peer\n";
    const int size = static_cast<int>(log.size());

    char* text;
    int* hits;
    CUDA_CHECK(cudaMalloc(&text, size));
    CUDA_CHECK(cudaMalloc(&hits, phrases.size() * sizeof(int)));
    CUDA_CHECK(cudaMemcpy(text, log.data(), size, cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemset(hits, 0, phrases.size() * sizeof(int)));
    Rule* rules = compile_rules(phrases);

    count_matches<<<dim3((size + 255) / 256, phrases.size()), 256>>>(text, size, rules, hits);
    std::vector<int> totals(phrases.size());
    CUDA_CHECK(cudaMemcpy(totals.data(), hits, totals.size() * sizeof(int), cudaMemcpyDeviceToHost));
    for (size_t r = 0; r < phrases.size(); ++r) std::printf("%s: %d\n", phrases[r].c_str(), totals[r]);
    return 0;
}
