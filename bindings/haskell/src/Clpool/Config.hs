-- | A pool's settings.
module Clpool.Config
  ( Config (..),
    DeviceChoice (..),
    TransferPath (..),
    ForcedRoute (..),
    DebugCheck (..),
    ProgramCache (..),
    TrimDelay (..),
    defaultConfig,
    debugFlag,
    readTransfer,
    withConfig,
  )
where

import Clpool.Device
import Clpool.Error
import Clpool.Label (withLabel)
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Control.Monad.Trans.Class (lift)
import Control.Monad.Trans.Cont (ContT (..))
import Data.Foldable (toList)
import Data.Maybe (fromMaybe)
import Foreign
import GHC.Stack (HasCallStack)

-- | Which device a pool uses.
data DeviceChoice
  = -- | The best of a kind.
    DeviceOfKind DeviceKind
  | -- | As @CLPOOL_DEVICE@: part of a device's or a platform's name, a kind, or an index into 'listDevices'.
    DeviceMatching String
  | -- | Exactly this one: a 'deviceId', or a @cl_device_id@ from other OpenCL code.
    DeviceWithId (Ptr C.ClDeviceId)
  deriving (Eq, Show)

-- | How ordinary host memory travels.
data TransferPath
  = -- | Through pinned chunks, which is faster on a discrete GPU.
    Staged
  | -- | Straight to the driver.
    Direct
  deriving (Eq, Show)

-- | A route that the pool takes wherever it is possible at all, for tests and measurements. Every route gives the
-- same results. These are not cases of 'TransferPath', so that a match on that type stays exhaustive.
data ForcedRoute
  = -- | Host memory is pinned in place for the operation; else 'Staged'.
    ForcePinned
  | -- | Launches on small host arrays share their transfers; else 'Staged'.
    ForceMerged
  | -- | Kernels use lent host arrays where they lie; else 'Direct'.
    ForceWrapped
  deriving (Eq, Show)

-- | Checks that cost time.
data DebugCheck
  = -- | Print what is still reachable to stderr as the pool closes.
    ReportLeaks
  | -- | Catch a kernel that writes just past a buffer's end.
    GuardBuffers
  | -- | Fill new memory with the byte 0xDB.
    PoisonMemory
  | -- | Catch a lent or staging source that changes before it has been uploaded.
    WatchLentMemory
  deriving (Eq, Show, Enum, Bounded)

-- | Where compiled programs are kept between runs.
data ProgramCache = NoCache | CacheIn FilePath
  deriving (Eq, Show)

-- | When memory that is not needed goes back to the driver by itself.
data TrimDelay = NeverTrim | TrimAfterMilliseconds Int
  deriving (Eq, Show)

-- | Change fields of 'defaultConfig'. Each that is 'Nothing' takes the environment variable named beside it, and
-- failing that the default.
data Config = Config
  { -- | @CLPOOL_DEVICE@; by default a GPU before a CPU.
    configDevice :: Maybe DeviceChoice,
    -- | A @cl_context@ of your own, which the pool retains.
    configContext :: Maybe (Ptr C.ClContext),
    -- | @CLPOOL_BUDGET@: bytes of device memory; 90% of the device's.
    configBudget :: Maybe Int,
    -- | @CLPOOL_STAGING_BUDGET@: bytes of staging regions; a quarter of host memory.
    configStagingBudget :: Maybe Int,
    -- | @CLPOOL_SPILL_BUDGET@: bytes of host memory to which live buffers move while the device is full; none.
    configSpillBudget :: Maybe Int,
    -- | @CLPOOL_REGISTERED_BUDGET@: bytes for "Clpool.Register" and for output vectors; half of host memory.
    configRegisteredBudget :: Maybe Int,
    -- | @CLPOOL_TRIM_DELAY@; 4000 milliseconds.
    configTrimDelay :: Maybe TrimDelay,
    -- | @CLPOOL_RING@: the largest size of each of the three pinned rings; 64 MiB.
    configRingBytes :: Maybe Int,
    -- | Operations in flight before a submission waits; 4096.
    configMaxOperations :: Maybe Int,
    -- | Bytes of copied sources in flight before a submission waits; 256 MiB.
    configMaxCopiedBytes :: Maybe Int,
    -- | Bytes of vectors that are read or written in place by work in flight, before a submission waits. One operation
    -- alone may have more. By default a submission waits while six or more operations keep 64 MiB or more alive. In a
    -- program that uses "Clpool.Interop", where work may be held up by an event that the program has yet to complete,
    -- that default doubles whenever a submission has waited for half a second.
    configMaxLentBytes :: Maybe Int,
    -- | @CLPOOL_WORKERS@: the most copy threads; fitted to the cores.
    configWorkers :: Maybe Int,
    -- | @CLPOOL_STREAMS@: the most unrelated kernels that run at once, up to 64; 8. With 1, kernels run in the
    -- order in which they were submitted.
    configComputeStreams :: Maybe Int,
    -- | @CLPOOL_TRANSFER@; chosen by size, device, cores and what the pool has moved so far.
    configTransfer :: Maybe TransferPath,
    -- | The other values of @CLPOOL_TRANSFER@. Set at most one of this and 'configTransfer'.
    configForcedRoute :: Maybe ForcedRoute,
    -- | Added to those in @CLPOOL_DEBUG@.
    configDebug :: [DebugCheck],
    -- | Has the device time each operation, for 'Clpool.jobTimes'. 'False' leaves it to @CLPOOL_TIMING@.
    configTiming :: Bool,
    -- | @CLPOOL_CACHE@; @~\/.cache\/clpool@.
    configCache :: Maybe ProgramCache,
    -- | @CLPOOL_TRACE@: a file for a Perfetto timeline, complete at close.
    configTrace :: Maybe FilePath,
    -- | @CLPOOL_TRACE_ALLOCATIONS@: a file that lists each buffer's size and end, complete at close.
    configAllocationTrace :: Maybe FilePath,
    -- | The pool's name in reports; by default the call site.
    configLabel :: Maybe String
  }
  deriving (Eq, Show)

-- | Leaves every setting to the environment.
defaultConfig :: Config
defaultConfig =
  Config
    { configDevice = Nothing,
      configContext = Nothing,
      configBudget = Nothing,
      configStagingBudget = Nothing,
      configSpillBudget = Nothing,
      configRegisteredBudget = Nothing,
      configTrimDelay = Nothing,
      configRingBytes = Nothing,
      configMaxOperations = Nothing,
      configMaxCopiedBytes = Nothing,
      configMaxLentBytes = Nothing,
      configWorkers = Nothing,
      configComputeStreams = Nothing,
      configTransfer = Nothing,
      configForcedRoute = Nothing,
      configDebug = [],
      configTiming = False,
      configCache = Nothing,
      configTrace = Nothing,
      configAllocationTrace = Nothing,
      configLabel = Nothing
    }

debugFlag :: DebugCheck -> Word32
debugFlag ReportLeaks = C.CLPOOL_DEBUG_LEAKS
debugFlag GuardBuffers = C.CLPOOL_DEBUG_GUARD
debugFlag PoisonMemory = C.CLPOOL_DEBUG_POISON
debugFlag WatchLentMemory = C.CLPOOL_DEBUG_LENT

withConfig :: HasCallStack => Config -> (Ptr C.Config -> IO a) -> IO a
withConfig config = runContT $ do
  device <- traverse chooseDevice (configDevice config)
  cache <- ContT $ maybeWith (withPath "cache folder" . cacheSetting) (configCache config)
  trace <- ContT $ maybeWith (withPath "trace file") (configTrace config)
  allocationTrace <- ContT $ maybeWith (withPath "allocation trace file") (configAllocationTrace config)
  label <- ContT $ maybe withLabel (withText "label") (configLabel config)
  transfer <- lift (transferCode (configTransfer config) (configForcedRoute config))
  limits <-
    lift . sequence $
      [ positive "configBudget" C.config_budget (configBudget config),
        positive "configStagingBudget" C.config_staging_budget (configStagingBudget config),
        positive "configSpillBudget" C.config_spill_budget (configSpillBudget config),
        positive "configRegisteredBudget" C.config_registered_budget (configRegisteredBudget config),
        trimDelay (configTrimDelay config),
        positive "configRingBytes" C.config_ring_bytes (configRingBytes config),
        positive "configMaxOperations" C.config_max_operations (configMaxOperations config),
        positive "configMaxCopiedBytes" C.config_max_copied_bytes (configMaxCopiedBytes config),
        positive "configMaxLentBytes" C.config_max_lent_bytes (configMaxLentBytes config),
        positive "configWorkers" C.config_workers (configWorkers config),
        positive "configComputeStreams" C.config_compute_streams (configComputeStreams config)
      ]
  ContT . C.withStruct $
    toList device
      ++ limits
      ++ [ C.config_context := fromMaybe nullPtr (configContext config),
           C.config_transfer := transfer,
           C.config_debug := foldr ((.|.) . debugFlag) 0 (configDebug config),
           C.config_timing := fromBool (configTiming config),
           C.config_cache := cache,
           C.config_trace := trace,
           C.config_allocation_trace := allocationTrace,
           C.config_label := label
         ]
  where
    cacheSetting NoCache = "off"
    cacheSetting (CacheIn "off") = "./off"
    cacheSetting (CacheIn folder) = folder

transferCode :: HasCallStack => Maybe TransferPath -> Maybe ForcedRoute -> IO Word32
transferCode Nothing Nothing = pure C.CLPOOL_TRANSFER_AUTO
transferCode (Just Staged) Nothing = pure C.CLPOOL_TRANSFER_STAGED
transferCode (Just Direct) Nothing = pure C.CLPOOL_TRANSFER_DIRECT
transferCode Nothing (Just ForcePinned) = pure C.CLPOOL_TRANSFER_PINNED
transferCode Nothing (Just ForceMerged) = pure C.CLPOOL_TRANSFER_MERGED
transferCode Nothing (Just ForceWrapped) = pure C.CLPOOL_TRANSFER_WRAPPED
transferCode (Just _) (Just _) = refuse InvalidArgument "configTransfer and configForcedRoute cannot both be set"

-- | A forced route comes with the path that it falls back on.
readTransfer :: Word32 -> (TransferPath, Maybe ForcedRoute)
readTransfer C.CLPOOL_TRANSFER_STAGED = (Staged, Nothing)
readTransfer C.CLPOOL_TRANSFER_PINNED = (Staged, Just ForcePinned)
readTransfer C.CLPOOL_TRANSFER_MERGED = (Staged, Just ForceMerged)
readTransfer C.CLPOOL_TRANSFER_WRAPPED = (Direct, Just ForceWrapped)
readTransfer _ = (Direct, Nothing)

chooseDevice :: HasCallStack => DeviceChoice -> ContT r IO (Setting C.Config)
chooseDevice choice = case choice of
  DeviceWithId device -> pure (C.config_device_id := device)
  DeviceMatching text -> matching text
  DeviceOfKind CPU -> matching "cpu"
  DeviceOfKind GPU -> matching "gpu"
  DeviceOfKind Accelerator -> matching "accelerator"
  DeviceOfKind OtherDevice -> lift (refuse InvalidArgument "a device of another kind must be chosen by name or id")
  where
    matching text = (C.config_device :=) <$> ContT (withText "device" text)

trimDelay :: HasCallStack => Maybe TrimDelay -> IO (Setting C.Config)
trimDelay Nothing = pure (C.config_trim_delay_ms := 0)
trimDelay (Just NeverTrim) = pure (C.config_trim_delay_ms := C.CLPOOL_FOREVER)
trimDelay (Just (TrimAfterMilliseconds delay)) = positive "configTrimDelay" C.config_trim_delay_ms (Just delay)

-- | Zero would silently mean the default.
positive :: (HasCallStack, Storable a, Integral a, Bits a) => String -> C.Field s a -> Maybe Int -> IO (Setting s)
positive _ field Nothing = pure (field := 0)
positive name field (Just number) = case toIntegralSized number of
  Just value | number > 0 -> pure (field := value)
  _ -> refuse InvalidArgument (name ++ " cannot be " ++ show number)
