{-# LANGUAGE DeriveFunctor #-}

-- | Lending memory to other OpenCL code.
module Clpool.Loan
  ( Lending,
    Borrowed (..),
    lend,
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
import Control.Exception (bracket)
import Control.Monad (void)
import Data.Maybe (fromMaybe)
import Foreign hiding (Pool, void)
import GHC.Stack (HasCallStack)

-- | Buffers and images to lend, and what to make of their @cl_mem@s:
--
-- > (,) <$> lend ReadOnly x <*> lend WriteOnly y
data Lending a = Lending [(Access, DeviceArray)] (Ptr C.LoanItem -> IO a)
  deriving (Functor)

instance Applicative Lending where
  pure = Lending [] . const . pure
  Lending first f <*> Lending second x =
    Lending (first ++ second) $ \items -> f items <*> x (C.structAt items (length first))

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
lend access memory = Lending [(access, deviceArray memory)] $ \item ->
  Borrowed <$> C.peekField item C.loan_item_memory <*> peekInt item C.loan_item_offset_bytes

-- | A loan in progress.
data Loan = Loan (Handle C.Loan) (Ptr C.ClCommandQueue)

-- | The queue for the outside work. What is enqueued there runs after the pool's earlier work on the lent memory.
loanQueue :: Loan -> Ptr C.ClCommandQueue
loanQueue (Loan _ queue) = queue

-- | Lends memory during the action, on your queue or on one of the pool's. The pool's later work on that memory waits,
-- on the device, for all that was enqueued there. Conflicting work during the loan throws 'Clpool.MemoryBusy'.
withLoan :: HasCallStack => Pool -> Maybe (Ptr C.ClCommandQueue) -> Lending a -> (Loan -> a -> IO b) -> IO b
withLoan pool ownQueue (Lending wanted readItems) use = withMany withItem wanted $ \entries ->
  C.withStructs entries $ \items count stride -> with (fromMaybe nullPtr ownQueue) $ \queue ->
    bracket (acquire pool (\raw -> C.clpool_loan_begin raw items count stride queue)) releaseHandle $ \handle -> do
      loan <- Loan handle <$> peek queue
      readItems items >>= use loan
  where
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
