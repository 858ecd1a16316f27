find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tomolith ${sources})
target_link_libraries(tomolith PRIVATE Tomolith::tomolith CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# Nothing here is hot, and the header-only libraries compile several times faster so.
target_compile_options(tomolith PRIVATE ${TOMOLITH_LIGHT_OPTIMISATION})
