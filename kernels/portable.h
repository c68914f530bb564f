// Macros that let one header be compiled both as C and as CUDA C++.
#pragma once

#ifdef __cplusplus
#define GS_BEGIN_C extern "C" {
#define GS_END_C }
#else
#define GS_BEGIN_C
#define GS_END_C
#endif

#ifdef __CUDACC__
#define GS_INLINE static __host__ __device__ __forceinline__
#else
#define GS_INLINE static inline
#endif
