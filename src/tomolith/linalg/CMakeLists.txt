tomolith_layer(linalg USES compute)
set_source_files_properties(dense_operator.cpp sliced_rows.cpp PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")
