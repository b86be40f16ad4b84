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
    ClKernel,
    poolContext,
    adoptBuffer,
    adoptKernel,

    -- * Events
    jobEvents,
    orderAfter,

    -- * Loans
    withLoan,
    Lending,
    lend,
    lendWithoutOffsets,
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
import Clpool.Event
import Clpool.Handle
import Clpool.Image
import Clpool.Kernel
import Clpool.Loan
import Clpool.Pool (Pool)
import qualified Clpool.Pool as Pool
import Clpool.Raw (ClCommandQueue, ClContext, ClDeviceId, ClEvent, ClKernel, ClMem)
import qualified Clpool.Raw as C
import Clpool.Throttle (expectOutsideEvents)
import Foreign (Ptr, nullPtr)
import GHC.Stack (HasCallStack)

-- | The pool's @cl_context@, borrowed until the pool closes.
poolContext :: HasCallStack => Pool -> IO (Ptr ClContext)
poolContext pool = Pool.withPoolHandle pool $ \raw -> C.withStruct [] $ \info -> do
  checked (C.clpool_pool_describe raw info nullPtr)
  C.peekField info C.pool_info_context

-- | The C handle, valid during the action. Do not drain its tokens, and give it none without a release function.
withPoolHandle :: HasCallStack => Pool -> (Ptr C.Pool -> IO a) -> IO a
withPoolHandle pool use = expectOutsideEvents >> Pool.withPoolHandle pool use

-- | The C handle, valid during the action.
withBufferHandle :: Buffer a -> (Ptr C.Buffer -> IO b) -> IO b
withBufferHandle = expose . bufferHandle

-- | The C handle, valid during the action.
withImageHandle :: Image a -> (Ptr C.Image -> IO b) -> IO b
withImageHandle (Image handle _) = expose handle

-- | The C handle, valid during the action.
withKernelHandle :: Kernel -> (Ptr C.Kernel -> IO a) -> IO a
withKernelHandle = expose . kernelHandle

expose :: Handle h -> (Ptr h -> IO a) -> IO a
expose handle use = expectOutsideEvents >> withHandle handle use
