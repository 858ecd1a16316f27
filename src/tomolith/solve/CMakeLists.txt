tomolith_layer(solve
  SOURCES common_options.cpp progress.cpp sart.cpp sweep.cpp
  USES linalg)
tomolith_kernels(tomolith_solve sweep.kernel)
target_sources(tomolith_solve PRIVATE asd_pocs.cpp cgls.cpp mlem.cpp tv_gradient.cpp tval3.cpp)
tomolith_kernels(tomolith_solve asd_pocs.kernel cgls.kernel mlem.kernel tv_gradient.kernel tval3.kernel)
