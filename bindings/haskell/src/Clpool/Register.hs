-- | Pinning your own vectors where they are. A discrete GPU then moves them, and any slice of them, at the link's rate
-- and with no copy. Pinning costs about as much as one transfer, so register what you use repeatedly.
--
-- The pool keeps the memory alive until it is unpinned, which is after the work on it has ended.
module Clpool.Register
  ( registerVector,
    registerIOVector,
    withRegistered,
  )
where

import Clpool.Handle
import Clpool.Label (withLabel)
import Clpool.Liveness (pointerWith)
import Clpool.Memory
import Clpool.Pin
import Clpool.Pool
import qualified Clpool.Raw as C
import Clpool.Recycler (forgetBlocks)
import Control.Exception (bracket, evaluate)
import Control.Monad (when, (>=>))
import Data.Vector.Storable (Vector)
import qualified Data.Vector.Storable as V
import Data.Vector.Storable.Mutable (IOVector)
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (Pool)
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)
import GHC.Stack (HasCallStack)

-- | Gives the same memory, which stays registered while the result or a slice of it is reachable and the pool is open.
registerVector :: (HasCallStack, Storable a) => Pool -> Vector a -> IO (Vector a)
registerVector pool = V.unsafeThaw >=> registerIOVector pool >=> V.unsafeFreeze

-- | As 'registerVector'. As a source the vector is still copied, unless it is 'Lent'.
registerIOVector :: (HasCallStack, Storable a) => Pool -> IOVector a -> IO (IOVector a)
registerIOVector pool vector = do
  array <- evaluate (hostArray vector)
  (Handle _ registration, _) <- register pool array
  let memory = hostData array
  owner <- pointerWith (touchForeignPtr registration >> touchForeignPtr memory) (unsafeForeignPtrToPtr memory)
  pure (MV.unsafeFromForeignPtr0 (castForeignPtr owner) (hostCount array))

-- | Registers the memory during the action, and tells it whether the driver has pinned it. If not, as for read-only
-- pages, transfers take the usual routes.
withRegistered :: (HasCallStack, HostMemory m, Storable a) => Pool -> m a -> (Bool -> IO b) -> IO b
withRegistered pool memory use = do
  array <- evaluate (pool `seq` hostArray memory)
  bracket (register pool array) (releaseHandle . fst) (use . snd)

register :: HasCallStack => Pool -> HostArray -> IO (Handle C.Registration, Bool)
register pool array = withPoolHandle pool $ \raw -> withLabel $ \label -> alloca $ \isPinned -> do
  handle <- receive pool $ \result -> persist pool $ \record -> do
    status <- pin raw (poolDrainer pool) label (hostData array) (hostBytes array) result isPinned record
    -- The blocks of output vectors share the budget, and make way for the next attempt.
    status <$ when (status == C.CLPOOL_ERROR_OUT_OF_MEMORY) (forgetBlocks (poolRecycler pool))
  (handle,) . toBool <$> peek isPinned
