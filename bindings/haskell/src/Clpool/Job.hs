-- | Submitting work, and waiting for it as a green thread.
module Clpool.Job
  ( Job,
    Submission,
    submit,
    submitAfter,
    yielding,
    await,
    poll,
    awaitAny,
    blocking,
    jobOperations,
    awaitOperations,
  )
where

import Clpool.Collector (collectBeforeSpilling)
import Clpool.Drainer
import Clpool.Error
import Clpool.Handle
import Clpool.Label (withLabel)
import Clpool.Pool
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Clpool.Roots
import Clpool.Throttle
import Control.Concurrent.STM
import Control.Exception (mask_)
import Control.Monad
import Data.Foldable (toList)
import Data.Sequence (Seq)
import qualified Data.Sequence as Seq
import Foreign hiding (Pool, void)
import GHC.Stack (HasCallStack)

-- | Work that has been submitted, and what it will give. The work runs to its end whether or not the job is kept.
-- Jobs combine, also across pools: @'sequenceA' jobs@ is complete once all of them are.
data Job a = Job (Seq Operation) (IO a)

instance Show (Job a) where
  show (Job operations _) = "<Job of " ++ show count ++ (if count == 1 then " operation>" else " operations>")
    where
      count = length operations

instance Functor Job where
  fmap f (Job operations result) = Job operations (fmap f result)

instance Applicative Job where
  pure = Job Seq.empty . pure
  Job first f <*> Job second x = Job (first <> second) (f <*> x)

data Operation = Operation {operationHandle :: Handle C.Op, operationState :: TVar State, operationRoot :: Root}

-- | Tokens cost a driver callback, so an operation gets one only for a sleeper, and never a second.
data State = Unwatched | Watched | Retired
  deriving (Eq)

-- | A C function with all but its last arguments, @submit, op, error@.
type Submission = Ptr C.Submit -> Ptr (Ptr C.Op) -> Ptr C.Error -> IO C.Status

-- | Submits work, and keeps the lent memory alive for it.
submit :: HasCallStack => Pool -> [LentArray] -> Submission -> IO (Job ())
submit = submitAfter []

submitAfter :: HasCallStack => [Ptr C.ClEvent] -> Pool -> [LentArray] -> Submission -> IO (Job ())
submitAfter events pool lent call = withLabel $ \label -> withEvents $ \eventCount eventArray -> do
  requireOpen pool
  charge <- chargeFor (poolThrottle pool) lent
  when (charge > 0) $ awaitRoom (poolThrottle pool) (expectProgress pool)
  collectBeforeSpilling (poolCollector pool) (sum [bytes | LentArray _ bytes <- lent])
  state <- newTVarIO Unwatched
  root <- newRoot lent
  let options =
        [ C.submit_flags := C.CLPOOL_NO_WAIT,
          C.submit_label := label,
          C.submit_wait_events := eventArray,
          C.submit_wait_event_count := fromIntegral eventCount
        ]
  handle <- C.withStruct options $ \given -> receive pool $ \result ->
    persist pool (withRoot (poolRoots pool) root . call given result)
  when (charge > 0) $ attachOperation root (handlePointer handle) >> noteLent (poolThrottle pool) root charge
  pure (Job (Seq.singleton (Operation handle state root)) (pure ()))
  where
    withEvents use = if null events then use 0 nullPtr else withArrayLen events use
{-# INLINE submitAfter #-}

retire :: TVar State -> IO ()
retire state = atomically (writeTVar state Retired)

-- | Gives the job a result, which is read only once the job is complete.
yielding :: IO a -> Job () -> Job a
yielding result (Job operations _) = Job operations result

-- | Sees to it that the operation's state will become 'Retired'.
watch :: HasCallStack => Operation -> IO ()
watch (Operation handle state _) = mask_ $ do
  before <- atomically . stateTVar state $ \now -> (now, if now == Unwatched then Watched else now)
  when (before == Unwatched) . withHandle handle $ \raw -> withErrorRecord $ \record -> do
    status <- withToken (poolDrainer (handlePool handle)) (retire state) $ \token ->
      C.clpool_op_notify raw token nullFunPtr record
    case status of
      C.CLPOOL_OK -> pure ()
      C.CLPOOL_ERROR_CLOSED -> retire state
      _ -> atomically (writeTVar state Unwatched) >> throwUnlessOk record status

-- | Sleeps until one of the operations has retired, or needs watching again.
sleepOnAny :: HasCallStack => [Operation] -> IO ()
sleepOnAny operations = do
  mapM_ watch operations
  atomically $ mapM (readTVar . operationState) operations >>= check . any (/= Watched)

retiresWithin :: Word64 -> Operation -> IO Bool
retiresWithin nanoseconds operation = case operationHandle operation of
  Handle pool pointer -> keepingOpen pool (hasRetiredWithin nanoseconds (operationRoot operation) pointer)

awaitRetirement :: HasCallStack => Operation -> IO ()
awaitRetirement operation = do
  retired <- retiresWithin briefly operation
  unless retired $ sleepOnAny [operation] >> awaitRetirement operation

-- | An operation that the job still waits for. The last most often ends last, so the search starts there.
firstPending :: Job a -> IO (Maybe Operation)
firstPending (Job operations _) = foldr look (pure Nothing) (Seq.reverse operations)
  where
    look operation others = do
      retired <- retiresWithin 0 operation
      if retired then others else pure (Just operation)

outcome :: HasCallStack => Job a -> IO a
outcome (Job operations result) = do
  forM_ operations $ \(Operation handle _ root) ->
    hasSucceeded root >>= (`unless` withHandle handle (checked . C.clpool_op_poll))
  result

-- | Waits for the job's result. Only the calling green thread blocks, 'System.Timeout.timeout' can interrupt it, and
-- it may be repeated, also after the pool has closed. A failure is thrown once all parts of the job have ended.
await :: HasCallStack => Job a -> IO a
await job = awaitOperations job >> outcome job

awaitOperations :: HasCallStack => Job a -> IO ()
awaitOperations (Job operations _) = mapM_ awaitRetirement (Seq.reverse operations)

-- | The job's result if it is complete, or its failure as an exception. Never waits.
poll :: HasCallStack => Job a -> IO (Maybe a)
poll job = firstPending job >>= maybe (Just <$> outcome job) (const (pure Nothing))

-- | Waits until one of the jobs is complete, and gives its result and the other jobs. If several are, it takes the
-- first in the list, which may not be empty.
awaitAny :: HasCallStack => [Job a] -> IO (a, [Job a])
awaitAny [] = refuse InvalidArgument "there must be at least one job to wait for"
awaitAny jobs = search [] [] jobs
  where
    search _ pending [] = sleepOnAny pending >> awaitAny jobs
    search passed pending (job : rest) = do
      found <- firstPending job
      case found of
        Nothing -> (,reverse passed ++ rest) <$> outcome job
        Just operation -> search (job : passed) (operation : pending) rest

-- | Submits and waits. Nobody else has the job, so once it is complete, its handles need not wait for the collector.
blocking :: HasCallStack => IO (Job a) -> IO a
blocking start = do
  job@(Job operations _) <- start
  await job <* mapM_ (releaseHandle . operationHandle) operations

-- | The C handles of the job's operations.
jobOperations :: Job a -> [Handle C.Op]
jobOperations (Job operations _) = map operationHandle (toList operations)
