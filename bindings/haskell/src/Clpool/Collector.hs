-- | Telling the garbage collector about memory that it cannot see.
--
-- A collection is due when a pool's live bytes have doubled since the last. Temporaries die young, so a minor one comes
-- first: its cost does not grow with the heap. A major one is also due once half of what was left of the budget is used
-- up. All pools together spend at most a twentieth of the time on those.
module Clpool.Collector
  ( Collector,
    newCollector,
    collectGarbage,
    noteYoung,
    collectIfPressed,
    collectBeforeSpilling,
    awaitTurn,
    retryAfterCollecting,
  )
where

import Clpool.Liveness
import qualified Clpool.Raw as C
import Clpool.Throttle (dropAllRetired)
import Control.Concurrent
import Control.Exception (mask_)
import Control.Monad (forM_, unless, when, (>=>))
import Data.IORef
import Foreign
import GHC.Clock (getMonotonicTime)
import GHC.IOArray (IOArray, newIOArray, unsafeReadIOArray, unsafeWriteIOArray)
import System.IO.Unsafe (unsafePerformIO)
import System.Mem (performMajorGC, performMinorGC)

data Collector = Collector
  { pool :: Ptr C.Pool,
    spills :: Bool,
    -- | The live bytes beyond which a collection of each kind is due.
    minorThreshold, majorThreshold :: IORef Word64,
    -- | A ring of the latest handles, and its next slot. One that is overwritten waits for its finalizer instead.
    young :: IOArray Int (Maybe WeakHandle),
    nextSlot :: IORef Int,
    -- | Whether the last major collection before a spill could not prevent it.
    isOverfull :: IORef Bool,
    -- | Empty while a thread that ran out of memory makes room, so that others do not take that room first.
    turnstile :: MVar ()
  }

newCollector :: Ptr C.Pool -> IO Collector
newCollector handle = do
  spillBudget <- withStats handle (`C.peekField` C.stats_spill_budget)
  collector <-
    Collector handle (spillBudget > 0)
      <$> newIORef 0
      <*> newIORef 0
      <*> newIOArray (0, youngSlots - 1) Nothing
      <*> newIORef 0
      <*> newIORef False
      <*> newMVar ()
  collector <$ resetThresholds collector

-- | Frees every unreachable buffer, image, staging region and so on, now. 'performMajorGC' only finds them: their
-- finalizers run as the next collection starts.
collectGarbage :: IO ()
collectGarbage = dropAllRetired >> performMajorGC >> performMinorGC >> finalizeGone

-- | All counts are 0 once the pool is gone.
withStats :: Ptr C.Pool -> (Ptr C.Stats -> IO a) -> IO a
withStats handle use = C.withStruct [] $ \stats -> C.clpool_pool_stats handle stats nullPtr >> use stats

data Usage = Usage {onDevice, spilled, inStaging, budget :: !Word64}

usage :: Collector -> IO Usage
usage collector = withStats (pool collector) $ \stats ->
  Usage
    <$> C.peekField stats C.stats_live_bytes
    <*> C.peekField stats C.stats_spilled_bytes
    <*> C.peekField stats C.stats_staging_live_bytes
    <*> C.peekField stats C.stats_budget

liveBytes :: Usage -> Word64
liveBytes now = onDevice now + spilled now + inStaging now

resetMinorThreshold, resetThresholds :: Collector -> IO ()
resetMinorThreshold collector = do
  live <- liveBytes <$> usage collector
  writeIORef (minorThreshold collector) $! live + max (32 * bit 20) live
resetThresholds collector = do
  resetMinorThreshold collector
  now <- usage collector
  let left = budget now - min (budget now) (onDevice now)
  writeIORef (majorThreshold collector) $! liveBytes now + min (max (64 * bit 20) (liveBytes now)) (left `div` 2)

-- | The times before which 'withinShare' allows no collection of each kind. Each is empty during one.
nextMinor, nextMajor :: MVar Double
nextMinor = unsafePerformIO (newMVar 0)
{-# NOINLINE nextMinor #-}
nextMajor = unsafePerformIO (newMVar 0)
{-# NOINLINE nextMajor #-}

-- | Runs a collection, unless that would spend more than one part in so many of the time.
withinShare :: Double -> MVar Double -> IO () -> IO ()
withinShare parts next collect = mask_ $ tryTakeMVar next >>= mapM_ (collectFrom >=> putMVar next)
  where
    collectFrom earliest = do
      start <- getMonotonicTime
      if start < earliest
        then pure earliest
        else do
          collect
          end <- getMonotonicTime
          pure $! start + parts * (end - start)

youngSlots :: Int
youngSlots = 256

noteYoung :: Collector -> WeakHandle -> IO ()
noteYoung collector handle = do
  slot <- readIORef (nextSlot collector)
  writeIORef (nextSlot collector) $! (slot + 1) `mod` youngSlots
  unsafeWriteIOArray (young collector) slot (Just handle)

-- | Releases the dead handles itself. A second collection, to run their finalizers, would promote the living, and
-- only a major one could free those afterwards.
collectMinor :: Collector -> IO ()
collectMinor collector = do
  performMinorGC
  forM_ [0 .. youngSlots - 1] $ \slot -> unsafeReadIOArray (young collector) slot >>= mapM_ (releaseIfDead slot)
  resetMinorThreshold collector
  where
    releaseIfDead slot handle = do
      held <- isHeld handle
      unless held $ releaseWeak handle >> unsafeWriteIOArray (young collector) slot Nothing

collectMajor :: Collector -> IO ()
collectMajor collector = collectGarbage >> resetThresholds collector

-- | Call it after the pool has handed out memory. Only what a minor collection has left can call for a major one.
collectIfPressed :: Collector -> IO ()
collectIfPressed collector = do
  live <- liveBytes <$> usage collector
  isMinorDue <- (live >) <$> readIORef (minorThreshold collector)
  isMajorDue <- callsForMajor live
  when (isMinorDue || isMajorDue) $ do
    collectMinor collector
    isStillDue <- usage collector >>= callsForMajor . liveBytes
    when isStillDue $ withinShare 20 nextMajor (collectMajor collector)
  where
    callsForMajor live = do
      most <- readIORef (majorThreshold collector)
      if live > most then (\now -> any (<= now)) <$> getMonotonicTime <*> tryReadMVar nextMajor else pure False

-- | Call it before a call that takes so many bytes of the device. A pool that spills does not refuse, and would write
-- dead buffers back. Once the living are known not to fit, collections keep to their shares of the time.
collectBeforeSpilling :: Collector -> Int -> IO ()
collectBeforeSpilling collector bytes = when (spills collector) . whenFull $ do
  wasOverfull <- readIORef (isOverfull collector)
  let run parts next collect = if wasOverfull then withinShare parts next collect else collect
  when (bytes > 0) $ run 4 nextMinor (collectMinor collector)
  whenFull . run 20 nextMajor $ collectMajor collector >> isFull >>= writeIORef (isOverfull collector)
  where
    whenFull action = isFull >>= (`when` action)
    isFull = wouldSpill <$> usage collector
    -- A size class adds up to a sixteenth.
    wouldSpill now = onDevice now + spilled now + fromIntegral bytes + fromIntegral bytes `div` 16 > budget now

-- | Waits while another thread is making room.
awaitTurn :: Collector -> IO ()
awaitTurn = readMVar . turnstile

-- | Makes a call that does not wait, and while it is out of memory, collects and repeats it. Calls that other threads
-- had begun may take the room, or hold dead handles a moment longer, so there are a few rounds.
retryAfterCollecting :: Collector -> IO C.Status -> IO C.Status
retryAfterCollecting collector call = do
  awaitTurn collector
  call `ifOutOfMemory` withMVar (turnstile collector) (const (foldl ifOutOfMemory call (map (>> call) rounds)))
  where
    rounds = collectMinor collector : [pause >> collectMajor collector | pause <- [pure (), yield, threadDelay 5000]]
    ifOutOfMemory first next = first >>= \status -> if status == C.CLPOOL_ERROR_OUT_OF_MEMORY then next else pure status
