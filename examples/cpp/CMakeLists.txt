cmake_minimum_required(VERSION 3.25)
project(TomolithExample LANGUAGES CXX)

find_package(Tomolith REQUIRED)
add_executable(example example.cpp)
target_link_libraries(example PRIVATE Tomolith::tomolith)
