# NAME.cpp becomes the program tomolith_bench_NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(tomolith_bench_${name} ${source})
  target_link_libraries(tomolith_bench_${name} PRIVATE Tomolith::tomolith fmt::fmt)
endforeach()
