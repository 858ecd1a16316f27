tomolith_layer(solve
  SOURCES common_options.cpp progress.cpp sart.cpp sweep.cpp
  USES linalg)
tomolith_kernels(tomolith_solve sweep.kernel)

target_sources(tomolith_solve PRIVATE tv.cpp tv_denoiser.cpp tv_scales.cpp)
tomolith_kernels(tomolith_solve tv.kernel tv_denoiser.kernel tv_scales.kernel)
