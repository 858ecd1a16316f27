tomolith_layer(correct USES compute)
