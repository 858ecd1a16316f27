tomolith_tests(solve SOURCES sart_test.cpp LINKS Tomolith::solve Tomolith::tomo)
target_sources(test_solve PRIVATE tv_test.cpp)
