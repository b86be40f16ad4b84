{-# LANGUAGE MagicHash #-}

-- | Making a fast producer wait, so that the vectors that it lends do not pile up.
--
-- The library's own limit is strict, and so serves only where the program has asked for it: a program that submits
-- its work first and completes an outside event afterwards would wait for ever. The default limit gives way to that.
module Clpool.Throttle
  ( Throttle,
    newThrottle,
    closeThrottle,
    dropAllRetired,
    chargeFor,
    awaitRoom,
    noteLent,
    expectOutsideEvents,
  )
where

import Clpool.Config (TransferPath (..))
import Clpool.Roots
import Control.Concurrent.MVar
import Control.Exception (mask_)
import Control.Monad
import Data.Foldable (foldlM)
import Data.IORef
import Data.List (delete)
import Data.Sequence (Seq (..))
import qualified Data.Sequence as Seq
import GHC.Exts (Int (..), Ptr (..), byteArrayContents#, sizeofByteArray#, unsafeCoerce#)
import GHC.ForeignPtr (ForeignPtr (..), ForeignPtrContents (..))
import System.IO.Unsafe (unsafePerformIO)
import System.Timeout (timeout)

data Throttle = Throttle
  { -- | Where the library has a limit of its own, this only lets the memory of retired operations go.
    waits :: Bool,
    ledger :: MVar Ledger,
    -- | The addresses of the last arrays of which slices were lent.
    sliced :: IORef [Ptr ()]
  }

data Ledger = Ledger
  { -- | Operations that are not known to have retired, oldest first, with their charges.
    entries :: !(Seq (Root, Int)),
    total :: !Int,
    -- | The limit is the usual one, unless that has given way to an outside event.
    limit, usualLimit :: !Int
  }

-- | However large the operations, so many may be in flight, or their transfers and kernels could not overlap.
leastOperations, patienceMicroseconds :: Int
leastOperations = 6
patienceMicroseconds = 500000

-- | What is in flight should last through a major collection, and a discrete GPU's link moves 64 MiB sooner.
limitFor :: TransferPath -> Int
limitFor path = (if path == Staged then 128 else 64) * 1024 * 1024

newThrottle :: TransferPath -> Bool -> IO Throttle
newThrottle path isLimiting = do
  empty <- newMVar (Ledger Seq.empty 0 (limitFor path) (limitFor path))
  atomicModifyIORef' ledgers $ \others -> (empty : others, ())
  Throttle isLimiting empty <$> newIORef []

closeThrottle :: Throttle -> IO ()
closeThrottle throttle = atomicModifyIORef' ledgers $ \open -> (delete (ledger throttle) open, ())

-- | Those of the open pools.
ledgers :: IORef [MVar Ledger]
ledgers = unsafePerformIO (newIORef [])
{-# NOINLINE ledgers #-}

-- | Lets go of the memory and the handles of all operations that have retired, so that a collection frees them. It
-- passes over a ledger that is in use, since a wait would let an exception into a masked caller.
dropAllRetired :: IO ()
dropAllRetired = readIORef ledgers >>= mapM_ sweep
  where
    sweep open = mask_ $ tryTakeMVar open >>= mapM_ (dropRetired >=> putMVar open)

-- | It is one for the process, since a copy makes one pool wait for another's events.
mayHaveOutsideEvents :: IORef Bool
mayHaveOutsideEvents = unsafePerformIO (newIORef False)
{-# NOINLINE mayHaveOutsideEvents #-}

-- | Call it before anything through which work can come to wait for an outside event.
expectOutsideEvents :: IO ()
expectOutsideEvents = atomicWriteIORef mayHaveOutsideEvents True

-- | The bytes that lending these arrays adds to what is kept alive. A slice keeps its whole array, and the slices that
-- follow it keep no more. Of memory outside the heap, only the part that is lent is known.
chargeFor :: Throttle -> [LentArray] -> IO Int
chargeFor throttle = foldM (\others array -> (others +) <$!> charge array) 0
  where
    -- An empty ByteString's owner is undefined.
    charge (LentArray _ 0) = pure 0
    charge (LentArray (ForeignPtr _ (PlainPtr array)) bytes) = inHeap (unsafeCoerce# array) bytes
    charge (LentArray (ForeignPtr _ (MallocPtr array _)) bytes) = inHeap (unsafeCoerce# array) bytes
    charge (LentArray _ bytes) = pure bytes
    inHeap array bytes
      | 2 * bytes > whole = pure whole
      | otherwise = do
        latest <- readIORef (sliced throttle)
        let remembered = take 16 (address : latest)
        if address `elem` latest
          then pure 0
          else length remembered `seq` whole <$ writeIORef (sliced throttle) remembered
      where
        whole = I# (sizeofByteArray# array)
        address = Ptr (byteArrayContents# array)

-- | Counts an attached operation's charge until it retires.
noteLent :: Throttle -> Root -> Int -> IO ()
noteLent throttle root bytes = modifyMVar_ (ledger throttle) $ \before -> do
  now <- dropOldest isDropped before
  pure $! now {entries = entries now :|> (root, bytes), total = total now + bytes}

-- | Waits until the pool may be lent more. The action asks to hear of the pool's progress, and gives the sleep for it.
awaitRoom :: Throttle -> IO (IO ()) -> IO ()
awaitRoom throttle expectProgress = whenFullAfter (dropOldest (hasRetired 0)) . when (waits throttle) $ do
  oldest <- Seq.lookup 0 . entries <$> readMVar (ledger throttle)
  mapM_ (hasRetired briefly . fst) oldest
  whenFullAfter (dropOldest isDropped) sleepPatiently
  where
    whenFullAfter sweep action = do
      full <- modifyMVar (ledger throttle) $ \before -> do
        after <- if isFull before then sweep before else pure before
        pure (after, isFull after)
      when full action
    sleep = expectProgress >>= \progress -> whenFullAfter dropRetired (progress >> whenFullAfter dropRetired sleep)
    sleepPatiently = do
      mayBeHeldUp <- readIORef mayHaveOutsideEvents
      if mayBeHeldUp then timeout patienceMicroseconds sleep >>= maybe giveWay pure else sleep
    giveWay = modifyMVar_ (ledger throttle) $ \now -> pure $! now {limit = max (limit now) (2 * total now)}

isFull :: Ledger -> Bool
isFull now = total now >= limit now && length (entries now) >= leastOperations

dropOldest :: (Root -> IO Bool) -> Ledger -> IO Ledger
dropOldest hasEnded now = case entries now of
  (root, bytes) :<| others -> do
    ended <- hasEnded root
    if ended then dropOldest hasEnded (less bytes now {entries = others}) else pure now
  Empty -> pure now

-- | Operations retire in any order, and a long one must not hold up the rest.
dropRetired :: Ledger -> IO Ledger
dropRetired before = foldlM keepIfPending before {entries = Seq.empty} (entries before)
  where
    keepIfPending now entry@(root, bytes) = do
      retired <- hasRetired 0 root
      pure $! if retired then less bytes now else now {entries = entries now :|> entry}

less :: Int -> Ledger -> Ledger
less bytes now = now {total = left, limit = if left < usualLimit now then usualLimit now else limit now}
  where
    left = total now - bytes
