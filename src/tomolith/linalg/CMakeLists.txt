tomolith_layer(linalg SOURCES operator.cpp USES compute)
