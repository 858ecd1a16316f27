find_package(GTest REQUIRED)

# tomolith_tests(NAME [LINKS libraries...]) makes the program test_NAME from a folder's tests.
function(tomolith_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINKS")
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE Tomolith::tomolith ${arg_LINKS} GTest::gmock_main fmt::fmt)
  # Tests spend their time in the library, so they are compiled for a quick build.
  target_compile_options(test_${name} PRIVATE ${TOMOLITH_LIGHT_OPTIMISATION})
  add_test(NAME ${name} COMMAND test_${name} --gtest_filter=-*Slow* --gtest_brief=1)
  add_test(NAME ${name}_slow COMMAND test_${name} --gtest_filter=*Slow* CONFIGURATIONS Slow)
  add_test(NAME ${name}_races COMMAND test_${name} --gtest_filter=*WorkGroup* CONFIGURATIONS Races)
endfunction()

# tasks is tested through the commands.
foreach(layer core compute linalg solve tomo correct align io pipeline fuzz)
  add_subdirectory(${layer})
endforeach()

# The sanitizers replace the same functions.
if(NOT TOMOLITH_SANITIZE)
  add_library(failing MODULE support/failing.cpp)
endif()
