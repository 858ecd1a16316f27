tomolith_tests(solve
  SOURCES asd_pocs_test.cpp cgls_test.cpp mlem_test.cpp sart_test.cpp tv_gradient_test.cpp tv_test.cpp tval3_test.cpp)
