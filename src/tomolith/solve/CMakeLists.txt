tomolith_layer(solve SOURCES sart.cpp USES linalg)
tomolith_kernels(tomolith_solve sart.kernel)
