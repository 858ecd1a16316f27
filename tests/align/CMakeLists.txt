tomolith_tests(align)
