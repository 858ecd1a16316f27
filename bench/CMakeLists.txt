add_executable(tomolith_bench kernels.cpp)
target_link_libraries(tomolith_bench PRIVATE Tomolith::solve Tomolith::tomo fmt::fmt)

add_executable(tomolith_bench_sparse sparse.cpp)
target_link_libraries(tomolith_bench_sparse PRIVATE Tomolith::tomo fmt::fmt)
add_executable(tomolith_convergence convergence.cpp)
target_link_libraries(tomolith_convergence PRIVATE Tomolith::solve Tomolith::tomo fmt::fmt)
