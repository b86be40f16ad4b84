-- | Opening and closing pools, and calling into one without blocking the runtime.
module Clpool.Pool
  ( Pool,
    poolDevice,
    poolDrainer,
    poolCollector,
    poolRoots,
    poolThrottle,
    poolRecycler,
    poolTransferPath,
    poolForcedRoute,
    poolDebugChecks,
    openPool,
    closePool,
    withPool,
    withPoolHandle,
    keepingOpen,
    requireOpen,
    finish,
    trim,
    reserve,
    persist,
    expectProgress,
    interruptibly,
  )
where

import Clpool.Collector
import Clpool.Config
import Clpool.Device
import Clpool.Drainer
import Clpool.Error
import qualified Clpool.Raw as C
import Clpool.Recycler
import Clpool.Roots
import Clpool.Throttle
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.Either (fromRight)
import Data.IORef
import Data.Maybe (isNothing)
import Foreign hiding (Pool, void, withPool)
import qualified Foreign.Concurrent as Concurrent
import GHC.Stack (HasCallStack)

-- | One device in one context, and its memory. Any number of threads may share a pool. It is closed by 'closePool',
-- once it and everything made from it is unreachable, or when the program ends.
data Pool = Pool
  { core :: Core,
    -- | The pool closes when this dies, so nothing that the closing needs may hold it.
    lifeline :: ForeignPtr (),
    -- | The device that the pool uses.
    poolDevice :: Device,
    -- | How the pool moves ordinary host memory where no other route applies.
    poolTransferPath :: TransferPath,
    -- | The route that was forced, by 'configForcedRoute' or by the environment.
    poolForcedRoute :: Maybe ForcedRoute,
    -- | The checks in force, those from the environment included.
    poolDebugChecks :: [DebugCheck],
    poolCollector :: Collector,
    poolRoots :: Roots
  }

data Core = Core
  { handleOf :: Ptr C.Pool,
    drainerOf :: Drainer,
    recyclerOf :: Recycler,
    throttleOf :: Throttle,
    reportsLeaks :: Bool,
    isClosing :: IORef Bool,
    closeOutcome :: MVar (Maybe ClpoolException)
  }

instance Eq Pool where
  one == other = isClosing (core one) == isClosing (core other)

instance Show Pool where
  show pool = "<Pool on " ++ deviceName (poolDevice pool) ++ ">"

poolRecycler :: Pool -> Recycler
poolRecycler = recyclerOf . core

poolThrottle :: Pool -> Throttle
poolThrottle = throttleOf . core

poolDrainer :: Pool -> Drainer
poolDrainer = drainerOf . core

-- | Opens a pool. 'withPool' also closes it.
openPool :: HasCallStack => Config -> IO Pool
openPool config = withConfig config (openWith config)

openWith :: HasCallStack => Config -> Ptr C.Config -> IO Pool
openWith config settings = alloca $ \result -> mask_ $ do
  checked $ \record -> do
    let open = C.clpool_pool_open settings result record
    status <- open
    -- The dead children of a closed pool still hold its file descriptor.
    if status `elem` [C.CLPOOL_ERROR_LIMIT, C.CLPOOL_ERROR_OUT_OF_MEMORY] then collectGarbage >> open else pure status
  peek result >>= adopt config

adopt :: Config -> Ptr C.Pool -> IO Pool
adopt config raw = C.withStruct [] $ \info -> C.withStruct [] $ \deviceInfo -> do
  checked (C.clpool_pool_describe raw info deviceInfo)
  drainer <- C.peekField info C.pool_info_token_fd >>= startDrainer raw . fromIntegral
  device <- readDevice deviceInfo
  transfer <- C.peekField info C.pool_info_transfer
  debug <- C.peekField info C.pool_info_debug
  let (path, route) = readTransfer transfer
      checks = [check | check <- [minBound ..], debugFlag check .&. debug /= 0]
      -- The library's report at exit would count the recycler's registrations as leaks.
      registersOutputs = path == Staged && isNothing route && ReportLeaks `notElem` checks
  recycler <- newRecycler ((raw, drainer) <$ guard registersOutputs)
  throttle <- newThrottle path (isNothing (configMaxLentBytes config))
  made <- Core raw drainer recycler throttle (ReportLeaks `elem` checks) <$> newIORef False <*> newEmptyMVar
  line <- Concurrent.newForeignPtr nullPtr (beginClosing made)
  Pool made line device path route checks <$> newCollector raw <*> newRoots raw drainer

-- | The closing has a thread of its own, so that an exception cannot leave it half done.
beginClosing :: Core -> IO ()
beginClosing pool = mask_ $ do
  wasClosing <- atomicModifyIORef' (isClosing pool) (True,)
  unless wasClosing . void . forkIO $ do
    -- The close would wait too, but without -threaded it would stop every thread meanwhile.
    notified <- notify pool C.CLPOOL_WHEN_FINISHED nullPtr
    sequence_ notified
    when (reportsLeaks pool) collectGarbage
    outcome <- try (checked (C.clpool_pool_close (handleOf pool)))
    case outcome of
      Left problem | errorKind problem == ProcessForked -> pure () -- the drainer is in the parent
      _ -> forgetBlocks (recyclerOf pool) >> closeThrottle (throttleOf pool) >> awaitDrainer (drainerOf pool)
    putMVar (closeOutcome pool) (either Just (const Nothing) outcome)

-- | Waits for all work and frees the pool's memory, or throws what failed the pool. Afterwards jobs still give their
-- outcomes and staging vectors stay valid; all else throws 'PoolClosed'. May be repeated. If the wait is
-- interrupted, the closing goes on in the background.
closePool :: HasCallStack => Pool -> IO ()
closePool pool = do
  beginClosing (core pool)
  readMVar (closeOutcome (core pool)) >>= mapM_ rethrow

-- | Opens a pool for the action, and closes it afterwards. An exception of the action's wins over one from closing.
withPool :: HasCallStack => Config -> (Pool -> IO a) -> IO a
withPool config use = withConfig config $ \settings -> mask $ \restore -> do
  pool <- openWith config settings
  result <- restore (use pool) `onException` (closePool pool `catch` \(_ :: ClpoolException) -> pure ())
  result <$ closePool pool

-- | Keeps the collector from closing the pool during the action.
keepingOpen :: Pool -> IO a -> IO a
keepingOpen pool = withForeignPtr (lifeline pool) . const

withPoolHandle :: HasCallStack => Pool -> (Ptr C.Pool -> IO a) -> IO a
withPoolHandle pool use = keepingOpen pool $ requireOpen pool >> use (handleOf (core pool))

requireOpen :: HasCallStack => Pool -> IO ()
requireOpen pool = do
  closing <- readIORef (isClosing (core pool))
  when closing $ refuse PoolClosed "the pool is closed"

-- | Asks for a notification, and gives the action that sleeps until it comes, or the status that refused it.
notify :: Core -> Word32 -> Ptr C.Error -> IO (Either C.Status (IO ()))
notify pool event record = do
  returned <- newEmptyMVar
  status <- withToken (drainerOf pool) (putMVar returned ()) $ \token ->
    C.clpool_pool_notify (handleOf pool) event token nullFunPtr record
  pure (if status == C.CLPOOL_OK then Right (takeMVar returned) else Left status)

-- | Asks to hear when any work advances, and gives the action that sleeps until then. Look once more in between.
expectProgress :: Pool -> IO (IO ())
expectProgress pool = fromRight (threadDelay 1000) <$> notify (core pool) C.CLPOOL_WHEN_PROGRESS nullPtr

-- | Repeats a call that does not wait until it succeeds or fails for good, sleeping as a green thread in between. In
-- a masked caller, an asynchronous exception can arrive only while the call has been refused.
persist :: HasCallStack => Pool -> (Ptr C.Error -> IO C.Status) -> IO ()
persist pool call = do
  -- Nearly every call succeeds, and a refused one changes nothing, so the first try goes without an error record.
  status <- awaitTurn (poolCollector pool) >> call nullPtr
  unless (status == C.CLPOOL_OK) $ insist pool call
  touchForeignPtr (lifeline pool)
{-# INLINE persist #-}

insist :: HasCallStack => Pool -> (Ptr C.Error -> IO C.Status) -> IO ()
insist pool call = withErrorRecord $ \record ->
  let attempt whenEarly = do
        status <- retryAfterCollecting (poolCollector pool) (call record)
        if status `elem` [C.CLPOOL_WOULD_BLOCK, C.CLPOOL_PENDING] then whenEarly else throwUnlessOk record status
      sleepAndRetry = do
        progress <- expectProgress pool
        attempt $ progress >> attempt (pauseIfIdle pool >> sleepAndRetry)
   in attempt sleepAndRetry

-- | An idle pool notifies at once, although a copy may be waiting for its source's pool.
pauseIfIdle :: Pool -> IO ()
pauseIfIdle pool = C.withStruct [] $ \stats -> do
  _ <- C.clpool_pool_stats (handleOf (core pool)) stats nullPtr
  inFlight <- C.peekField stats C.stats_operations_in_flight
  when (inFlight == 0) $ threadDelay 200

-- | Lets the caller be interrupted during a long foreign call, which then runs to its end unseen.
interruptibly :: IO a -> IO a
interruptibly action = do
  outcome <- newEmptyMVar
  _ <- forkIO (try action >>= putMVar outcome)
  takeMVar outcome >>= either (\(problem :: SomeException) -> throwIO problem) pure

-- | Waits until everything submitted so far is complete.
finish :: HasCallStack => Pool -> IO ()
finish pool = withPoolHandle pool $ \raw -> withErrorRecord $ \record -> do
  notify (core pool) C.CLPOOL_WHEN_FINISHED record >>= either (throwUnlessOk record) id
  -- Later work of other threads may be pending, which is no error.
  status <- C.clpool_pool_finish raw 0 record
  unless (status == C.CLPOOL_PENDING) $ throwUnlessOk record status

-- | Collects garbage, lets go of the memory that is kept for output vectors, and gives idle cached memory back to the
-- driver until at most so many bytes are cached.
trim :: HasCallStack => Pool -> Int -> IO ()
trim pool keep = do
  bytes <- natural "number of bytes to keep" keep
  forgetBlocks (poolRecycler pool) >> collectGarbage
  interruptibly . withPoolHandle pool $ \raw -> checked (C.clpool_pool_trim raw bytes)

-- | @reserve pool count bytes@ sees to it that so many buffers of that size can be made without the driver.
reserve :: HasCallStack => Pool -> Int -> Int -> IO ()
reserve pool count bytes = do
  buffers <- natural "count" count
  each <- natural "size" bytes
  requireOpen pool
  interruptibly . withPoolHandle pool $ \raw -> persist pool (C.clpool_pool_reserve raw each buffers)
