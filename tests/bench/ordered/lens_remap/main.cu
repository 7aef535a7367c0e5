// Corrects an anamorphic lens: geometry, colour and encoding each have a stream.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CUDA_CHECK(call)                                                          \
    do {                                                                          \
        cudaError_t status = (call);                                              \
        if (status != cudaSuccess) {                                              \
            fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorName(status)); \
            exit(2);                                                              \
        }                                                                         \
    } while (0)

constexpr int W = 64, H = 32, PIXELS = W * H, STEPS = 70000;
constexpr float CENTRE = 0.5f * (W - 1), SQUEEZE = 4e-4f;

// One scratch word a pixel serves three stages in turn.
union Word {
    float ray;
    int source;
    float gain;
};

__global__ void seed_rays(Word *scratch, float zoom) {
    scratch[blockIdx.x * W + threadIdx.x].ray = CENTRE + (threadIdx.x - CENTRE) * zoom;
}

// Damped, because the plain fixed point oscillates for strong lenses.
__global__ void invert_lens(Word *scratch, int steps) {
    int i = blockIdx.x * W + threadIdx.x;
    float target = scratch[i].ray - CENTRE, u = target;
    for (int s = 0; s < steps; s++)
        u += 0.01f * (target - u * sqrtf(1.0f + SQUEEZE * u * u));
    scratch[i].source = blockIdx.x * W + __float2int_rn(u + CENTRE);
}

__global__ void remap(const Word *scratch, const float *plane, float *out) {
    int i = blockIdx.x * W + threadIdx.x;
    out[i] = plane[scratch[i].source];
}

// Chroma is measured at the ends of a row only; diffusion fills the rest.
__global__ void fill_chroma(float *chroma, float left, float right, int steps) {
    __shared__ float row[2][W];
    int x = threadIdx.x, cur = 0;
    bool edge = x == 0 || x == W - 1;
    row[0][x] = x == W - 1 ? right : left;
    for (int s = 0; s < steps; s++, cur ^= 1) {
        __syncthreads();
        row[cur ^ 1][x] = edge ? row[cur][x] : 0.5f * (row[cur][x - 1] + row[cur][x + 1]);
    }
    chroma[blockIdx.x * W + x] = row[cur][x];
}

__global__ void vignette(Word *scratch) {
    scratch[blockIdx.x * W + threadIdx.x].gain = 1.0f + fabsf(threadIdx.x - CENTRE) / W;
}

__global__ void pack(const int *scan, const float *y, const float *c, float2 *out) {
    int i = blockIdx.x * W + threadIdx.x;
    int pixel = scan[i];
    out[i] = make_float2(y[pixel], c[pixel]);
}

template <class T> static T *device_array(int n) {
    T *p;
    CUDA_CHECK(cudaMalloc(&p, n * sizeof(T)));
    return p;
}

static double exact_column(int x, double zoom) {
    double t = (x - CENTRE) * zoom;
    return CENTRE + copysign(sqrt((sqrt(1 + 4 * SQUEEZE * t * t) - 1) / (2 * SQUEEZE)), t);
}

int main() {
    cudaStream_t geometry, colour, encode;
    cudaEvent_t mapped, sampled, queued;
    for (cudaStream_t *s : {&geometry, &colour, &encode})
        CUDA_CHECK(cudaStreamCreateWithFlags(s, cudaStreamNonBlocking));
    for (cudaEvent_t *e : {&mapped, &sampled, &queued})
        CUDA_CHECK(cudaEventCreateWithFlags(e, cudaEventDisableTiming));

    Word *scratch = device_array<Word>(PIXELS);
    float *luma = device_array<float>(PIXELS), *chroma = device_array<float>(PIXELS);
    float *flat_y = device_array<float>(PIXELS), *flat_c = device_array<float>(PIXELS);
    float2 *packed = device_array<float2>(PIXELS);
    int *scan = device_array<int>(PIXELS), *h_scan;
    CUDA_CHECK(cudaMallocHost(&h_scan, PIXELS * sizeof(int)));

    std::vector<float> ramp(PIXELS), gains(PIXELS);
    std::vector<float2> got(PIXELS);
    for (int i = 0; i < PIXELS; i++) {
        ramp[i] = i;
        h_scan[i] = (i % H) * W + i / H;  // the encoder wants columns
    }
    CUDA_CHECK(cudaMemcpy(luma, ramp.data(), PIXELS * sizeof(float), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemset(scan, 0x7f, PIXELS * sizeof(int)));
    CUDA_CHECK(cudaDeviceSynchronize());

    for (int frame = 0; frame < 4; frame++) {
        float zoom = 0.8f + 0.05f * frame, tint = 5.0f * frame;
        seed_rays<<<H, W, 0, geometry>>>(scratch, zoom);
        invert_lens<<<H, W, 0, geometry>>>(scratch, STEPS);
        CUDA_CHECK(cudaEventRecord(mapped, geometry));  // orders `seed_rays<<<` `invert_lens<<<` before `remap<<<`

        CUDA_CHECK(cudaStreamWaitEvent(colour, mapped));  // orders `seed_rays<<<` `invert_lens<<<` before `remap<<<`
        remap<<<H, W, 0, colour>>>(scratch, luma, flat_y);
        fill_chroma<<<H, W, 0, colour>>>(chroma, tint, tint + W - 1, STEPS);
        remap<<<H, W, 0, colour>>>(scratch, chroma, flat_c);
        CUDA_CHECK(cudaEventRecord(sampled, colour));  // orders `remap<<<` before `vignette<<<`
        CUDA_CHECK(cudaMemcpyAsync(scan, h_scan, PIXELS * sizeof(int), cudaMemcpyHostToDevice, colour));
        CUDA_CHECK(cudaEventRecord(queued, colour));  // orders `remap<<<` `(scan, h_scan` before `pack<<<` `MemsetAsync(scan`

        CUDA_CHECK(cudaStreamWaitEvent(geometry, sampled));  // orders `remap<<<` before `vignette<<<`
        vignette<<<H, W, 0, geometry>>>(scratch);

        CUDA_CHECK(cudaStreamWaitEvent(encode, queued));  // orders `remap<<<` `(scan, h_scan` before `pack<<<` `MemsetAsync(scan`
        pack<<<H, W, 0, encode>>>(scan, flat_y, flat_c, packed);
        // A scan order is good for one frame.
        CUDA_CHECK(cudaMemsetAsync(scan, 0x7f, PIXELS * sizeof(int), encode));
        CUDA_CHECK(cudaGetLastError());

        CUDA_CHECK(cudaDeviceSynchronize());
        CUDA_CHECK(cudaMemcpy(got.data(), packed, PIXELS * sizeof(float2), cudaMemcpyDeviceToHost));
        CUDA_CHECK(cudaMemcpy(gains.data(), scratch, PIXELS * sizeof(float), cudaMemcpyDeviceToHost));
        for (int i = 0; i < PIXELS; i++) {
            double column = exact_column(i / H, zoom);
            bool ok = fabs(got[i].x - (i % H * W + column)) < 0.6 && fabs(got[i].y - (tint + column)) < 0.6;
            if (!ok || !(gains[i] > 1.0f && gains[i] < 1.5f)) {
                printf("frame %d differs at %d\n", frame, i);
                return 1;
            }
        }
    }
    puts("frames match");
    return 0;
}
