tomolith_tests(solve SOURCES sart_test.cpp LINKS Tomolith::solve Tomolith::tomo)
target_sources(test_solve PRIVATE asd_pocs_test.cpp cgls_test.cpp mlem_test.cpp tv_gradient_test.cpp tval3_test.cpp)
