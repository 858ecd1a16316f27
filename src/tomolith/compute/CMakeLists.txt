find_package(TBB REQUIRED)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3f)

tomolith_layer(compute USES core
  LINKS TBB::tbb PkgConfig::FFTW Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(tomolith_compute PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/src>)
configure_file(build.hpp.in build.hpp)

if(TOMOLITH_HAS_CUDA)
  target_sources(tomolith_compute PRIVATE cuda/backend.cpp cuda/fft.cpp)
  target_link_libraries(tomolith_compute PRIVATE CUDA::cudart_static)
  # cuFFT is opened on first use, from the toolkit's folder if the loader knows no other.
  target_link_options(tomolith_compute INTERFACE $<BUILD_INTERFACE:LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR}>)
endif()

if(TOMOLITH_HAS_OPENCL)
  target_sources(tomolith_compute PRIVATE opencl/backend.cpp opencl/fft.cpp opencl/program.cpp)
  target_include_directories(tomolith_compute SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR} ${VKFFT_INCLUDE_DIR})
  # VkFFT is a large code generator that runs once for each plan.
  set_source_files_properties(opencl/fft.cpp PROPERTIES COMPILE_OPTIONS "-O0;-w;-fno-sanitize=all")
  tomolith_embed(site.kernel opencl/dialect.cl opencl/entry.cl)
endif()
