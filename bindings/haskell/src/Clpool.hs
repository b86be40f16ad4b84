-- | OpenCL for programs that must not think about its memory. Pass a 'Data.Vector.Storable.Vector' to a kernel, and
-- let the garbage collector do the rest:
--
-- > withPool defaultConfig $ \pool -> do
-- >   scale <- kernelFromSource pool source "scale"
-- >   jobs <- forM batches $ \v -> launchAsync scale (range1 (V.length v)) v (2 :: Float) (Out (V.length v))
-- >   mapM await jobs -- upload, kernel and download of different batches overlap
--
-- Within a pool, results equal running the calls one after another as submitted, so you wait only for what the host
-- is to read. A function whose name ends in @Async@ gives a 'Job' at once; its twin without the suffix also awaits
-- it. Destinations come first. Errors are thrown as 'ClpoolException'.
--
-- "Clpool.Typed" makes kernels ordinary functions, "Clpool.Stream" maps them over data of any size, and "Clpool.Scope"
-- frees temporaries. "Clpool.Bytes", "Clpool.Unboxed" and "Clpool.Register" are for other kinds of host memory.
module Clpool
  ( -- * Pools
    Pool,
    withPool,
    openPool,
    closePool,
    finish,
    trim,
    reserve,
    poolDevice,
    poolTransferPath,
    poolForcedRoute,
    poolDebugChecks,

    -- ** Settings
    Config,
    defaultConfig,
    configDevice,
    configContext,
    configBudget,
    configStagingBudget,
    configSpillBudget,
    configRegisteredBudget,
    configTrimDelay,
    configRingBytes,
    configMaxOperations,
    configMaxCopiedBytes,
    configMaxLentBytes,
    configWorkers,
    configComputeStreams,
    configTransfer,
    configForcedRoute,
    configDebug,
    configTiming,
    configCache,
    configTrace,
    configAllocationTrace,
    configLabel,
    DeviceChoice (..),
    TransferPath (..),
    ForcedRoute (..),
    DebugCheck (..),
    ProgramCache (..),
    TrimDelay (..),

    -- ** Devices
    listDevices,
    Device,
    deviceName,
    devicePlatform,
    deviceDriver,
    deviceKind,
    deviceSharesHostMemory,
    deviceHasImages,
    deviceMemoryBytes,
    deviceMaxBufferBytes,
    deviceAlignmentBytes,
    deviceComputeUnits,
    deviceHasDouble,
    deviceHasHalf,
    deviceHasSpirv,
    deviceLocalBytes,
    deviceConstantBytes,
    deviceMaxGroupSize,
    deviceId,
    DeviceKind (..),

    -- * Kernels
    Kernel,
    kernelFromSource,
    kernelFromFile,
    buildKernel,
    KernelSource (..),
    kernelFromSpirv,
    kernelFromBinary,
    kernelBuildLog,

    -- ** Launching
    launch,
    launchAsync,
    Launch,
    LaunchAsync,
    Range,
    range1,
    range2,
    range3,
    inGroupsOf,
    startingAt,
    roundedUpToGroups,

    -- ** Arguments
    KernelArg (..),
    Argument,
    Out (..),
    InOut (..),
    Into (..),
    InPlace (..),
    Value (..),
    Local (..),
    Null (..),
    WithAccess (..),
    Access (..),
    ParentOf (..),
    RangedParentOf (..),
    OffsetOf (..),

    -- ** Signatures
    kernelInfo,
    KernelInfo,
    kernelName,
    kernelMaxGroupSize,
    kernelRequiredGroupSize,
    kernelPreferredGroupMultiple,
    kernelLocalBytes,
    kernelParameters,
    Parameter,
    parameterName,
    parameterTypeName,
    parameterKind,
    parameterAccess,
    parameterType,
    parameterElementBytes,
    ParameterKind (..),

    -- * Jobs
    Job,
    await,
    poll,
    awaitAny,

    -- ** Device times
    jobTimes,
    DeviceTimes,
    timesUploadNanoseconds,
    timesKernelNanoseconds,
    timesDownloadNanoseconds,
    timesCopyNanoseconds,
    timesSpanNanoseconds,

    -- * Memory
    Resource (..),
    collectGarbage,

    -- ** Buffers
    Buffer,
    newBuffer,
    bufferFromVector,
    withBuffer,
    bufferLength,
    view,
    withView,
    castView,
    withMapping,
    unsafeWithMapping,
    bufferInfo,
    BufferInfo,
    bufferOffsetBytes,
    bufferCapacityBytes,
    hintBuffer,
    BufferHint (..),

    -- ** Images
    Image,
    newImage,
    imageFromVector,
    withImage,
    imageExtent,
    Extent (..),
    Channels (..),
    Sampler,
    newSampler,
    Coordinates (..),
    Addressing (..),
    Filter (..),

    -- ** Staging regions
    Staging,
    newStaging,
    stagingVector,
    stagingLength,
    sliceStaging,
    unsafeReleaseStaging,

    -- ** Elements
    Element (..),
    ElementType,
    recordOf,
    vectorOf,
    Half (..),
    Vec2 (..),
    Vec3 (..),
    Vec4 (..),
    Vec8 (..),
    Vec16 (..),

    -- * Transfers
    upload,
    uploadAsync,
    download,
    downloadAsync,
    downloadInto,
    downloadIntoAsync,
    copy,
    copyAsync,
    fill,
    fillAsync,
    fillPattern,
    fillPatternAsync,

    -- ** Boxes
    Corner,
    cornerOf,
    pitched,
    copyBox,
    copyBoxAsync,
    fillBox,
    fillBoxAsync,

    -- ** Kinds of memory
    Memory,
    Writable,
    HostMemory,
    DeviceMemory,
    Lent (..),

    -- * Errors
    ClpoolException,
    errorKind,
    errorMessage,
    errorOpenCLCode,
    errorArgument,
    errorBuildLog,
    errorCallStack,
    ErrorKind (..),

    -- * Finding leaks
    withLeakCheck,
    leakReport,
    Checkpoint,
    leakCheckpoint,
    processStart,

    -- * Statistics
    poolStats,
    Stats,
    statsWorkers,
    statsBudget,
    statsReservedBytes,
    statsLiveBytes,
    statsCachedBytes,
    statsRetiringBytes,
    statsRequestedBytes,
    statsPeakReservedBytes,
    statsPeakRequestedBytes,
    statsHits,
    statsBusyHits,
    statsMisses,
    statsEvictions,
    statsStagingLiveBytes,
    statsStagingReservedBytes,
    statsRingBytes,
    statsMemoryObjectsCreated,
    statsOperations,
    statsOperationsInFlight,
    statsUploadedBytes,
    statsDownloadedBytes,
    statsStalls,
    statsProgramsCompiled,
    statsProgramsLoaded,
    statsStreams,
    statsDeviceAllocations,
    statsMovedBytes,
    statsSpillBudget,
    statsSpilledBytes,
    statsSpillReservedBytes,
    statsWrittenBackBytes,
    statsFetchedBytes,
    statsBounceBytes,
    statsHostBytes,
    statsRegisteredBudget,
    statsRegisteredBytes,
    statsStagedBytes,
    statsPinnedBytes,
    statsWrappedBytes,
    statsMergedLaunches,
    statsDeviceTimes,
    poolSizeClasses,
    SizeClass,
    classBytes,
    classLiveBlocks,
    classCachedBlocks,
    classWasteBytes,
    classHits,
    classMisses,
    poolStatsJson,
    validatePool,
    libraryVersion,
  )
where

import Clpool.Access
import Clpool.Argument
import Clpool.Box
import Clpool.Buffer
import Clpool.Collector
import Clpool.Config
import Clpool.Device
import Clpool.Element
import Clpool.Error
import Clpool.Handle
import Clpool.Image
import Clpool.Job
import Clpool.Kernel
import Clpool.Launch
import Clpool.Leak
import Clpool.Mapping
import Clpool.Memory
import Clpool.Pool
import Clpool.Range
import Clpool.Staging
import Clpool.Stats
import Clpool.Times
import Clpool.Transfer
