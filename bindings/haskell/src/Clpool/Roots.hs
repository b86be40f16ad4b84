{-# LANGUAGE LambdaCase #-}

-- | Keeping lent host memory alive while the device may use it.
--
-- A token for each operation would wake the drainer as often, and in the threaded runtime each waking takes the
-- capability from the submitting thread: at 1 MiB a batch, that halves a GPU's rate. So all that is lent within a short
-- period shares one token, which returns once the work submitted in that period has retired.
module Clpool.Roots
  ( Roots,
    newRoots,
    LentArray (..),
    Root,
    newRoot,
    attachOperation,
    isDropped,
    hasSucceeded,
    hasRetired,
    hasRetiredWithin,
    briefly,
    withRoot,
  )
where

import Clpool.Drainer
import qualified Clpool.Raw as C
import Control.Concurrent (forkIO, rtsSupportsBoundThreads, threadDelay)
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

-- | Host memory, and its size in bytes.
data LentArray = LentArray !(ForeignPtr ()) !Int

-- | The memory that one operation is lent.
data Root = NothingLent | Root (IORef Hold)

-- | A waiter may see the operation succeed before the token returns, which does not tell its outcome.
data Hold = Submitting [LentArray] | InFlight [LentArray] (ForeignPtr C.Op) | Dropped | Succeeded

newRoot :: [LentArray] -> IO Root
newRoot [] = pure NothingLent
newRoot lent = Root <$> newIORef (Submitting lent)

-- | Lets 'hasRetired' ask after the operation, also once its job has been dropped.
attachOperation :: Root -> ForeignPtr C.Op -> IO ()
attachOperation NothingLent _ = pure ()
attachOperation (Root hold) operation = atomicModifyIORef' hold $ \case
  Submitting lent -> (InFlight lent operation, ())
  other -> (other, ())

-- | These let the memory go, once the operation has retired.
dropRoot, noteSuccess :: Root -> IO ()
dropRoot NothingLent = pure ()
dropRoot root@(Root hold) = hasSucceeded root >>= (`unless` writeIORef hold Dropped)
noteSuccess NothingLent = pure ()
noteSuccess (Root hold) = writeIORef hold Succeeded

-- | Whether the operation is known to have succeeded. That saves asking again, for which the runtime would walk the
-- stack: under a @mapM@ over some hundred jobs, each such call takes microseconds.
hasSucceeded :: Root -> IO Bool
hasSucceeded NothingLent = pure False
hasSucceeded (Root hold) = isSuccess <$> readIORef hold
  where
    isSuccess Succeeded = True
    isSuccess _ = False

operationOf :: Root -> IO (Maybe (ForeignPtr C.Op))
operationOf NothingLent = pure Nothing
operationOf (Root hold) = inFlight <$> readIORef hold
  where
    inFlight (InFlight _ operation) = Just operation
    inFlight _ = Nothing

-- | Whether the memory of an attached operation has been let go.
isDropped :: Root -> IO Bool
isDropped = fmap null . operationOf

-- | As 'hasRetiredWithin', for an attached operation.
hasRetired :: Word64 -> Root -> IO Bool
hasRetired nanoseconds root = operationOf root >>= maybe (pure True) (hasRetiredWithin nanoseconds root)

-- | Waits at most so many nanoseconds for the operation to end, and drops its root if it is complete.
hasRetiredWithin :: Word64 -> Root -> ForeignPtr C.Op -> IO Bool
hasRetiredWithin nanoseconds root operation = hasSucceeded root >>= \isKnown -> if isKnown then pure True else ask
  where
    ask = withForeignPtr operation $ \raw -> do
      status <- C.clpool_op_wait raw nanoseconds nullPtr
      when (status == C.CLPOOL_OK) (noteSuccess root)
      pure (status /= C.CLPOOL_PENDING)

-- | With -threaded a token wakes three OS threads in turn, which takes longer than a short operation.
briefly :: Word64
briefly = if rtsSupportsBoundThreads then 1000000 else 0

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
