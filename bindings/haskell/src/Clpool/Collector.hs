-- | Telling the garbage collector about memory that it cannot see.
--
-- A pool collects when its live bytes have doubled since the last collection, or have used up half of what was then
-- left of the budget. All pools together spend at most a twentieth of the time on that.
module Clpool.Collector
  ( Collector,
    newCollector,
    collectGarbage,
    collectIfPressed,
    awaitTurn,
    retryAfterCollecting,
  )
where

import qualified Clpool.Raw as C
import Control.Concurrent
import Control.Monad (when, (>=>))
import Data.IORef
import Foreign
import GHC.Clock (getMonotonicTime)
import System.IO.Unsafe (unsafePerformIO)
import System.Mem (performMajorGC, performMinorGC)

data Collector = Collector
  { pool :: Ptr C.Pool,
    -- | The live bytes beyond which a collection is due.
    threshold :: IORef Word64,
    -- | Empty while a thread that ran out of memory makes room, so that others do not take that room first.
    turnstile :: MVar ()
  }

newCollector :: Ptr C.Pool -> IO Collector
newCollector handle = do
  collector <- Collector handle <$> newIORef 0 <*> newMVar ()
  collector <$ resetThreshold collector

-- | Frees every unreachable buffer, image, staging region and so on, now. 'performMajorGC' only finds them: their
-- finalizers run as the next collection starts.
collectGarbage :: IO ()
collectGarbage = performMajorGC >> performMinorGC

-- | The live bytes, staging and spilled ones included, and the rest of the device budget. Both are 0 once the pool
-- is gone.
usage :: Collector -> IO (Word64, Word64)
usage collector = C.withStruct [] $ \stats -> do
  _ <- C.clpool_pool_stats (pool collector) stats nullPtr
  device <- C.peekField stats C.stats_live_bytes
  staging <- C.peekField stats C.stats_staging_live_bytes
  spilled <- C.peekField stats C.stats_spilled_bytes
  budget <- C.peekField stats C.stats_budget
  pure (device + staging + spilled, budget - min budget device)

resetThreshold :: Collector -> IO ()
resetThreshold collector = do
  (live, left) <- usage collector
  writeIORef (threshold collector) $! live + min (max leastGrowth live) (left `div` 2)
  where
    leastGrowth = 64 * 1024 * 1024

-- | The time before which pressure causes no collection. It is empty during one.
nextCollection :: MVar Double
nextCollection = unsafePerformIO (newMVar 0)
{-# NOINLINE nextCollection #-}

-- | Call it masked, after the pool has handed out memory.
collectIfPressed :: Collector -> IO ()
collectIfPressed collector = do
  (live, _) <- usage collector
  isPressed <- (live >) <$> readIORef (threshold collector)
  when isPressed $ tryTakeMVar nextCollection >>= mapM_ (collectFrom >=> putMVar nextCollection)
  where
    collectFrom earliest = do
      start <- getMonotonicTime
      if start < earliest
        then pure earliest
        else do
          collectGarbage
          resetThreshold collector
          end <- getMonotonicTime
          pure $! end + 19 * (end - start)

-- | Waits while another thread is making room.
awaitTurn :: Collector -> IO ()
awaitTurn = readMVar . turnstile

-- | Makes a call that does not wait, and while it is out of memory, collects and repeats it. Calls that other threads
-- had begun may take the room, or hold dead handles a moment longer, so there are a few rounds.
retryAfterCollecting :: Collector -> IO C.Status -> IO C.Status
retryAfterCollecting collector call = do
  awaitTurn collector
  call `ifOutOfMemory` withMVar (turnstile collector) (const (foldl ifOutOfMemory call rounds))
  where
    rounds = [pause >> collectGarbage >> resetThreshold collector >> call | pause <- [pure (), yield, threadDelay 5000]]
    ifOutOfMemory first next = first >>= \status -> if status == C.CLPOOL_ERROR_OUT_OF_MEMORY then next else pure status
