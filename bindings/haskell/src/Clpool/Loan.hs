{-# LANGUAGE DeriveFunctor #-}

-- | Lending memory to other OpenCL code.
module Clpool.Loan
  ( Lending,
    Borrowed (..),
    lend,
    lendWithoutOffsets,
    Loan,
    loanQueue,
    withLoan,
    endLoanAfter,
    orderAfter,
  )
where

import Clpool.Access
import Clpool.Handle
import Clpool.Job
import Clpool.Memory
import Clpool.Pool
import Clpool.Query (peekInt)
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Clpool.Throttle (expectOutsideEvents)
import Control.Exception (bracket, evaluate)
import Control.Monad (void)
import Data.Maybe (fromMaybe)
import Foreign hiding (Pool, void)
import GHC.Stack (HasCallStack)

-- | Buffers and images to lend, and what to make of their @cl_mem@s:
--
-- > (,) <$> lend ReadOnly x <*> lend WriteOnly y
data Lending a = Lending Word32 [(Access, DeviceArray)] (Ptr C.LoanItem -> IO a)
  deriving (Functor)

instance Applicative Lending where
  pure = Lending 0 [] . const . pure
  Lending flags first f <*> Lending flags' second x =
    Lending (flags .|. flags') (first ++ second) $ \items -> f items <*> x (C.structAt items (length first))

-- | Memory as outside code sees it, until the loan ends.
data Borrowed = Borrowed
  { -- | The @cl_mem@, which may be larger than the buffer.
    borrowedMemory :: Ptr C.ClMem,
    -- | Where a view starts in it.
    borrowedOffsetBytes :: Int
  }
  deriving (Eq, Show)

-- | Lends a buffer, a view or an image.
lend :: DeviceMemory m => Access -> m a -> Lending Borrowed
lend access memory = Lending 0 [(access, deviceArray memory)] $ \item ->
  Borrowed <$> C.peekField item C.loan_item_memory <*> peekInt item C.loan_item_offset_bytes

-- | For code that takes no offsets: each view of the whole loan gets a @cl_mem@ of its own. That is a sub-buffer, or
-- else a copy on the device, which goes back into the view when the loan ends.
lendWithoutOffsets :: Lending a -> Lending a
lendWithoutOffsets (Lending flags wanted readItems) = Lending (flags .|. C.CLPOOL_NO_OFFSETS) wanted readItems

-- | A loan in progress.
data Loan = Loan (Handle C.Loan) (Ptr C.ClCommandQueue)

instance Show Loan where
  show (Loan _ queue) = "<Loan on the queue " ++ show queue ++ ">"

-- | The queue for the outside work. What is enqueued there runs after the pool's earlier work on the lent memory.
loanQueue :: Loan -> Ptr C.ClCommandQueue
loanQueue (Loan _ queue) = queue

-- | Lends memory during the action, on your queue or on one of the pool's. The pool's later work on that memory waits,
-- on the device, for all that was enqueued there during the action, and for nothing that comes after this call.
-- Conflicting work during the loan throws 'Clpool.MemoryBusy'.
withLoan :: HasCallStack => Pool -> Maybe (Ptr C.ClCommandQueue) -> Lending a -> (Loan -> a -> IO b) -> IO b
withLoan pool ownQueue (Lending flags wanted readItems) use = withMany withItem wanted $ \entries ->
  C.withStructs entries $ \items count stride -> with (fromMaybe nullPtr ownQueue) $ \queue -> do
    let begin raw noWait = C.clpool_loan_begin raw items count stride queue (flags .|. noWait)
    evaluate pool >> expectOutsideEvents
    bracket (acquire pool begin) (\handle -> end handle nullPtr >> releaseHandle handle) $ \handle -> do
      loan <- Loan handle <$> peek queue
      result <- readItems items >>= use loan
      -- Only this waits for room among the work in flight, so that an exception is never held up.
      result <$ persist pool (fmap unlessBlocked . end handle)
  where
    -- A release alone would leave the end to the pool's thread, and so cover later commands on the queue.
    end handle record = withHandle handle $ \raw -> C.withStruct [C.submit_flags := C.CLPOOL_NO_WAIT] $ \options ->
      C.clpool_loan_end raw options nullPtr record
    -- The action may have ended the loan, or closed the pool. The next call reports a failure.
    unlessBlocked status = if status == C.CLPOOL_WOULD_BLOCK then status else C.CLPOOL_OK
    withItem (access, memory) next = withDeviceHandle memory $ \raw ->
      next [C.loan_item_handle := raw, C.loan_item_access := accessCode access]

-- | Ends the loan before its action does, and makes later work wait for the events too. Pass the outside code's
-- event, so that its failure is seen; it is yours to release afterwards.
endLoanAfter :: HasCallStack => Loan -> [Ptr C.ClEvent] -> IO (Job ())
endLoanAfter (Loan handle _) events = withHandle handle (submitAfter events (handlePool handle) [] . C.clpool_loan_end)

-- | Makes all later work on a buffer or image wait, on the device, for events of the pool's context.
orderAfter :: (HasCallStack, DeviceMemory m) => m a -> [Ptr C.ClEvent] -> IO ()
orderAfter memory events = withLoan (devicePool (deviceArray memory)) Nothing (lend ReadWrite memory) $ \loan _ ->
  void (endLoanAfter loan events)
