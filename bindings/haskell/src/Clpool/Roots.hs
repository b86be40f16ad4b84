-- | Keeping lent host memory alive while the device may use it.
--
-- A token for each operation would wake the drainer as often, and in the threaded runtime each waking takes the
-- capability from the submitting thread: at 1 MiB a batch, that halves a GPU's rate. So all that is lent within a short
-- period shares one token, which returns once the work submitted in that period has retired.
module Clpool.Roots
  ( Roots,
    newRoots,
    Root,
    newRoot,
    dropRoot,
    withRoot,
  )
where

import Clpool.Drainer
import qualified Clpool.Raw as C
import Control.Concurrent (forkIO, threadDelay)
import Control.Exception (mask_)
import Control.Monad
import Data.IORef
import Foreign hiding (void)

data Roots = Roots
  { pool :: Ptr C.Pool,
    drainer :: Drainer,
    -- | Those of the current period, which have no token yet.
    recent :: IORef [StablePtr Root]
  }

newRoots :: Ptr C.Pool -> Drainer -> IO Roots
newRoots handle itsDrainer = Roots handle itsDrainer <$> newIORef []

-- | The memory that one operation is lent.
data Root = NothingLent | Root (IORef [ForeignPtr ()])

newRoot :: [ForeignPtr ()] -> IO Root
newRoot [] = pure NothingLent
newRoot lent = Root <$> newIORef lent

-- | Lets the memory go once the operation has retired, which a waiter may see before the token does.
dropRoot :: Root -> IO ()
dropRoot NothingLent = pure ()
dropRoot (Root lent) = writeIORef lent []

-- | Roots the memory during a submission, and if that is accepted, until it has retired.
withRoot :: Roots -> Root -> IO C.Status -> IO C.Status
withRoot _ NothingLent call = call
withRoot roots root call = mask_ $ do
  anchor <- newStablePtr root
  status <- call
  if status == C.CLPOOL_OK then enrol roots [anchor] else freeStablePtr anchor
  pure status

enrol :: Roots -> [StablePtr Root] -> IO ()
enrol roots anchors = do
  startsPeriod <- atomicModifyIORef' (recent roots) $ \others -> (anchors ++ others, null others)
  when startsPeriod . void . forkIO $ threadDelay 20000 >> endPeriod roots

endPeriod :: Roots -> IO ()
endPeriod roots = do
  anchors <- atomicModifyIORef' (recent roots) ([],)
  let letGo = forM_ anchors $ \anchor -> deRefStablePtr anchor >>= dropRoot >> freeStablePtr anchor
  status <- withToken (drainer roots) letGo $ \token ->
    C.clpool_pool_notify (pool roots) C.CLPOOL_WHEN_FINISHED token nullFunPtr nullPtr
  -- A pool that is closed, or even released, has finished.
  if status `elem` [C.CLPOOL_ERROR_CLOSED, C.CLPOOL_ERROR_HANDLE]
    then letGo
    else unless (status == C.CLPOOL_OK) (enrol roots anchors)
