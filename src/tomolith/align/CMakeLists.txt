tomolith_layer(align USES solve tomo)

if(TOMOLITH_HAS_CUDA)
  target_sources(tomolith_align PRIVATE tuned/tensor_launch.cpp tuned/tensor_product.cu)
  target_link_libraries(tomolith_align PRIVATE CUDA::cudart_static)
endif()
