// Each kernel's last store has the address that its comment gives, on every architecture and in -G builds.
// After changing a kernel, run listings.py.
// The arguments are always p, table, n = 7, m = -3 and big = 5000000000, at offsets 0, 8, 16, 20 and 24.
#define KERNEL(name) extern "C" __global__ void name(float* p, int* table, int n, int m, long long big)
#define T ((int)threadIdx.x)

// p + 4*(blockIdx.x*blockDim.x + threadIdx.x)
KERNEL(linear) { p[(int)(blockIdx.x * blockDim.x + threadIdx.x)] = 0; }
// p + 4*(blockIdx.x*n + threadIdx.x)
KERNEL(wide_product) { p[(size_t)blockIdx.x * n + threadIdx.x] = 0; }
// p + 4*(m*big + threadIdx.x)
KERNEL(long_product) { p[big * m + T] = 0; }
// p + 4*threadIdx.x
KERNEL(guarded) { if (T >= n) p[T] = 0; }
// p + 4*(threadIdx.x / n)
KERNEL(unsigned_quotient) { p[threadIdx.x / (unsigned)n] = 0; }
// p + 4*(threadIdx.x % n)
KERNEL(unsigned_remainder) { p[threadIdx.x % (unsigned)n] = 0; }
// p + 4*(global[table + 4*threadIdx.x] / m)
KERNEL(signed_quotient) { p[table[T] / m] = 0; }
// p + 4*((m - threadIdx.x) % n)
KERNEL(signed_remainder) { p[(m - T) % n] = 0; }
// p + 4*(threadIdx.x*m / 7)
KERNEL(quotient_by_seven) { p[T * m / 7] = 0; }
// p + 4*(threadIdx.x*m % 10)
KERNEL(remainder_by_ten) { p[T * m % 10] = 0; }
// p + 4*(threadIdx.x*m / 16)
KERNEL(quotient_by_sixteen) { p[T * m / 16] = 0; }
// p + 4*(threadIdx.x*m % 8)
KERNEL(remainder_by_eight) { p[T * m % 8] = 0; }
// p + 4*(big / n)
KERNEL(long_quotient) { p[big / n] = 0; }
// p + 4*(big % n)
KERNEL(long_remainder) { p[big % n] = 0; }
// p + 4*(big % 1000)
KERNEL(long_remainder_by_constant) { p[(size_t)big % 1000] = 0; }
// p + 4*(big / 7)
KERNEL(long_quotient_by_constant) { p[big / 7] = 0; }
// p + 4*min(threadIdx.x, n)
KERNEL(clamped) { p[min(T, n)] = 0; }
// p + 4*max(m, big)
KERNEL(long_maximum) { p[max(big, (long long)m)] = 0; }
// p + 4*abs(m)
KERNEL(magnitude) { p[abs(m)] = 0; }
// p + 4*wrapped(n - threadIdx.x)
KERNEL(unsigned_wrap) { p[(unsigned)n - threadIdx.x] = 0; }
// p + 4*(n - threadIdx.x)
KERNEL(negative_offset) { p[n - T] = 0; }
// p + 4*wrapped(400000000*n)
KERNEL(product_wrap) { p[n * 400000000] = 0; }
// p + 4*(threadIdx.x*m & 1023)
KERNEL(masked_hash) { p[threadIdx.x * m & 1023] = 0; }
// global[table + 8] + 4*threadIdx.x
KERNEL(loaded_pointer) { ((float**)table)[1][T] = 0; }
// p + 4*(turn + threadIdx.x)  or  p + 4*((max(n*n, 1) & 4294967288) + threadIdx.x)
KERNEL(unrolled_loop) { for (int i = 0; i < n * n; ++i) p[i + T] = i; }
// p + 4*turn*n
KERNEL(stepped_pointer) { for (int i = 0; i < 5 * n; ++i, p += n) *p = i; }
// p + 4*(turn*blockDim.x + threadIdx.x)
KERNEL(strided_loop) { for (int i = T; i < 100 * n; i += blockDim.x) p[i] = i; }
// shared + 4*(n + threadIdx.x)
KERNEL(in_shared) { extern __shared__ volatile float tile[]; tile[n + T] = 0; }
// p + 4*(n + threadIdx.x)
KERNEL(through_local) { volatile int own[8]; own[n] = n + T; p[own[n]] = 0; }
__constant__ int lookup[32];
// p + 4*constant3[4*threadIdx.x]  or  p + 4*global[constant[208] + 4*threadIdx.x]
KERNEL(from_constant) { p[lookup[T]] = 0; }
// p + 4*(big >> 3)
KERNEL(long_shift_right) { p[big >> 3] = 0; }
// p + 4*(big >> n)
KERNEL(long_shift_by_argument) { p[(size_t)big >> n] = 0; }
// p + 4*(big << n)
KERNEL(long_shift_left) { p[big << n] = 0; }
// p + 4*(1 << (n + 30))
KERNEL(long_power_of_two) { p[1ull << (n + 30)] = 0; }
// p + 4*((big + threadIdx.x) / n)
KERNEL(size_quotient) { p[((size_t)big + threadIdx.x) / (size_t)n] = 0; }
// p + 4*(global[table + 8*threadIdx.x] % n)
KERNEL(loaded_size_remainder) { p[((size_t*)table)[T] % (size_t)n] = 0; }
// p + 4*(threadIdx.x / n)
KERNEL(small_long_quotient) { p[(long long)threadIdx.x / (long long)n] = 0; }
// p + 4*(big & -64)
KERNEL(long_rounded_down) { p[big & ~63ll] = 0; }
// p + 4*((blockIdx.x*n + threadIdx.x)*big + m)
KERNEL(long_nested) { p[((long long)blockIdx.x * n + threadIdx.x) * big + m] = 0; }
// p + 4*(n - big)
KERNEL(size_underflow) { p[(size_t)n - (size_t)big] = 0; }
// p + 4*shuffle(threadIdx.x*big)
KERNEL(long_shuffle) { p[__shfl_sync(~0u, big * threadIdx.x, 3)] = 0; }
// p + 4*global[table + 2*threadIdx.x]*n
KERNEL(short_index) { short row = ((short*)table)[T + 0]; p[row * n] = 0; }
// p + 4*wrapped(3000*threadIdx.x)
KERNEL(short_wrap) { short at = T * 3000; p[at] = 0; }
// p + 4*global[table + threadIdx.x]
KERNEL(byte_index) { unsigned char bin = ((unsigned char*)table)[T]; p[bin] = 0; }
// p + 4*int(float(threadIdx.x) / float(n))
KERNEL(float_quotient) { p[(int)((float)T / (float)n)] = 0; }
// p + 4*((n + threadIdx.x - 1) / n)
KERNEL(rounded_up) { p[(T + n - 1) / n] = 0; }
// p + 4*((threadIdx.x / n)*m + (threadIdx.x % n))
KERNEL(row_and_column) { p[T / n * m + T % n] = 0; }
// p + 4*(n + threadIdx.x)
KERNEL(through_struct) { struct { float* base; int at; } views[2] = {{p, n}, {p, m}}; auto& v = views[n & 2 ? 0 : 1]; v.base[v.at + T] = 0; }
__device__ __noinline__ void put(float* row, int column) { row[column] = 0; }
// p + 4*(n + threadIdx.x)
KERNEL(through_call) { put(p + n, T); }
// p + 4*select((global[table + 8*threadIdx.x] + big) >= 0, m)  or  p + 4*m
KERNEL(sign_of_long_sum) { p[((long long*)table)[T] + big < 0 ? n : m] = 0; }
// p + 4*((global[table + 8*threadIdx.x] + big) >> 32)
KERNEL(top_of_long_sum) { p[(int)((((size_t*)table)[T] + big) >> 32)] = 0; }
// p + 4*select((big - global[table + 8*threadIdx.x]) < 0, n)  or  p + 4*n
KERNEL(sign_of_long_difference) { p[(long long)((size_t)big - ((size_t*)table)[T]) < 0 ? n : m] = 0; }
