"""CUDA kernels. Volumes are (slice, y, x) and sinograms (slice, view, bin), in C order."""

import cupy as cp

FORWARD = r"""
// Steps along the axis nearer to the ray and interpolates along the other, so no pixel is skipped.
extern "C" __global__ void forward_project(
    const float* volume, const float* directions, float* sinogram,
    int nx, int ny, int views, int bins, float pixel, float pitch, float centre)
{
    const int bin = blockIdx.x * blockDim.x + threadIdx.x;
    const int view = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z;
    if (bin >= bins || view >= views) return;

    const float c = directions[2 * view];
    const float s = directions[2 * view + 1];
    const bool by_row = fabsf(c) >= fabsf(s);
    const int steps = by_row ? ny : nx;
    const int width = by_row ? nx : ny;
    const int step_stride = by_row ? nx : 1;
    const int cross_stride = by_row ? 1 : nx;
    const float major = by_row ? c : s;
    const float minor = by_row ? s : c;

    const float* image = volume + z * ny * nx;
    const float offset = (bin - centre) * pitch / pixel;
    float sum = 0.0f;
    for (int i = 0; i < steps; ++i) {
        const float along = i - 0.5f * (steps - 1);
        const float across = (offset - along * minor) / major + 0.5f * (width - 1);
        const int low = (int)floorf(across);
        const int high = low + 1;
        const float fraction = across - low;
        const float* line = image + i * step_stride;
        if (low >= 0 && low < width) sum += (1.0f - fraction) * line[low * cross_stride];
        if (high >= 0 && high < width) sum += fraction * line[high * cross_stride];
    }
    sinogram[(z * views + view) * bins + bin] = sum * pixel / fabsf(major);
}
"""

BACK = r"""
// The transpose of forward_project, written as a gather so that it needs no atomics.
extern "C" __global__ void back_project(
    const float* sinogram, const float* directions, float* volume,
    int nx, int ny, int views, int bins, float pixel, float pitch, float centre)
{
    const int ix = blockIdx.x * blockDim.x + threadIdx.x;
    const int iy = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z;
    if (ix >= nx || iy >= ny) return;

    const float x = (ix - 0.5f * (nx - 1)) * pixel;
    const float y = (iy - 0.5f * (ny - 1)) * pixel;
    float sum = 0.0f;
    for (int view = 0; view < views; ++view) {
        const float c = directions[2 * view];
        const float s = directions[2 * view + 1];
        const float major = fmaxf(fabsf(c), fabsf(s));
        const float hit = (x * c + y * s) / pitch + centre;
        const float reach = major * pixel / pitch;
        const int first = max((int)ceilf(hit - reach), 0);
        const int last = min((int)floorf(hit + reach), bins - 1);
        const float* row = sinogram + (z * views + view) * bins;
        for (int bin = first; bin <= last; ++bin) {
            const float weight = fmaxf(1.0f - fabsf(bin - hit) / reach, 0.0f);
            sum += row[bin] * weight * pixel / major;
        }
    }
    volume[(z * ny + iy) * nx + ix] = sum;
}
"""

FILTER = r"""
// One block a detector row. Padding the row with zeros keeps bounds checks out of the inner loop.
extern "C" __global__ void filter_rows(
    const float* sinogram, const float* taps, float* filtered, int bins, int radius)
{
    extern __shared__ float padded[];
    const int base = blockIdx.x * bins;
    for (int i = threadIdx.x; i < bins + 2 * radius; i += blockDim.x) {
        const int bin = i - radius;
        padded[i] = (bin >= 0 && bin < bins) ? sinogram[base + bin] : 0.0f;
    }
    __syncthreads();

    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) {
        float sum = 0.0f;
        for (int t = 0; t <= 2 * radius; ++t) sum += taps[t] * padded[bin + t];
        filtered[base + bin] = sum;
    }
}
"""

RESIDUAL = r"""
// Turns a subset's projections into weighted residuals against the full measured sinogram.
extern "C" __global__ void subset_residual(
    float* projected, const float* measured, const float* ray_weights,
    int bins, int subset_views, int total_views, int first_view, int view_step)
{
    const int bin = blockIdx.x * blockDim.x + threadIdx.x;
    const int local = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z;
    if (bin >= bins || local >= subset_views) return;

    const int view = first_view + local * view_step;
    const int at = (z * subset_views + local) * bins + bin;
    const float difference = measured[(z * total_views + view) * bins + bin] - projected[at];
    projected[at] = difference * ray_weights[local * bins + bin];
}
"""

UPDATE = r"""
// Attenuation cannot be negative, and saying so suppresses streaks outside the body.
extern "C" __global__ void apply_update(
    float* volume, const float* correction, const float* pixel_weights,
    int voxels, int slice_pixels, float relaxation)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= voxels) return;
    const float step = relaxation * correction[i] * pixel_weights[i % slice_pixels];
    volume[i] = fmaxf(volume[i] + step, 0.0f);
}
"""

forward_project = cp.RawKernel(FORWARD, "forward_project", options=("-lineinfo",))
back_project = cp.RawKernel(BACK, "back_project", options=("-lineinfo",))
filter_rows = cp.RawKernel(FILTER, "filter_rows", options=("-lineinfo",))
subset_residual = cp.RawKernel(RESIDUAL, "subset_residual", options=("-lineinfo",))
apply_update = cp.RawKernel(UPDATE, "apply_update", options=("-lineinfo",))
