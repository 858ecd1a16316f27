tomolith_tests(pipeline SOURCES graph_test.cpp)
