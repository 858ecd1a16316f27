tomolith_layer(solve
  SOURCES common_options.cpp progress.cpp sart.cpp sweep.cpp
  USES linalg)
tomolith_kernels(tomolith_solve sweep.kernel)
