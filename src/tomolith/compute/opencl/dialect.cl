// The OpenCL side of the kernel language. See dialect.hpp.

#define FUNC static inline
#define ELEMENT FUNC
#define GROUP FUNC
#define GLOBAL __global
#define LOCAL __local
#define UNROLL _Pragma("unroll")

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double Sum;
#else
typedef float Sum;
#endif

typedef long Index;
typedef float2 Float2;
typedef struct {
  Index z, y, x;
} Shape;

FUNC float saturate(float value) { return clamp(value, 0.0f, 1.0f); }

FUNC float quick_inverse(float value) { return native_recip(value); }

#define read_once(from) (*(from))

FUNC void sync_group(void) { barrier(CLK_LOCAL_MEM_FENCE); }
