tomolith_layer(linalg
  SOURCES operator.cpp spill.cpp vector.cpp
          dense_operator.cpp locality.cpp matrix_operator.cpp sliced_rows.cpp sparse_operator.cpp sparse_rows.cpp
  USES compute)
tomolith_kernels(tomolith_linalg matrix.kernel)
set_source_files_properties(dense_operator.cpp sliced_rows.cpp PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")
