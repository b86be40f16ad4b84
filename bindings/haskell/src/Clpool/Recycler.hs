{-# LANGUAGE BangPatterns #-}

-- | The memory of the vectors that launches and downloads give.
--
-- Fresh memory costs a page fault for each page, and on a discrete GPU a copy from a pinned ring. So a pool watches its
-- large vectors, takes back the blocks of those that have died, and registers a block when it is used a second time.
-- Blocks are ordinary pinned arrays of the Haskell heap. The pool may therefore forget one at any moment, and a vector
-- outlives its pool at no cost.
module Clpool.Recycler
  ( Recycler,
    newRecycler,
    newVector,
    forgetBlocks,
    recyclerLabel,
  )
where

import Clpool.Drainer
import Clpool.Liveness
import Clpool.Pin
import qualified Clpool.Raw as C
import Clpool.Text (withUtf8)
import Control.Concurrent
import Control.Monad
import Data.IntMap.Strict (IntMap)
import qualified Data.IntMap.Strict as IntMap
import Data.List (partition)
import Data.Vector.Storable.Mutable (IOVector)
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (void)
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)
import GHC.Clock (getMonotonicTime)
import GHC.ForeignPtr (mallocPlainForeignPtrAlignedBytes)
import System.Mem (performMajorGC, performMinorGC)

-- | The pool is 'Nothing' where registering gains nothing.
data Recycler = Recycler (Maybe (Ptr C.Pool, Drainer)) (MVar Blocks)

data Block = Block
  { memory :: !(ForeignPtr ()),
    size :: !Int,
    registration :: !(Maybe (Ptr C.Registration)),
    lastTaken :: !Double
  }

-- | A block, and the watch on its vector.
data Taken = Taken {-# UNPACK #-} !Watch !Block

takenBlock :: Taken -> Block
takenBlock (Taken _ block) = block

data Blocks = Blocks
  { -- | By size, with no empty list.
    idle :: !(IntMap [Block]),
    -- | Newest first.
    taken :: ![Taken],
    -- | A collection is due once this many bytes have been taken since the last, and no idle block fits. That is more
    -- than was alive then, so that a vector of a stream lives through one collection at most, and stays young.
    period :: !Int,
    takenBytes :: !Int,
    -- | What the last two major collections took. The lesser counts, since one may have had much memory to give back.
    majorSeconds :: ![Double],
    -- | The bytes that survived the last of them, and the bytes of new blocks since.
    provenBytes :: !Int,
    freshBytes :: !Int,
    isTimerRunning :: !Bool
  }

leastBlock, leastPeriod, mostUnproven :: Int
leastBlock = 256 * 1024 -- Smaller launches gain more by sharing their transfers, which registered arrays do not.
leastPeriod = 8 * 1024 * 1024
mostUnproven = 128 * 1024 * 1024

-- | What fresh memory costs for each byte, and how long an unused block is kept.
faultSeconds, idleSeconds :: Double
faultSeconds = 0.25e-9
idleSeconds = 2

-- | Marks the recycler's registrations and tokens in the library's leak reports.
recyclerLabel :: String
recyclerLabel = "(kept for output vectors)"

newRecycler :: Maybe (Ptr C.Pool, Drainer) -> IO Recycler
newRecycler pool = Recycler pool <$> newMVar (Blocks IntMap.empty [] leastPeriod 0 [] 0 0 False)

-- | A vector with undefined contents.
newVector :: forall a. Storable a => Recycler -> Int -> IO (IOVector a)
newVector recycler count
  | bytes < leastBlock || alignment (undefined :: a) > mostAlignment = MV.unsafeNew count
  | otherwise = (`MV.unsafeFromForeignPtr0` count) . castForeignPtr <$> takeBlock recycler bytes
  where
    bytes = count * sizeOf (undefined :: a)

-- | That of a block of GHC's heap, which is a page on most systems. The collector loses arrays with a larger one.
mostAlignment :: Int
mostAlignment = 4096

takeBlock :: Recycler -> Int -> IO (ForeignPtr ())
takeBlock recycler@(Recycler _ state) bytes = modifyMVarMasked state $ \before -> do
  let takeOr onMiss blocks = case takeIdle bytes blocks of
        Just (block, others) -> (,others) <$!> registered recycler block
        Nothing -> onMiss blocks
      collectIfDue blocks = if takenBytes blocks >= period blocks then collect blocks else pure blocks
  (block, blocks) <- takeOr (collectIfDue >=> takeOr (newBlock bytes)) before
  (pointer, watch) <- watchedPointerWith (touchForeignPtr (memory block)) (unsafeForeignPtrToPtr (memory block))
  now <- getMonotonicTime
  unless (isTimerRunning blocks) . void $ forkIOWithUnmask (\unmask -> unmask (runTimer state))
  let !entry = Taken watch block {lastTaken = now}
      !after = blocks {taken = entry : taken blocks, takenBytes = takenBytes blocks + size block, isTimerRunning = True}
  pure (after, pointer)

-- | The best fit, if it wastes at most a quarter.
takeIdle :: Int -> Blocks -> Maybe (Block, Blocks)
takeIdle bytes blocks = do
  (found, block : others) <- IntMap.lookupGE bytes (idle blocks)
  guard (found - bytes <= bytes `div` 4)
  pure (block, blocks {idle = IntMap.update (const (others <$ guard (not (null others)))) found (idle blocks)})

-- | There are eight sizes for each doubling. Idle blocks of other sizes make way, if there are more than a period's.
newBlock :: Int -> Blocks -> IO (Block, Blocks)
newBlock bytes blocks = do
  let step = bit (finiteBitSize bytes - countLeadingZeros bytes - 4)
      rounded = (bytes + step - 1) `div` step * step
      spare = concat (idle blocks)
      (kept, evicted) = splitAtBytes id (max (period blocks) (sum (map size spare) - rounded)) spare
  mapM_ forget evicted
  array <- mallocPlainForeignPtrAlignedBytes rounded mostAlignment
  pure (Block array rounded Nothing 0, blocks {idle = bySize kept, freshBytes = freshBytes blocks + rounded})

-- | A block that cannot be registered, as beyond the budget for that, takes the usual routes.
registered :: Recycler -> Block -> IO Block
registered (Recycler (Just (pool, drainer)) _) block@Block {registration = Nothing} =
  withUtf8 recyclerLabel $ \label -> alloca $ \result -> do
    _ <- pin pool drainer label (memory block) (size block) result nullPtr nullPtr
    (\handle -> block {registration = Just handle}) <$> peek result
registered _ block = pure block

-- | Leaves the block to the garbage collector, once it is unpinned.
forget :: Block -> IO ()
forget = mapM_ (C.clpool_release . castPtr) . registration

-- | If many survive a minor collection, they may be dead but old. A major one follows if it costs less than the page
-- faults that it may save. Otherwise only the newest stay watched.
collect :: Blocks -> IO Blocks
collect before = do
  after <- performMinorGC >> reclaim before
  let survivors = bytesTaken after
      areMany = survivors >= min (provenBytes after + leastPeriod) (bytesTaken before - takenBytes before `div` 2)
      saving = faultSeconds * fromIntegral (survivors + freshBytes after `div` 8)
      isWorthIt = null (majorSeconds after) || any (<= saving) (majorSeconds after)
  blocks <- if not areMany then pure after else if isWorthIt then major after else limit after
  pure blocks {period = leastPeriod + bytesTaken blocks, takenBytes = 0}
  where
    bytesTaken = sum . map (size . takenBlock) . taken
    major blocks = do
      start <- getMonotonicTime
      end <- performMajorGC >> getMonotonicTime
      proven <- reclaim blocks
      let seconds = take 2 (end - start : majorSeconds blocks)
      pure $! length seconds `seq` proven {majorSeconds = seconds, provenBytes = bytesTaken proven, freshBytes = 0}
    limit blocks = case splitAtBytes takenBlock mostUnproven (taken blocks) of
      (newest, others) -> blocks {taken = newest} <$ mapM_ (forget . takenBlock) others

reclaim :: Blocks -> IO Blocks
reclaim blocks = foldM sort blocks {taken = []} (reverse (taken blocks))
  where
    sort sorted entry@(Taken watch block) = do
      gone <- isGone watch
      pure $! if gone then sorted {idle = addIdle block (idle sorted)} else sorted {taken = entry : taken sorted}

addIdle :: Block -> IntMap [Block] -> IntMap [Block]
addIdle block = IntMap.insertWith (const (block :)) (size block) [block]

bySize :: [Block] -> IntMap [Block]
bySize = foldr addIdle IntMap.empty

-- | The longest start of the list that has at most so many bytes, and the rest.
splitAtBytes :: (a -> Block) -> Int -> [a] -> ([a], [a])
splitAtBytes blockOf most items = splitAt (length (takeWhile (<= most) (scanl1 (+) (map (size . blockOf) items)))) items

-- | Forgets the blocks that are no longer taken again and again, and ends with the last.
runTimer :: MVar Blocks -> IO ()
runTimer state = do
  threadDelay (round (idleSeconds * 1e6))
  now <- getMonotonicTime
  goesOn <- modifyMVarMasked state $ \before -> do
    blocks <- keepOnly ((> now - idleSeconds) . lastTaken) before
    let anyLeft = not (null (idle blocks) && null (taken blocks))
    pure (blocks {isTimerRunning = anyLeft}, anyLeft)
  when goesOn (runTimer state)

-- | Forgets all blocks. Their vectors stay valid.
forgetBlocks :: Recycler -> IO ()
forgetBlocks (Recycler _ state) = modifyMVarMasked_ state (keepOnly (const False))

keepOnly :: (Block -> Bool) -> Blocks -> IO Blocks
keepOnly isKept blocks = do
  let (spare, spareGone) = partition isKept (concat (idle blocks))
      (held, heldGone) = partition (isKept . takenBlock) (taken blocks)
  mapM_ forget (spareGone ++ map takenBlock heldGone)
  pure $! blocks {idle = bySize spare, taken = held}
