# tomolith_layer(NAME [USES layers...] [LINKS libraries...])
#
# One folder of src/tomolith as a library: its C++ and kernel files, except those in cuda/, opencl/ and tuned/,
# which depend on the build. Third-party libraries stay private to it.
function(tomolith_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.kernel)
  list(FILTER sources EXCLUDE REGEX "^(cuda|opencl|tuned)/")
  list(REMOVE_ITEM kernels site.kernel) # A part of the language that the others are written in.
  add_library(tomolith_${name} STATIC ${sources})
  tomolith_kernels(tomolith_${name} ${kernels})
  add_library(Tomolith::${name} ALIAS tomolith_${name})
  list(TRANSFORM arg_USES PREPEND Tomolith::)
  target_include_directories(tomolith_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(tomolith_${name} PUBLIC ${arg_USES} PRIVATE fmt::fmt ${arg_LINKS})
  if(TOMOLITH_SANITIZE AND NOT name MATCHES "^(compute|linalg|solve|tomo|correct|align)$")
    target_compile_options(tomolith_${name} PRIVATE ${TOMOLITH_LIGHT_OPTIMISATION})
  endif()
endfunction()

# The shared library that programs and the Python package link: all the layers, whole.
function(tomolith_library)
  list(TRANSFORM ARGN PREPEND tomolith_)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(tomolith_library SHARED ${objects})
  add_library(Tomolith::tomolith ALIAS tomolith_library)
  set_target_properties(tomolith_library PROPERTIES OUTPUT_NAME tomolith EXPORT_NAME tomolith LINKER_LANGUAGE CXX)
  target_link_libraries(tomolith_library PRIVATE ${ARGN})
  target_compile_features(tomolith_library INTERFACE cxx_std_20)
  target_include_directories(tomolith_library INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/src>)
endfunction()
