-- | The functions of @clpool.h@.
--
-- An import is @unsafe@ only if the function never enters the driver. Even a submission with @CLPOOL_NO_WAIT@ may
-- grow the pool or wait for a lock that is held across a driver call, which would hold up every collection.
module Clpool.Raw.Functions where

import Clpool.Raw.Constants
import Clpool.Raw.Types
import Foreign hiding (Pool)
import Foreign.C

-- | @clpool_version()@
foreign import ccall unsafe
  clpool_version :: IO Word32

-- | @clpool_status_name(status)@
foreign import ccall unsafe
  clpool_status_name :: Status -> IO CString

-- | @clpool_type_size(type)@
foreign import ccall unsafe
  clpool_type_size :: Type -> IO Word64

-- | @clpool_type_name(type, text, capacity)@
foreign import ccall unsafe
  clpool_type_name :: Type -> CString -> Word64 -> IO Word64

-- | @clpool_release(handle)@
foreign import ccall unsafe
  clpool_release :: Ptr () -> IO ()

-- | @clpool_device_list(devices, capacity, stride, count, error)@
foreign import ccall safe
  clpool_device_list :: Ptr DeviceInfo -> Word32 -> Word32 -> Ptr Word32 -> Ptr Error -> IO Status

-- | @clpool_pool_open(config, pool, error)@
foreign import ccall safe
  clpool_pool_open :: Ptr Config -> Ptr (Ptr Pool) -> Ptr Error -> IO Status

-- | @clpool_pool_close(pool, error)@
foreign import ccall safe
  clpool_pool_close :: Ptr Pool -> Ptr Error -> IO Status

-- | @clpool_pool_finish(pool, timeout_ns, error)@
foreign import ccall safe
  clpool_pool_finish :: Ptr Pool -> Word64 -> Ptr Error -> IO Status

-- | @clpool_pool_trim(pool, keep_bytes, error)@
foreign import ccall safe
  clpool_pool_trim :: Ptr Pool -> Word64 -> Ptr Error -> IO Status

-- | @clpool_pool_reserve(pool, bytes, count, error)@
foreign import ccall safe
  clpool_pool_reserve :: Ptr Pool -> Word64 -> Word64 -> Ptr Error -> IO Status

-- | @clpool_pool_describe(pool, info, device, error)@
foreign import ccall unsafe
  clpool_pool_describe :: Ptr Pool -> Ptr PoolInfo -> Ptr DeviceInfo -> Ptr Error -> IO Status

-- | @clpool_buffer_acquire(pool, type, count, flags, label, buffer, error)@
foreign import ccall safe
  clpool_buffer_acquire :: Ptr Pool -> Type -> Word64 -> Word32 -> CString -> Ptr (Ptr Buffer) -> Ptr Error -> IO Status

-- | @clpool_buffer_from_host(pool, type, data, count, label, buffer, error)@
foreign import ccall safe
  clpool_buffer_from_host ::
    Ptr Pool -> Type -> Ptr () -> Word64 -> CString -> Ptr (Ptr Buffer) -> Ptr Error -> IO Status

-- | @clpool_buffer_view(parent, offset, type, count, label, view, error)@
foreign import ccall unsafe
  clpool_buffer_view :: Ptr Buffer -> Word64 -> Type -> Word64 -> CString -> Ptr (Ptr Buffer) -> Ptr Error -> IO Status

-- | @clpool_buffer_adopt(pool, memory, type, ready, label, buffer, error)@
foreign import ccall safe
  clpool_buffer_adopt ::
    Ptr Pool -> Ptr ClMem -> Type -> Ptr ClEvent -> CString -> Ptr (Ptr Buffer) -> Ptr Error -> IO Status

-- | @clpool_buffer_describe(buffer, info, error)@
foreign import ccall unsafe
  clpool_buffer_describe :: Ptr Buffer -> Ptr BufferInfo -> Ptr Error -> IO Status

-- | @clpool_buffer_hint(buffer, hint, error)@
foreign import ccall safe
  clpool_buffer_hint :: Ptr Buffer -> Word32 -> Ptr Error -> IO Status

-- | @clpool_image_acquire(pool, format, flags, label, image, error)@
foreign import ccall safe
  clpool_image_acquire :: Ptr Pool -> Ptr ImageFormat -> Word32 -> CString -> Ptr (Ptr Image) -> Ptr Error -> IO Status

-- | @clpool_image_describe(image, format, error)@
foreign import ccall unsafe
  clpool_image_describe :: Ptr Image -> Ptr ImageFormat -> Ptr Error -> IO Status

-- | @clpool_sampler_acquire(pool, mode, label, sampler, error)@
foreign import ccall safe
  clpool_sampler_acquire :: Ptr Pool -> Ptr SamplerMode -> CString -> Ptr (Ptr Sampler) -> Ptr Error -> IO Status

-- | @clpool_staging_acquire(pool, type, count, flags, label, staging, address, error)@
foreign import ccall safe
  clpool_staging_acquire ::
    Ptr Pool ->
    Type ->
    Word64 ->
    Word32 ->
    CString ->
    Ptr (Ptr Staging) ->
    Ptr (Ptr ()) ->
    Ptr Error ->
    IO Status

-- | @clpool_staging_wait(staging, access, timeout_ns, error)@
foreign import ccall safe
  clpool_staging_wait :: Ptr Staging -> Word32 -> Word64 -> Ptr Error -> IO Status

-- | @clpool_host_register(pool, data, bytes, submit, registration, is_pinned, error)@
foreign import ccall safe
  clpool_host_register ::
    Ptr Pool -> Ptr () -> Word64 -> Ptr Submit -> Ptr (Ptr Registration) -> Ptr Word32 -> Ptr Error -> IO Status

-- | @clpool_upload(to, offset, from, submit, op, error)@
foreign import ccall safe
  clpool_upload :: Ptr Buffer -> Word64 -> Ptr Host -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_download(to, from, offset, submit, op, error)@
foreign import ccall safe
  clpool_download :: Ptr Host -> Ptr Buffer -> Word64 -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_download_wait(to, from, offset, count, error)@
foreign import ccall safe
  clpool_download_wait :: Ptr () -> Ptr Buffer -> Word64 -> Word64 -> Ptr Error -> IO Status

-- | @clpool_copy(to, to_offset, from, from_offset, count, submit, op, error)@
foreign import ccall safe
  clpool_copy ::
    Ptr Buffer -> Word64 -> Ptr Buffer -> Word64 -> Word64 -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_fill(to, offset, count, pattern, pattern_bytes, submit, op, error)@
foreign import ccall safe
  clpool_fill ::
    Ptr Buffer -> Word64 -> Word64 -> Ptr () -> Word64 -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_copy_rect(to, from, extent, submit, op, error)@
foreign import ccall safe
  clpool_copy_rect :: Ptr Rect -> Ptr Rect -> Ptr Word64 -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_fill_rect(to, extent, pattern, pattern_bytes, submit, op, error)@
foreign import ccall safe
  clpool_fill_rect :: Ptr Rect -> Ptr Word64 -> Ptr () -> Word64 -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_kernel_build(pool, source, name, label, kernel, error)@
foreign import ccall safe
  clpool_kernel_build :: Ptr Pool -> Ptr Source -> CString -> CString -> Ptr (Ptr Kernel) -> Ptr Error -> IO Status

-- | @clpool_kernel_adopt(pool, own, label, kernel, error)@
foreign import ccall safe
  clpool_kernel_adopt :: Ptr Pool -> Ptr ClKernel -> CString -> Ptr (Ptr Kernel) -> Ptr Error -> IO Status

-- | @clpool_kernel_describe(kernel, info, parameters, capacity, stride, error)@
foreign import ccall unsafe
  clpool_kernel_describe ::
    Ptr Kernel -> Ptr KernelInfo -> Ptr ParameterInfo -> Word32 -> Word32 -> Ptr Error -> IO Status

-- | @clpool_launch(kernel, range, args, count, stride, submit, op, error)@
foreign import ccall safe
  clpool_launch ::
    Ptr Kernel -> Ptr Range -> Ptr Arg -> Word32 -> Word32 -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_op_poll(op, error)@
foreign import ccall safe
  clpool_op_poll :: Ptr Op -> Ptr Error -> IO Status

-- | @clpool_op_wait(op, timeout_ns, error)@
foreign import ccall safe
  clpool_op_wait :: Ptr Op -> Word64 -> Ptr Error -> IO Status

-- | @clpool_op_wait_all(ops, count, timeout_ns, error)@
foreign import ccall safe
  clpool_op_wait_all :: Ptr (Ptr Op) -> Word64 -> Word64 -> Ptr Error -> IO Status

-- | @clpool_op_wait_any(ops, count, timeout_ns, index, error)@
foreign import ccall safe
  clpool_op_wait_any :: Ptr (Ptr Op) -> Word64 -> Word64 -> Ptr Word64 -> Ptr Error -> IO Status

-- | @clpool_op_times(op, timeout_ns, times, error)@
foreign import ccall safe
  clpool_op_times :: Ptr Op -> Word64 -> Ptr Times -> Ptr Error -> IO Status

-- | @clpool_op_notify(op, token, release, error)@
foreign import ccall safe
  clpool_op_notify :: Ptr Op -> Ptr () -> FunPtr ReleaseFn -> Ptr Error -> IO Status

-- | @clpool_pool_notify(pool, when, token, release, error)@
foreign import ccall safe
  clpool_pool_notify :: Ptr Pool -> Word32 -> Ptr () -> FunPtr ReleaseFn -> Ptr Error -> IO Status

-- | @clpool_pool_drain(pool, records, capacity, stride, count, error)@
foreign import ccall unsafe
  clpool_pool_drain :: Ptr Pool -> Ptr Record -> Word32 -> Word32 -> Ptr Word32 -> Ptr Error -> IO Status

-- | @clpool_mapping_begin(buffer, access, mapping, submit, op, error)@
foreign import ccall safe
  clpool_mapping_begin ::
    Ptr Buffer -> Word32 -> Ptr (Ptr Mapping) -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_mapping_wait(mapping, timeout_ns, address, error)@
foreign import ccall safe
  clpool_mapping_wait :: Ptr Mapping -> Word64 -> Ptr (Ptr ()) -> Ptr Error -> IO Status

-- | @clpool_mapping_end(mapping, submit, op, error)@
foreign import ccall safe
  clpool_mapping_end :: Ptr Mapping -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_loan_begin(pool, items, count, stride, queue, flags, label, loan, error)@
foreign import ccall safe
  clpool_loan_begin ::
    Ptr Pool ->
    Ptr LoanItem ->
    Word32 ->
    Word32 ->
    Ptr (Ptr ClCommandQueue) ->
    Word32 ->
    CString ->
    Ptr (Ptr Loan) ->
    Ptr Error ->
    IO Status

-- | @clpool_loan_end(loan, submit, op, error)@
foreign import ccall safe
  clpool_loan_end :: Ptr Loan -> Ptr Submit -> Ptr (Ptr Op) -> Ptr Error -> IO Status

-- | @clpool_mem_acquire(pool, bytes, queue, flags, label, memory, error)@
foreign import ccall safe
  clpool_mem_acquire ::
    Ptr Pool -> Word64 -> Ptr ClCommandQueue -> Word32 -> CString -> Ptr (Ptr ClMem) -> Ptr Error -> IO Status

-- | @clpool_mem_release(pool, memory, queue, error)@
foreign import ccall safe
  clpool_mem_release :: Ptr Pool -> Ptr ClMem -> Ptr ClCommandQueue -> Ptr Error -> IO Status

-- | @clpool_op_event(op, timeout_ns, event, error)@
foreign import ccall safe
  clpool_op_event :: Ptr Op -> Word64 -> Ptr (Ptr ClEvent) -> Ptr Error -> IO Status

-- | @clpool_pool_stats(pool, stats, error)@
foreign import ccall unsafe
  clpool_pool_stats :: Ptr Pool -> Ptr Stats -> Ptr Error -> IO Status

-- | @clpool_pool_class_stats(pool, classes, capacity, stride, count, error)@
foreign import ccall unsafe
  clpool_pool_class_stats :: Ptr Pool -> Ptr ClassStats -> Word32 -> Word32 -> Ptr Word32 -> Ptr Error -> IO Status

-- | @clpool_pool_stats_json(pool, text, capacity, length, error)@
foreign import ccall safe
  clpool_pool_stats_json :: Ptr Pool -> CString -> Word64 -> Ptr Word64 -> Ptr Error -> IO Status

-- | @clpool_pool_validate(pool, error)@
foreign import ccall safe
  clpool_pool_validate :: Ptr Pool -> Ptr Error -> IO Status

-- | @clpool_leak_checkpoint()@
foreign import ccall unsafe
  clpool_leak_checkpoint :: IO Word64

-- | @clpool_leak_check(pool, since, leaks, error)@
foreign import ccall safe
  clpool_leak_check :: Ptr Pool -> Word64 -> Ptr Leaks -> Ptr Error -> IO Status

-- | @clpool_leak_report(pool, since, text, capacity, length, error)@
foreign import ccall safe
  clpool_leak_report :: Ptr Pool -> Word64 -> CString -> Word64 -> Ptr Word64 -> Ptr Error -> IO Status

-- | 'clpool_release' as the finalizer of a handle of any kind.
foreign import ccall "&clpool_release"
  releaseFinalizer :: FinalizerPtr a
