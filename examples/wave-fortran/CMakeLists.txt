cmake_minimum_required(VERSION 3.19)
project(wave Fortran)

find_package(rankscope REQUIRED)

add_executable(wave wave.f90)
target_link_libraries(wave PRIVATE rankscope::fortran)
