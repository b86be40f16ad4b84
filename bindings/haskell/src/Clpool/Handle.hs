-- | Handles that the collector releases.
module Clpool.Handle
  ( Handle (..),
    Resource (..),
    receive,
    acquire,
    tracked,
    withResource,
    withHandle,
    releaseHandle,
  )
where

import Clpool.Collector
import Clpool.Label (withLabel)
import Clpool.Liveness (weakHandle)
import Clpool.Ownership (noteMade)
import Clpool.Pool
import qualified Clpool.Raw as C
import Control.Exception (bracket, evaluate, mask_)
import Foreign hiding (Pool)
import Foreign.C (CString)
import GHC.Stack (HasCallStack)

-- | A released handle keeps its value, which the library recognises as stale.
data Handle h = Handle {handlePool :: Pool, handlePointer :: ForeignPtr h}

-- | What the collector frees, and you may free sooner.
class Resource r where
  -- | Frees it now, without waiting; work in flight is unaffected. Releasing it again does nothing, and any other
  -- use throws 'Clpool.InvalidHandle'.
  release :: r -> IO ()

-- | Makes a resource for an action. The making is masked, so the first argument evaluates beforehand all that it needs:
-- a long computation could not be interrupted there.
withResource :: Resource r => needed -> IO r -> (r -> IO a) -> IO a
withResource needed make use = evaluate needed >> bracket make release use

-- | Takes the handle that an action writes, with no gap in which an exception could lose it.
receive :: Pool -> (Ptr (Ptr h) -> IO ()) -> IO (Handle h)
receive pool make = alloca $ \result -> mask_ $ do
  make result
  Handle pool <$> (peek result >>= newForeignPtr C.releaseFinalizer)
{-# INLINE receive #-}

-- | Takes memory from the pool with a call that ends in @flags, label, handle, error@.
acquire ::
  HasCallStack =>
  Pool ->
  (Ptr C.Pool -> Word32 -> CString -> Ptr (Ptr h) -> Ptr C.Error -> IO C.Status) ->
  IO (Handle h)
acquire pool call = withPoolHandle pool $ \raw -> withLabel $ \label -> receive pool $ \result -> do
  persist pool (call raw C.CLPOOL_NO_WAIT label result)
  collectIfPressed (poolCollector pool)

-- | Tells the thread's scope, and the pool's collector, of a handle that the program will hold.
tracked :: Handle h -> IO (Handle h)
tracked handle@(Handle pool pointer) =
  handle <$ (weakHandle pointer >>= mapM_ (\weak -> noteMade weak >> noteYoung (poolCollector pool) weak))

withHandle :: Handle h -> (Ptr h -> IO a) -> IO a
withHandle (Handle pool pointer) = keepingOpen pool . withForeignPtr pointer
{-# INLINE withHandle #-}

releaseHandle :: Handle h -> IO ()
releaseHandle = finalizeForeignPtr . handlePointer
