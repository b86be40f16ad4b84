{-# LANGUAGE MagicHash #-}
{-# LANGUAGE UnliftedFFITypes #-}

-- | Which handles each thread's innermost scope has made. They are held weakly, so that the garbage collector still
-- frees what dies during a long scope.
module Clpool.Ownership (noteMade, releasingAllBut) where

import Clpool.Liveness
import Control.Exception (mask, onException)
import Control.Monad (filterM, forM_, (>=>))
import Data.IORef
import Data.IntMap.Strict (IntMap)
import qualified Data.IntMap.Strict as IntMap
import Data.Set (Set)
import qualified Data.Set as Set
import Foreign (Ptr)
import Foreign.C (CInt (..))
import GHC.Conc (ThreadId (..), myThreadId)
import GHC.Exts (ThreadId#)
import System.IO.Unsafe (unsafePerformIO)

-- | The handles, and how many more may come before the released ones are weeded out.
data Made = Made ![WeakHandle] !Int

-- | By the thread's number. To hold its 'ThreadId' would keep the runtime from detecting its deadlock.
scopes :: IORef (IntMap (IORef Made))
scopes = unsafePerformIO (newIORef IntMap.empty)
{-# NOINLINE scopes #-}

foreign import ccall unsafe "rts_getThreadId" numberOfThread :: ThreadId# -> CInt

threadNumber :: IO Int
threadNumber = (\(ThreadId thread) -> fromIntegral (numberOfThread thread)) <$> myThreadId

leastRoom :: Int
leastRoom = 1024

-- | Gives the handle to the calling thread's scope, if it has one.
noteMade :: WeakHandle -> IO ()
noteMade handle = do
  scope <- IntMap.lookup <$> threadNumber <*> readIORef scopes
  forM_ scope $ \made -> readIORef made >>= (add >=> writeIORef made)
  where
    add (Made others 0) = filterM isHeld others >>= \held -> pure $! Made (handle : held) (leastRoom + length held)
    add (Made others room) = pure $! Made (handle : others) (room - 1)

-- | Runs the action as a scope. The handles that it names pass to the enclosing scope, and the rest are released.
releasingAllBut :: IO (Set (Ptr ()), a) -> IO a
releasingAllBut action = mask $ \restore -> do
  thread <- threadNumber
  made <- newIORef (Made [] leastRoom)
  outer <- IntMap.lookup thread <$> readIORef scopes
  let enter scope = atomicModifyIORef' scopes $ \others -> (IntMap.alter (const scope) thread others, ())
      leave kept = do
        enter outer
        Made handles _ <- readIORef made
        forM_ (reverse handles) $ \handle ->
          if rawHandle handle `Set.member` kept then noteMade handle else releaseWeak handle
  enter (Just made)
  (kept, result) <- restore action `onException` leave Set.empty
  result <$ leave kept
