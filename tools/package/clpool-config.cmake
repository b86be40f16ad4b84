# find_package(clpool) gives clpool::clpool, the shared library, and clpool::static.
if(TARGET clpool::clpool)
    return()
endif()

# REALPATH, because /lib may be a link to /usr/lib.
get_filename_component(_clpool_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_clpool_prefix "${_clpool_prefix}/../../.." ABSOLUTE)

add_library(clpool::clpool SHARED IMPORTED)
set_target_properties(clpool::clpool PROPERTIES
    IMPORTED_LOCATION "${_clpool_prefix}/lib/libclpool.so.1"
    IMPORTED_SONAME libclpool.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_clpool_prefix}/include")

# Only the static library needs OpenCL's development files. CMake's own module for them fails without C or C++.
if(CMAKE_C_COMPILER_LOADED OR CMAKE_CXX_COMPILER_LOADED)
    find_package(OpenCL QUIET)
else()
    find_library(OpenCL_LIBRARY OpenCL)
endif()
if(TARGET OpenCL::OpenCL)
    set(_clpool_opencl OpenCL::OpenCL)
elseif(OpenCL_LIBRARY)
    set(_clpool_opencl "${OpenCL_LIBRARY}")
else()
    set(_clpool_opencl OpenCL)
endif()

add_library(clpool::static STATIC IMPORTED)
set_target_properties(clpool::static PROPERTIES
    IMPORTED_LOCATION "${_clpool_prefix}/lib/libclpool.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_clpool_prefix}/include"
    INTERFACE_LINK_LIBRARIES "${_clpool_opencl};m;-pthread")

unset(_clpool_opencl)
unset(_clpool_prefix)
