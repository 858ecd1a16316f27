tomolith_layer(solve
  SOURCES asd_pocs.cpp cgls.cpp common_options.cpp mlem.cpp progress.cpp sart.cpp sweep.cpp tv.cpp tv_denoiser.cpp
          tv_gradient.cpp tv_scales.cpp tval3.cpp
  USES linalg)
tomolith_kernels(tomolith_solve
  asd_pocs.kernel cgls.kernel mlem.kernel sweep.kernel tv.kernel tv_denoiser.kernel tv_gradient.kernel
  tv_scales.kernel tval3.kernel)
