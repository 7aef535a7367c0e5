#include <cstdio>
#include <string>
#include <vector>
#include <cub/block/block_reduce.cuh>

constexpr int kThreads = 64;

struct BigramModel {
    const float* cost;  // 256 x 256
    __device__ float operator()(int first, int second) const {
        return __ldg(&cost[first * 256 + second]);
    }
};

__global__ void score_lines(const char* text, const int* starts, BigramModel model, float* scores) {
    using Reduce = cub::BlockReduce<float, kThreads>;
    __shared__ Reduce::TempStorage temp;

    const int begin = starts[blockIdx.x], end = starts[blockIdx.x + 1];
    float cost = 0.f;
    for (int i = begin + threadIdx.x; i + 1 < end; i += kThreads)
        cost += model(text[i], text[i + 1]);

    float total = Reduce(temp).Sum(cost);
    if (threadIdx.x == 0) scores[blockIdx.x] = total / (end - begin);
}

template <typename Container>
static auto upload(const Container& c) {
    typename Container::value_type* p;
    cudaMalloc(&p, c.size() * sizeof(*p));
    cudaMemcpy(p, c.data(), c.size() * sizeof(*p), cudaMemcpyHostToDevice);
    return p;
}

int main() {
    std::vector<float> cost(256 * 256, 9.f);
    for (const char* common : {"th", "he", "in", "er", "an", "e ", " t"}) cost[common[0] * 256 + common[1]] = 2.f;
    BigramModel english{upload(cost)};

    const char* lines[] = {"the train leaves in an hour from the northern platform",
                           "there is another one later in the evening",
                           "le train part dans une heure, pr\u00e8s du caf\u00e9 de la gare",
                           "thank the driver when leaving"};
    std::string text;
    std::vector<int> starts{0};
    for (const char* line : lines) {
        text += line;
        starts.push_back(text.size());
    }

    std::vector<float> scores(starts.size() - 1);
    float* d_scores = upload(scores);
    score_lines<<<scores.size(), kThreads>>>(upload(text), upload(starts), english, d_scores);
    if (cudaMemcpy(scores.data(), d_scores, scores.size() * sizeof(float), cudaMemcpyDeviceToHost)) {
        fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError()));
        return 1;
    }
    for (size_t i = 0; i < scores.size(); ++i) printf("%.2f  %s\n", scores[i], lines[i]);
}
