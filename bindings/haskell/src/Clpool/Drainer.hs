-- | The green thread that takes a pool's tokens back.
--
-- A token is a stable pointer to an action, so whatever the action mentions stays alive until the library is done
-- with it. Tokens return through a descriptor, never a callback: a foreign thread may not enter the non-threaded
-- runtime.
module Clpool.Drainer
  ( Drainer,
    startDrainer,
    withToken,
    awaitDrainer,
  )
where

import qualified Clpool.Raw as C
import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception (IOException, catch, mask_)
import Control.Monad
import Foreign hiding (void)
import System.Posix.Types (Fd)

data Drainer = Drainer
  { -- | Below zero for a moment if a token returns before it has been counted.
    outstanding :: TVar Int,
    poolIsClosed :: TVar Bool,
    retired :: MVar ()
  }

-- | @clpool_pool_close(pool, error)@, with the pool as the finalizer's environment.
foreign import ccall "&clpool_pool_close"
  closeFinalizer :: FinalizerEnvPtr C.Pool C.Error

-- | Takes over the pool's handle, and releases it after 'awaitDrainer'. Call it masked.
--
-- The thread also closes the pool if the program ends first. The runtime then kills all threads and collects once
-- more, which finalizes what only this thread held. Lent vectors are still rooted then, so the close comes before
-- their finalizers, before the heap is freed, and before the driver's own exit handlers.
startDrainer :: Ptr C.Pool -> Fd -> IO Drainer
startDrainer pool descriptor = do
  drainer <- Drainer <$> newTVarIO 0 <*> newTVarIO False <*> newEmptyMVar
  closeAtExit <- newForeignPtrEnv closeFinalizer pool nullPtr
  void . forkIO $ do
    root <- myThreadId >>= newStablePtr -- or the runtime would take the idle thread for a deadlocked one
    C.withStructs (replicate 64 []) $ \records capacity stride ->
      alloca $ \count -> serve drainer descriptor $ do
        status <- C.clpool_pool_drain pool records capacity stride count nullPtr
        peek count >>= runTokens drainer records . fromIntegral
        pure (status == C.CLPOOL_OK)
    finalizeForeignPtr closeAtExit
    C.clpool_release (castPtr pool)
    freeStablePtr root
    putMVar (retired drainer) ()
  pure drainer

-- | With no token out it stays off the descriptor, where it would keep the runtime from detecting deadlocks.
serve :: Drainer -> Fd -> IO Bool -> IO ()
serve drainer descriptor drain = do
  atomically $ (readTVar (outstanding drainer) >>= check . (> 0)) `orElse` (readTVar (poolIsClosed drainer) >>= check)
  awaitReadable descriptor
  mayHaveMore <- drain
  when mayHaveMore $ serve drainer descriptor drain

-- | Where the runtime cannot watch the descriptor, this only pauses, and the drainer polls. The non-threaded runtime
-- waits with select, and dies of a descriptor from FD_SETSIZE up. The threaded one throws when epoll has no room, and
-- during an exit, which closes its event managers before it kills the threads.
awaitReadable :: Fd -> IO ()
awaitReadable descriptor
  | rtsSupportsBoundThreads || descriptor < 1024 = threadWaitRead descriptor `catch` \(_ :: IOException) -> pause
  | otherwise = pause
  where
    pause = threadDelay 200

runTokens :: Drainer -> Ptr C.Record -> Int -> IO ()
runTokens drainer records count = do
  forM_ [0 .. count - 1] $ \index -> do
    token <- castPtrToStablePtr <$> C.peekField (C.structAt records index) C.record_token
    join (deRefStablePtr token) :: IO ()
    freeStablePtr token
  atomically $ modifyTVar' (outstanding drainer) (subtract count)

-- | Offers a token to a call. If the call accepts it, the action, which must neither block nor throw, runs when the
-- token returns.
withToken :: Drainer -> IO () -> (Ptr () -> IO C.Status) -> IO C.Status
withToken drainer action call = mask_ $ do
  token <- newStablePtr action
  status <- call (castStablePtrToPtr token)
  if status == C.CLPOOL_OK then atomically (modifyTVar' (outstanding drainer) (+ 1)) else freeStablePtr token
  pure status

-- | Once the pool is closed, waits until every token is back and the pool's handle released.
awaitDrainer :: Drainer -> IO ()
awaitDrainer drainer = atomically (writeTVar (poolIsClosed drainer) True) >> readMVar (retired drainer)
