! Opens a pool and writes to its staging memory, which takes the OpenCL loader, the threads and jemalloc.
program staging
    use, intrinsic :: iso_c_binding
    implicit none

    interface
        integer(c_int32_t) function clpool_pool_open(config, pool, error) bind(c)
            import
            type(c_ptr), value :: config, error
            type(c_ptr), intent(out) :: pool
        end function

        integer(c_int32_t) function clpool_staging_acquire(pool, element, count, flags, label, handle, address, &
                                                           error) bind(c)
            import
            type(c_ptr), value :: pool, label, error
            integer(c_int32_t), value :: element, flags
            integer(c_int64_t), value :: count
            type(c_ptr), intent(out) :: handle, address
        end function

        integer(c_int32_t) function clpool_pool_close(pool, error) bind(c)
            import
            type(c_ptr), value :: pool, error
        end function

        subroutine clpool_release(handle) bind(c)
            import
            type(c_ptr), value :: handle
        end subroutine
    end interface

    integer(c_int32_t), parameter :: clpool_float = 10
    integer(c_int64_t), parameter :: floats = 1024
    type(c_ptr) :: pool, handle, address
    real(c_float), pointer :: values(:)

    if (clpool_pool_open(c_null_ptr, pool, c_null_ptr) /= 0) error stop 'the pool did not open'
    if (clpool_staging_acquire(pool, clpool_float, floats, 0, c_null_ptr, handle, address, c_null_ptr) /= 0) &
        error stop 'the pool gave no staging memory'
    call c_f_pointer(address, values, [floats])
    values = 1
    call clpool_release(handle)
    if (clpool_pool_close(pool, c_null_ptr) /= 0) error stop 'the pool did not close'
    call clpool_release(pool)
end program
