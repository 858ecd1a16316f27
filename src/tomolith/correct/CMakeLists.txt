tomolith_layer(correct SOURCES flat_field.cpp USES compute)
tomolith_kernels(tomolith_correct flat_field.kernel)
