-- | A pool's accounts.
module Clpool.Stats
  ( Stats (..),
    poolStats,
    SizeClass (..),
    poolSizeClasses,
    poolStatsJson,
    validatePool,
    libraryVersion,
  )
where

import Clpool.Error
import Clpool.Pool
import Clpool.Query
import qualified Clpool.Raw as C
import Clpool.Times
import Data.Version (Version, makeVersion)
import GHC.Stack (HasCallStack)

-- | A pool's memory and work at one moment.
data Stats = Stats
  { -- | Copy threads started.
    statsWorkers :: Int,
    -- | The budget of device memory, in bytes.
    statsBudget :: Int,
    -- | Device memory held: live, cached and retiring together.
    statsReservedBytes :: Int,
    -- | Behind buffers and images, dead ones included until they are collected.
    statsLiveBytes :: Int,
    -- | Kept for reuse.
    statsCachedBytes :: Int,
    -- | On its way back to the driver.
    statsRetiringBytes :: Int,
    -- | The part of the live bytes that was asked for.
    statsRequestedBytes :: Int,
    -- | The most ever reserved.
    statsPeakReservedBytes :: Int,
    -- | The most ever requested at once.
    statsPeakRequestedBytes :: Int,
    -- | Buffers and images served from the cache.
    statsHits :: Int,
    -- | Those hits that inherited work in flight.
    statsBusyHits :: Int,
    -- | Buffers and images created by the driver.
    statsMisses :: Int,
    -- | Cached blocks given back to the driver.
    statsEvictions :: Int,
    -- | In staging regions.
    statsStagingLiveBytes :: Int,
    -- | Pinned for staging regions.
    statsStagingReservedBytes :: Int,
    -- | Pinned for the library's own transfers.
    statsRingBytes :: Int,
    -- | Every @cl_mem@ ever created.
    statsMemoryObjectsCreated :: Int,
    -- | Operations ever submitted.
    statsOperations :: Int,
    -- | Operations not yet complete.
    statsOperationsInFlight :: Int,
    -- | Bytes sent to the device.
    statsUploadedBytes :: Int,
    -- | Bytes downloaded from it.
    statsDownloadedBytes :: Int,
    -- | Attempts that had to wait for earlier work.
    statsStalls :: Int,
    -- | Programs compiled from source.
    statsProgramsCompiled :: Int,
    -- | Programs loaded from the disk cache.
    statsProgramsLoaded :: Int,
    -- | Command queues made so far for the pool's work.
    statsStreams :: Int,
    -- | Slabs and images that the driver has made.
    statsDeviceAllocations :: Int,
    -- | Bytes that the pool has copied within the device, to make room.
    statsMovedBytes :: Int,
    -- | The budget of host memory for spilled buffers, in bytes.
    statsSpillBudget :: Int,
    -- | Of buffers that are not on the device now, and so not among the live bytes.
    statsSpilledBytes :: Int,
    -- | Host memory that is held for spilled buffers.
    statsSpillReservedBytes :: Int,
    -- | Bytes moved to that memory so far.
    statsWrittenBackBytes :: Int,
    -- | Bytes moved back from it so far.
    statsFetchedBytes :: Int,
    -- | Ordinary host memory for copied sources and copies between pools.
    statsBounceBytes :: Int,
    -- | That, and all host memory that is reserved for staging, rings and spilling.
    statsHostBytes :: Int,
    -- | The budget of registered host memory, in bytes.
    statsRegisteredBudget :: Int,
    -- | Host memory that is registered, or released and not yet unpinned.
    statsRegisteredBytes :: Int,
    -- | Bytes copied to or from the rings so far.
    statsStagedBytes :: Int,
    -- | Bytes moved from or to memory that was registered, or pinned for the operation.
    statsPinnedBytes :: Int,
    -- | Bytes of host arrays that kernels used where they lay. They count as uploaded or downloaded too.
    statsWrappedBytes :: Int,
    -- | Launches that joined the transfers of an earlier one.
    statsMergedLaunches :: Int,
    -- | With 'Clpool.configTiming', the sum of 'Clpool.jobTimes' over all work that has ended, with no span.
    statsDeviceTimes :: DeviceTimes
  }
  deriving (Eq, Show)

-- | Takes constant time, and never waits.
poolStats :: HasCallStack => Pool -> IO Stats
poolStats pool = withPoolHandle pool $ \raw -> C.withStruct [] $ \stats -> do
  checked (C.clpool_pool_stats raw stats)
  Stats
    <$> peekInt stats C.stats_workers
    <*> peekInt stats C.stats_budget
    <*> peekInt stats C.stats_reserved_bytes
    <*> peekInt stats C.stats_live_bytes
    <*> peekInt stats C.stats_cached_bytes
    <*> peekInt stats C.stats_retiring_bytes
    <*> peekInt stats C.stats_requested_bytes
    <*> peekInt stats C.stats_peak_reserved_bytes
    <*> peekInt stats C.stats_peak_requested_bytes
    <*> peekInt stats C.stats_hits
    <*> peekInt stats C.stats_busy_hits
    <*> peekInt stats C.stats_misses
    <*> peekInt stats C.stats_evictions
    <*> peekInt stats C.stats_staging_live_bytes
    <*> peekInt stats C.stats_staging_reserved_bytes
    <*> peekInt stats C.stats_ring_bytes
    <*> peekInt stats C.stats_memory_objects_created
    <*> peekInt stats C.stats_operations
    <*> peekInt stats C.stats_operations_in_flight
    <*> peekInt stats C.stats_uploaded_bytes
    <*> peekInt stats C.stats_downloaded_bytes
    <*> peekInt stats C.stats_stalls
    <*> peekInt stats C.stats_programs_compiled
    <*> peekInt stats C.stats_programs_loaded
    <*> peekInt stats C.stats_streams
    <*> peekInt stats C.stats_device_allocations
    <*> peekInt stats C.stats_moved_bytes
    <*> peekInt stats C.stats_spill_budget
    <*> peekInt stats C.stats_spilled_bytes
    <*> peekInt stats C.stats_spill_reserved_bytes
    <*> peekInt stats C.stats_written_back_bytes
    <*> peekInt stats C.stats_fetched_bytes
    <*> peekInt stats C.stats_bounce_bytes
    <*> peekInt stats C.stats_host_bytes
    <*> peekInt stats C.stats_registered_budget
    <*> peekInt stats C.stats_registered_bytes
    <*> peekInt stats C.stats_staged_bytes
    <*> peekInt stats C.stats_pinned_bytes
    <*> peekInt stats C.stats_wrapped_bytes
    <*> peekInt stats C.stats_merged_launches
    <*> ( DeviceTimes
            <$> peekInt stats C.stats_upload_ns
            <*> peekInt stats C.stats_kernel_ns
            <*> peekInt stats C.stats_download_ns
            <*> peekInt stats C.stats_copy_ns
            <*> pure Nothing
        )

-- | The buffers of one size class.
data SizeClass = SizeClass
  { -- | The size of a block.
    classBytes :: Int,
    -- | Blocks in use.
    classLiveBlocks :: Int,
    -- | Blocks kept for reuse.
    classCachedBlocks :: Int,
    -- | In live blocks, beyond what was asked for.
    classWasteBytes :: Int,
    -- | Requests served from the cache.
    classHits :: Int,
    -- | Requests served by the driver.
    classMisses :: Int
  }
  deriving (Eq, Show)

-- | Every size class ever used, smallest first.
poolSizeClasses :: HasCallStack => Pool -> IO [SizeClass]
poolSizeClasses pool = withPoolHandle pool $ \raw -> listEntries (C.clpool_pool_class_stats raw) $ \stats ->
  SizeClass
    <$> peekInt stats C.class_stats_class_bytes
    <*> peekInt stats C.class_stats_live_blocks
    <*> peekInt stats C.class_stats_cached_blocks
    <*> peekInt stats C.class_stats_waste_bytes
    <*> peekInt stats C.class_stats_hits
    <*> peekInt stats C.class_stats_misses

-- | 'poolStats' and 'poolSizeClasses' as one JSON object.
poolStatsJson :: HasCallStack => Pool -> IO String
poolStatsJson pool = withPoolHandle pool (wholeText . C.clpool_pool_stats_json)

-- | Checks the pool's lists and accounts, and throws 'Corrupted' if they are wrong. For tests.
validatePool :: HasCallStack => Pool -> IO ()
validatePool pool = withPoolHandle pool (checked . C.clpool_pool_validate)

-- | The version of the C library that is loaded.
libraryVersion :: IO Version
libraryVersion = split . fromIntegral <$> C.clpool_version
  where
    split number = makeVersion [number `div` 10000, number `div` 100 `mod` 100, number `mod` 100]
