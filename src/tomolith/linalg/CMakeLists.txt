tomolith_layer(linalg SOURCES operator.cpp spill.cpp vector.cpp USES compute)
