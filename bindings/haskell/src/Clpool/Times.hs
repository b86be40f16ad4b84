-- | How long the device took over a job.
module Clpool.Times (DeviceTimes (..), jobTimes) where

import Clpool.Error
import Clpool.Handle
import Clpool.Job
import Clpool.Query (peekInt)
import qualified Clpool.Raw as C
import Control.Monad (forM)
import GHC.Stack (HasCallStack)

-- | The time that the device spent on each kind of command, without their waits and the host's copies.
data DeviceTimes = DeviceTimes
  { -- | On uploads.
    timesUploadNanoseconds :: Int,
    -- | On kernels.
    timesKernelNanoseconds :: Int,
    -- | On downloads.
    timesDownloadNanoseconds :: Int,
    -- | On copies and fills within the device.
    timesCopyNanoseconds :: Int,
    -- | The start of the first command and the end of the last, on the device's clock; 'Nothing' if there was none.
    timesSpanNanoseconds :: Maybe (Int, Int)
  }
  deriving (Eq, Show)

-- | Adds the times, and spans both.
instance Semigroup DeviceTimes where
  DeviceTimes up kernel down within one <> DeviceTimes up' kernel' down' within' other =
    DeviceTimes (up + up') (kernel + kernel') (down + down') (within + within') $ case (one, other) of
      (Just (start, end), Just (start', end')) -> Just (min start start', max end end')
      (Nothing, _) -> other
      (_, Nothing) -> one

instance Monoid DeviceTimes where
  mempty = DeviceTimes 0 0 0 0 Nothing

-- | Waits for the job, and adds up the times of its operations. Without 'Clpool.configTiming' it throws 'Unsupported'
-- at once.
jobTimes :: HasCallStack => Job a -> IO DeviceTimes
jobTimes job = fmap mconcat . forM (jobOperations job) $ \operation -> withHandle operation $ \raw ->
  C.withStruct [] $ \times -> do
    checked $ \record -> do
      status <- C.clpool_op_times raw 0 times record
      if status == C.CLPOOL_PENDING then awaitOperations job >> C.clpool_op_times raw 0 times record else pure status
    started <- peekInt times C.times_started_ns
    ended <- peekInt times C.times_ended_ns
    DeviceTimes
      <$> peekInt times C.times_upload_ns
      <*> peekInt times C.times_kernel_ns
      <*> peekInt times C.times_download_ns
      <*> peekInt times C.times_copy_ns
      <*> pure (if ended == 0 then Nothing else Just (started, ended))
