tomolith_tests(pipeline)
