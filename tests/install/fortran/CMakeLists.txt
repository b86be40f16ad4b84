cmake_minimum_required(VERSION 3.13)
project(staging Fortran)

find_package(clpool 1.0 REQUIRED)

add_executable(staging staging.f90)
target_link_libraries(staging PRIVATE clpool::clpool)

add_executable(staging_static staging.f90)
target_link_libraries(staging_static PRIVATE clpool::static)
