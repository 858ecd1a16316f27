tomolith_tests(solve SOURCES sart_test.cpp LINKS Tomolith::solve Tomolith::tomo)
