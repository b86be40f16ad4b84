{-# LANGUAGE RoleAnnotations #-}

-- | Pinned host memory.
module Clpool.Staging
  ( Staging (..),
    newStaging,
    stagingLength,
    sliceStaging,
    stagingVector,
    unsafeReleaseStaging,
  )
where

import Clpool.Access
import Clpool.Element
import Clpool.Error
import Clpool.Handle
import Clpool.Liveness (outlivingFinalizers)
import Clpool.Pool
import qualified Clpool.Raw as C
import Control.Exception (throw)
import Data.Proxy (Proxy (..))
import Data.Vector.Storable.Mutable (IOVector)
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (Pool)
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)
import GHC.Stack (HasCallStack)

type role Staging nominal

-- | Pinned host memory, which transfers and launches use with no copy on the host. It is freed once it and all
-- vectors into it are unreachable, also for finalizers, and outlives its pool if need be.
data Staging a = Staging (Handle C.Staging) (IOVector a)

instance Element a => Show (Staging a) where
  show region = "<Staging of " ++ showElements (stagingLength region) region ++ ">"

-- | A region of so many elements, with undefined contents.
newStaging :: forall a. (HasCallStack, Element a) => Pool -> Int -> IO (Staging a)
newStaging pool count = alloca $ \result -> do
  code <- typeCode (Proxy :: Proxy a)
  elements <- natural "count" count
  Handle _ original <- acquire pool $ \raw flags label staging ->
    C.clpool_staging_acquire raw code elements flags label staging result
  address <- peek result
  -- The vector points at the memory, but shares the handle's finalizer.
  owner <- outlivingFinalizers original
  let memory = owner `plusForeignPtr` (address `minusPtr` unsafeForeignPtrToPtr owner)
  pure (Staging (Handle pool owner) (MV.unsafeFromForeignPtr0 memory count))

-- | The number of elements.
stagingLength :: Element a => Staging a -> Int
stagingLength (Staging _ vector) = MV.length vector

-- | @sliceStaging offset count region@ is that part of the region. It shares the region's waits and its lifetime.
sliceStaging :: (HasCallStack, Element a) => Int -> Int -> Staging a -> Staging a
sliceStaging offset count (Staging handle vector)
  | offset >= 0 && count >= 0 && count <= MV.length vector - offset =
    Staging handle (MV.unsafeSlice offset count vector)
  | otherwise =
    throw . failure OutOfRange $
      show count ++ " elements from element " ++ show offset ++ " do not fit a region of " ++ show (MV.length vector)

-- | Waits until the host may read ('ReadOnly') or change the region, and gives its memory. Ask again after
-- submitting more work on the region.
stagingVector :: HasCallStack => Access -> Staging a -> IO (IOVector a)
stagingVector access (Staging handle vector) = withHandle handle $ \raw ->
  vector <$ persist (handlePool handle) (C.clpool_staging_wait raw (accessCode access) 0)

-- | Frees the region now; work in flight is unaffected. Later use of the region throws, but no vector from
-- 'stagingVector' may be touched again.
unsafeReleaseStaging :: Staging a -> IO ()
unsafeReleaseStaging (Staging handle _) = releaseHandle handle
