cmake_minimum_required(VERSION 3.25)
project(Tomolith VERSION 0.1.0 LANGUAGES C CXX)

option(TOMOLITH_CUDA "Build the CUDA back end where a toolkit is found" ON)
option(TOMOLITH_OPENCL "Build the OpenCL back end where its headers and VkFFT are found" ON)
option(TOMOLITH_TESTS "Build the tests and benchmarks" OFF)
option(TOMOLITH_WERROR "Treat warnings as errors" OFF)
set(TOMOLITH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Layers.cmake)
include(cmake/Kernels.cmake)

set(layers core compute linalg solve tomo correct align io pipeline tasks)
foreach(layer IN LISTS layers)
  add_subdirectory(src/tomolith/${layer})
endforeach()
add_subdirectory(apps)

if(TOMOLITH_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
