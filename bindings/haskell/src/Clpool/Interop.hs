-- | Sharing a pool's context and memory with other OpenCL code, such as CLBlast, or with C code that uses clpool.
-- 'Foreign.Ptr.castPtr' converts to and from the types of any OpenCL binding.
--
-- To open a pool in a context of your own, set 'Clpool.configContext'.
module Clpool.Interop
  ( -- * OpenCL objects
    ClContext,
    ClDeviceId,
    ClCommandQueue,
    ClMem,
    ClEvent,
    poolContext,
    adoptBuffer,

    -- * Events
    jobEvents,
    orderAfter,

    -- * Loans
    withLoan,
    Lending,
    lend,
    Borrowed,
    borrowedMemory,
    borrowedOffsetBytes,
    Loan,
    loanQueue,
    endLoanAfter,

    -- * Handles for "Clpool.Raw" and for C
    withPoolHandle,
    withBufferHandle,
    withImageHandle,
    withKernelHandle,
  )
where

import Clpool.Buffer
import Clpool.Error
import Clpool.Image
import Clpool.Job
import Clpool.Kernel
import Clpool.Loan
import Clpool.Pool
import Clpool.Raw (ClCommandQueue, ClContext, ClDeviceId, ClEvent, ClMem)
import qualified Clpool.Raw as C
import Foreign (Ptr, nullPtr)
import GHC.Stack (HasCallStack)

-- | The pool's @cl_context@, borrowed until the pool closes.
poolContext :: HasCallStack => Pool -> IO (Ptr ClContext)
poolContext pool = withPoolHandle pool $ \raw -> C.withStruct [] $ \info -> do
  checked (C.clpool_pool_describe raw info nullPtr)
  C.peekField info C.pool_info_context
