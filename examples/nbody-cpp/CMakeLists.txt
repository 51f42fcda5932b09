cmake_minimum_required(VERSION 3.19)
project(nbody CXX)

find_package(rankscope REQUIRED)

add_executable(nbody nbody.cpp)
target_compile_features(nbody PRIVATE cxx_std_17)
target_link_libraries(nbody PRIVATE rankscope::rankscope)
