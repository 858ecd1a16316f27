tomolith_tests(tomo SOURCES fbp_test.cpp geometry_test.cpp projector_test.cpp LINKS Tomolith::tomo)
