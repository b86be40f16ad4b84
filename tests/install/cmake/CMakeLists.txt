cmake_minimum_required(VERSION 3.13)
project(stream C)

foreach(version 0.9 1.999 2.0)
    find_package(clpool ${version} QUIET)
    if(clpool_FOUND)
        message(FATAL_ERROR "clpool ${clpool_VERSION} was accepted as version ${version}")
    endif()
endforeach()

find_package(clpool 1.0 REQUIRED)

add_executable(stream stream.c)
target_link_libraries(stream PRIVATE clpool::clpool)

add_executable(stream_static stream.c)
target_link_libraries(stream_static PRIVATE clpool::static)
