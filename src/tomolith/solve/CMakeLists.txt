tomolith_layer(solve USES linalg)
