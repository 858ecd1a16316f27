find_package(hwy REQUIRED)

tomolith_layer(tomo USES linalg
  LINKS hwy::hwy)
target_sources(tomolith_tomo PRIVATE tuned/simd_gather.cpp tuned/simd_rays.cpp tuned/simd_spread.cpp tuned/tensor_tiling.cpp)
# Vectors of a size unknown at compile time cannot stand in arrays, and CPUs before SSE4 are too rare to build for.
set_source_files_properties(tuned/simd_gather.cpp tuned/simd_rays.cpp tuned/simd_spread.cpp PROPERTIES COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV|HWY_SSSE3|HWY_AVX3_DL)")

if(TOMOLITH_HAS_CUDA)
  target_sources(tomolith_tomo PRIVATE tuned/tensor_gather.cpp tuned/tensor_kernels.cu
    tuned/cuda_rays.cpp tuned/cuda_rays_kernels.cu)
  target_link_libraries(tomolith_tomo PRIVATE CUDA::cudart_static)
endif()
