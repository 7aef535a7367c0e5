#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

struct Profile {
    double edge, width;
    __device__ double operator()(double x) const {
        double d = x - edge;
        return d > 0 ? 1.0 / (sqrt(d) * (1.0 + d * d / width)) : 0.0;
    }
};

struct Panel {
    double a, b, fa, fm, fb;
    __device__ double simpson() const { return (b - a) / 6 * (fa + 4 * fm + fb); }
};

template <typename F>
__device__ double refine(const F& f, Panel p, double tolerance, int levels) {
    double m = 0.5 * (p.a + p.b);
    Panel left{p.a, m, p.fa, f(0.5 * (p.a + m)), p.fm};
    Panel right{m, p.b, p.fm, f(0.5 * (m + p.b)), p.fb};
    double finer = left.simpson() + right.simpson();
    if (levels == 0 || fabs(finer - p.simpson()) < 15 * tolerance) return finer;
    return refine(f, left, tolerance, levels - 1) + refine(f, right, tolerance, levels - 1);
}

__global__ void line_energy(const double* widths, double* energy, int lines, double tolerance, int levels) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= lines) return;
    Profile f{0.0, widths[i]};
    energy[i] = refine(f, Panel{0.0, 4.0, f(0.0), f(2.0), f(4.0)}, tolerance, levels);
}

int main() {
    const int lines = 256;
    std::vector<double> values(lines);
    for (int i = 0; i < lines; ++i) values[i] = 0.5 + 0.01 * i;

    double *widths, *energy;
    cudaMalloc(&widths, lines * sizeof(double));
    cudaMalloc(&energy, lines * sizeof(double));
    cudaMemcpy(widths, values.data(), lines * sizeof(double), cudaMemcpyHostToDevice);

    line_energy<<<lines / 64, 64>>>(widths, energy, lines, 1e-12, 60);

    cudaError_t err = cudaMemcpy(values.data(), energy, lines * sizeof(double), cudaMemcpyDeviceToHost);
    if (err != cudaSuccess) {
        fprintf(stderr, "quadrature failed: %s\n", cudaGetErrorString(err));
        return 1;
    }
    printf("narrowest line %.9f, widest %.9f\n", values.front(), values.back());
    return 0;
}
