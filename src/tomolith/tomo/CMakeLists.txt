find_package(hwy REQUIRED)

tomolith_layer(tomo
  SOURCES angles.cpp entries.cpp fbp.cpp filter.cpp footprint.cpp gather.cpp geometry.cpp hints.cpp phantom.cpp
          projector.cpp row_map.cpp ultrasound.cpp tuned/simd_gather.cpp tuned/tensor_tiling.cpp
  USES linalg
  LINKS hwy::hwy)
tomolith_kernels(tomolith_tomo
  filter.kernel gather.kernel hints.kernel phantom.kernel row_map.kernel ultrasound.kernel)
# Vectors of a size unknown at compile time cannot stand in arrays, and CPUs before SSE4 are too rare to build for.
set_source_files_properties(tuned/simd_gather.cpp PROPERTIES COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV|HWY_SSSE3|HWY_AVX3_DL)")

if(TOMOLITH_HAS_CUDA)
  target_sources(tomolith_tomo PRIVATE tuned/tensor_gather.cpp tuned/tensor_kernels.cu)
  target_link_libraries(tomolith_tomo PRIVATE CUDA::cudart_static)
endif()
