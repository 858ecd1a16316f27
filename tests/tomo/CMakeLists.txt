tomolith_tests(tomo SOURCES fbp_test.cpp geometry_test.cpp projector_test.cpp)
add_test(NAME tomo_races COMMAND test_tomo --gtest_filter=*WorkGroup* CONFIGURATIONS Races)
tomolith_tests(ultrasound SOURCES ultrasound_test.cpp)
