-- | The types of @clpool.h@. A field is named after its struct: 'config_budget' is @clpool_config.budget@.
module Clpool.Raw.Types where

import Clpool.Raw.Constants (Status)
import Clpool.Raw.Struct
import Foreign
import Foreign.C

#include "declare.h"

-- | @clpool_pool@, behind a handle.
data Pool

-- | @clpool_buffer@, behind a handle.
data Buffer

-- | @clpool_image@, behind a handle.
data Image

-- | @clpool_sampler@, behind a handle.
data Sampler

-- | @clpool_staging@, behind a handle.
data Staging

-- | @clpool_kernel@, behind a handle.
data Kernel

-- | @clpool_op@, behind a handle.
data Op

-- | @clpool_mapping@, behind a handle.
data Mapping

-- | @clpool_loan@, behind a handle.
data Loan

-- | @clpool_registration@, behind a handle.
data Registration

-- | What a @cl_command_queue@ points to.
data ClCommandQueue

-- | What a @cl_context@ points to.
data ClContext

-- | What a @cl_device_id@ points to.
data ClDeviceId

-- | What a @cl_event@ points to.
data ClEvent

-- | What a @cl_kernel@ points to.
data ClKernel

-- | What a @cl_mem@ points to.
data ClMem

-- | @clpool_release_fn@. It runs on a foreign thread, so write it in C.
type ReleaseFn = Ptr () -> Status -> IO ()

#plain_struct Error, error
#scalar Error, error, status
#scalar Error, error, cl_code
#scalar Error, error, argument
#array Error, error, message, CChar

#sized_struct DeviceInfo, device_info
#scalar DeviceInfo, device_info, kind
#scalar DeviceInfo, device_info, shares_host_memory
#scalar DeviceInfo, device_info, has_images
#scalar DeviceInfo, device_info, memory_bytes
#scalar DeviceInfo, device_info, max_buffer_bytes
#scalar DeviceInfo, device_info, alignment_bytes
#pointer DeviceInfo, device_info, id, Ptr ClDeviceId
#array DeviceInfo, device_info, name, CChar
#array DeviceInfo, device_info, platform, CChar
#array DeviceInfo, device_info, driver, CChar
#scalar DeviceInfo, device_info, compute_units
#scalar DeviceInfo, device_info, has_double
#scalar DeviceInfo, device_info, has_half
#scalar DeviceInfo, device_info, has_spirv
#scalar DeviceInfo, device_info, local_bytes
#scalar DeviceInfo, device_info, constant_bytes
#scalar DeviceInfo, device_info, max_group_size

#sized_struct Config, config
#scalar Config, config, debug
#scalar Config, config, transfer
#scalar Config, config, workers
#pointer Config, config, device, CString
#pointer Config, config, device_id, Ptr ClDeviceId
#pointer Config, config, context, Ptr ClContext
#scalar Config, config, budget
#scalar Config, config, staging_budget
#scalar Config, config, ring_bytes
#scalar Config, config, max_operations
#scalar Config, config, max_copied_bytes
#pointer Config, config, cache, CString
#pointer Config, config, trace, CString
#pointer Config, config, label, CString
#scalar Config, config, compute_streams
#scalar Config, config, spill_budget
#scalar Config, config, trim_delay_ms
#pointer Config, config, allocation_trace, CString
#scalar Config, config, registered_budget
#scalar Config, config, timing
#scalar Config, config, max_lent_bytes

#sized_struct PoolInfo, pool_info
#scalar PoolInfo, pool_info, status
#scalar PoolInfo, pool_info, transfer
#scalar PoolInfo, pool_info, debug
#scalar PoolInfo, pool_info, token_fd
#pointer PoolInfo, pool_info, context, Ptr ClContext
#pointer PoolInfo, pool_info, device_id, Ptr ClDeviceId

#sized_struct BufferInfo, buffer_info
#scalar BufferInfo, buffer_info, type
#scalar BufferInfo, buffer_info, count
#scalar BufferInfo, buffer_info, offset_bytes
#scalar BufferInfo, buffer_info, capacity_bytes

#sized_struct ImageFormat, image_format
#scalar ImageFormat, image_format, channel_type
#scalar ImageFormat, image_format, channels
#scalar ImageFormat, image_format, normalized
#scalar ImageFormat, image_format, width
#scalar ImageFormat, image_format, height
#scalar ImageFormat, image_format, depth

#sized_struct SamplerMode, sampler_mode
#scalar SamplerMode, sampler_mode, normalized_coordinates
#scalar SamplerMode, sampler_mode, addressing
#scalar SamplerMode, sampler_mode, filter

#sized_struct Submit, submit
#scalar Submit, submit, flags
#pointer Submit, submit, token, Ptr ()
#pointer Submit, submit, release, FunPtr ReleaseFn
#pointer Submit, submit, label, CString
#pointer Submit, submit, wait_events, Ptr (Ptr ClEvent)
#scalar Submit, submit, wait_event_count

#sized_struct Host, host
#scalar Host, host, flags
#scalar Host, host, type
#pointer Host, host, data, Ptr ()
#scalar Host, host, count
#pointer Host, host, staging, Ptr Staging

#sized_struct Rect, rect
#pointer Rect, rect, buffer, Ptr Buffer
#pointer Rect, rect, image, Ptr Image
#pointer Rect, rect, host, Ptr Host
#array Rect, rect, origin, Word64
#scalar Rect, rect, row_pitch
#scalar Rect, rect, slice_pitch

#sized_struct Source, source
#pointer Source, source, text, CString
#pointer Source, source, path, CString
#pointer Source, source, options, CString
#pointer Source, source, log, CString
#scalar Source, source, log_capacity
#pointer Source, source, spirv, Ptr ()
#pointer Source, source, binary, Ptr ()
#scalar Source, source, bytes

#sized_struct KernelInfo, kernel_info
#scalar KernelInfo, kernel_info, parameter_count
#scalar KernelInfo, kernel_info, max_group_size
#array KernelInfo, kernel_info, required_group_size, Word64
#array KernelInfo, kernel_info, name, CChar
#scalar KernelInfo, kernel_info, preferred_group_multiple
#scalar KernelInfo, kernel_info, local_bytes

#sized_struct ParameterInfo, parameter_info
#scalar ParameterInfo, parameter_info, kind
#scalar ParameterInfo, parameter_info, access
#scalar ParameterInfo, parameter_info, type
#array ParameterInfo, parameter_info, name, CChar
#array ParameterInfo, parameter_info, type_name, CChar
#scalar ParameterInfo, parameter_info, element_bytes

#sized_struct Footprint, footprint
#scalar Footprint, footprint, read_offset
#scalar Footprint, footprint, read_count
#scalar Footprint, footprint, write_offset
#scalar Footprint, footprint, write_count

#plain_struct Arg, arg
#scalar Arg, arg, kind
#scalar Arg, arg, access
#scalar Arg, arg, type
#scalar Arg, arg, flags
#pointer Arg, arg, handle, Ptr ()
#pointer Arg, arg, data, Ptr ()
#scalar Arg, arg, count

#sized_struct Range, range
#scalar Range, range, dimensions
#array Range, range, global, Word64
#array Range, range, local, Word64
#array Range, range, offset, Word64
#scalar Range, range, flags

#sized_struct Times, times
#scalar Times, times, upload_ns
#scalar Times, times, kernel_ns
#scalar Times, times, download_ns
#scalar Times, times, copy_ns
#scalar Times, times, started_ns
#scalar Times, times, ended_ns

#plain_struct Record, record
#pointer Record, record, token, Ptr ()
#scalar Record, record, status

#plain_struct LoanItem, loan_item
#pointer LoanItem, loan_item, handle, Ptr ()
#scalar LoanItem, loan_item, access
#pointer LoanItem, loan_item, memory, Ptr ClMem
#scalar LoanItem, loan_item, offset_bytes

#sized_struct Stats, stats
#scalar Stats, stats, workers
#scalar Stats, stats, budget
#scalar Stats, stats, reserved_bytes
#scalar Stats, stats, live_bytes
#scalar Stats, stats, cached_bytes
#scalar Stats, stats, retiring_bytes
#scalar Stats, stats, requested_bytes
#scalar Stats, stats, peak_reserved_bytes
#scalar Stats, stats, peak_requested_bytes
#scalar Stats, stats, hits
#scalar Stats, stats, busy_hits
#scalar Stats, stats, misses
#scalar Stats, stats, evictions
#scalar Stats, stats, staging_live_bytes
#scalar Stats, stats, staging_reserved_bytes
#scalar Stats, stats, ring_bytes
#scalar Stats, stats, memory_objects_created
#scalar Stats, stats, operations
#scalar Stats, stats, operations_in_flight
#scalar Stats, stats, uploaded_bytes
#scalar Stats, stats, downloaded_bytes
#scalar Stats, stats, stalls
#scalar Stats, stats, programs_compiled
#scalar Stats, stats, programs_loaded
#scalar Stats, stats, streams
#scalar Stats, stats, device_allocations
#scalar Stats, stats, moved_bytes
#scalar Stats, stats, spill_budget
#scalar Stats, stats, spilled_bytes
#scalar Stats, stats, spill_reserved_bytes
#scalar Stats, stats, written_back_bytes
#scalar Stats, stats, fetched_bytes
#scalar Stats, stats, bounce_bytes
#scalar Stats, stats, host_bytes
#scalar Stats, stats, registered_budget
#scalar Stats, stats, registered_bytes
#scalar Stats, stats, staged_bytes
#scalar Stats, stats, pinned_bytes
#scalar Stats, stats, wrapped_bytes
#scalar Stats, stats, merged_launches
#scalar Stats, stats, upload_ns
#scalar Stats, stats, kernel_ns
#scalar Stats, stats, download_ns
#scalar Stats, stats, copy_ns

#plain_struct ClassStats, class_stats
#scalar ClassStats, class_stats, class_bytes
#scalar ClassStats, class_stats, live_blocks
#scalar ClassStats, class_stats, cached_blocks
#scalar ClassStats, class_stats, waste_bytes
#scalar ClassStats, class_stats, hits
#scalar ClassStats, class_stats, misses

#sized_struct Leaks, leaks
#scalar Leaks, leaks, pools
#scalar Leaks, leaks, buffers
#scalar Leaks, leaks, images
#scalar Leaks, leaks, samplers
#scalar Leaks, leaks, staging_regions
#scalar Leaks, leaks, kernels
#scalar Leaks, leaks, operations
#scalar Leaks, leaks, mappings
#scalar Leaks, leaks, loans
#scalar Leaks, leaks, tokens
#scalar Leaks, leaks, registrations
#scalar Leaks, leaks, mems
