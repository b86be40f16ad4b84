-- | Host access to a buffer's own memory.
module Clpool.Mapping (withMapping, unsafeWithMapping) where

import Clpool.Access
import Clpool.Buffer
import Clpool.Element
import Clpool.Handle
import Clpool.Job
import Clpool.Pool
import qualified Clpool.Raw as C
import Control.Exception (bracket, evaluate)
import Control.Monad (void)
import Control.Monad.ST (ST, stToIO)
import Data.Vector.Storable.Mutable (IOVector, MVector)
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (void)
import GHC.Stack (HasCallStack)

-- | Waits for earlier work on the buffer, and runs the action on its memory, with no copy where the device shares
-- host memory. Other work on that memory meanwhile throws 'Clpool.MemoryBusy'. The vector must not leave the
-- action: use @freeze@, never @unsafeFreeze@. Its type catches an escape by mistake, but before vector 0.13 not one
-- through @coerce@.
withMapping :: (HasCallStack, Element a) => Access -> Buffer a -> (forall s. MVector s a -> ST s b) -> IO b
withMapping access buffer use = unsafeWithMapping access buffer (stToIO . use)

-- | 'withMapping' in 'IO'. The vector must not be touched after the action.
unsafeWithMapping :: (HasCallStack, Element a) => Access -> Buffer a -> (IOVector a -> IO b) -> IO b
unsafeWithMapping access (Buffer buffer count) use = do
  code <- evaluate (accessCode access)
  bracket (begin code) releaseHandle $ \mapping -> withHandle mapping $ \raw -> alloca $ \address -> do
    persist pool (C.clpool_mapping_wait raw 0 address)
    memory <- peek address >>= newForeignPtr_ . castPtr
    use (MV.unsafeFromForeignPtr0 memory count)
  where
    pool = handlePool buffer
    begin code = withHandle buffer $ \raw -> receive pool $ \mapping ->
      void (submit pool [] (C.clpool_mapping_begin raw code mapping))
