{-# LANGUAGE DefaultSignatures #-}
{-# LANGUAGE FlexibleInstances #-}
{-# LANGUAGE GeneralizedNewtypeDeriving #-}

-- | Freeing temporaries at once, without a 'Clpool.release' for each:
--
-- > step x = withScope $ do
-- >   residual <- multiply a x >>= minus b
-- >   plus x residual -- Only this buffer survives.
module Clpool.Scope
  ( withScope,
    ScopeResult (..),
    Handles,
    NoHandles (..),
  )
where

import Clpool.Buffer
import Clpool.Element
import Clpool.Handle
import Clpool.Image
import Clpool.Job
import Clpool.Kernel
import Clpool.Ownership
import Clpool.Staging
import Control.Exception (evaluate)
import Data.ByteString (ByteString)
import Data.Complex (Complex)
import Data.IntMap (IntMap)
import Data.List.NonEmpty (NonEmpty)
import Data.Map (Map)
import Data.Sequence (Seq)
import Data.Set (Set)
import qualified Data.Set as Set
import qualified Data.Vector as Boxed
import Data.Vector.Storable (MVector, Vector)
import qualified Data.Vector.Unboxed as Unboxed
import Foreign
import Foreign.C.Types
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)
import GHC.Generics

-- | Runs the action, and then releases every buffer, view, image, sampler and kernel that the calling thread made in
-- it, but for those in its result. After an exception it releases them all. Work in flight is unaffected.
--
-- What is returned belongs to the enclosing scope, if there is one. What leaves by another way, as in an @IORef@ or a
-- function, is released, and throws 'Clpool.InvalidHandle' when it is used. Staging regions, and what other threads
-- make, are left to the garbage collector.
withScope :: ScopeResult a => IO a -> IO a
withScope action = releasingAllBut $ do
  result <- action
  Handles kept <- evaluate (handlesIn result)
  pure (kept, result)

-- | The buffers, images, samplers and kernels in a value.
newtype Handles = Handles (Set (Ptr ()))
  deriving (Semigroup, Monoid)

-- | What a scope can return. For a type that derives 'Generic', an empty instance is enough:
--
-- > data Solver = Solver {estimate :: Buffer Float, steps :: Int} deriving (Generic)
-- > instance ScopeResult Solver
class ScopeResult a where
  -- | All handles in the value.
  handlesIn :: a -> Handles
  default handlesIn :: (Generic a, Fields (Rep a)) => a -> Handles
  handlesIn = handlesInFields . from

-- | Returns a value of any type, of which you vouch that it needs nothing that the scope made.
newtype NoHandles a = NoHandles a
  deriving (Eq, Show)

class Fields f where
  handlesInFields :: f p -> Handles

instance Fields U1 where handlesInFields = mempty

instance ScopeResult a => Fields (K1 i a) where handlesInFields = handlesIn . unK1

instance Fields f => Fields (M1 i c f) where handlesInFields = handlesInFields . unM1

instance (Fields f, Fields g) => Fields (f :*: g) where
  handlesInFields (one :*: other) = handlesInFields one <> handlesInFields other

instance (Fields f, Fields g) => Fields (f :+: g) where
  handlesInFields (L1 one) = handlesInFields one
  handlesInFields (R1 other) = handlesInFields other

only :: Handle h -> Handles
only = Handles . Set.singleton . castPtr . unsafeForeignPtrToPtr . handlePointer

instance ScopeResult (Buffer a) where handlesIn = only . bufferHandle

instance ScopeResult (Image a) where handlesIn (Image handle _) = only handle

instance ScopeResult Sampler where handlesIn (Sampler handle) = only handle

instance ScopeResult Kernel where handlesIn = only . kernelHandle

-- | A job's result cannot be looked into before it is complete, so it must be of a type that holds no handle.
instance ScopeResult (Job ()) where handlesIn = mempty

instance ScopeResult (Job (Vector a)) where handlesIn = mempty

instance ScopeResult a => ScopeResult [a] where handlesIn = foldMap handlesIn

instance ScopeResult a => ScopeResult (NonEmpty a) where handlesIn = foldMap handlesIn

instance ScopeResult a => ScopeResult (Maybe a) where handlesIn = foldMap handlesIn

instance ScopeResult a => ScopeResult (Seq a) where handlesIn = foldMap handlesIn

instance ScopeResult a => ScopeResult (IntMap a) where handlesIn = foldMap handlesIn

instance ScopeResult a => ScopeResult (Map key a) where handlesIn = foldMap handlesIn

instance ScopeResult a => ScopeResult (Boxed.Vector a) where handlesIn = foldMap handlesIn

instance (ScopeResult a, ScopeResult b) => ScopeResult (Either a b)

instance (ScopeResult a, ScopeResult b) => ScopeResult (a, b)

instance (ScopeResult a, ScopeResult b, ScopeResult c) => ScopeResult (a, b, c)

instance (ScopeResult a, ScopeResult b, ScopeResult c, ScopeResult d) => ScopeResult (a, b, c, d)

instance (ScopeResult a, ScopeResult b, ScopeResult c, ScopeResult d, ScopeResult e) => ScopeResult (a, b, c, d, e)

instance
  (ScopeResult a, ScopeResult b, ScopeResult c, ScopeResult d, ScopeResult e, ScopeResult f) =>
  ScopeResult (a, b, c, d, e, f)

instance ScopeResult (NoHandles a) where handlesIn = mempty

instance ScopeResult (Staging a) where handlesIn = mempty

instance ScopeResult (Vector a) where handlesIn = mempty

instance ScopeResult (MVector s a) where handlesIn = mempty

instance ScopeResult (Unboxed.Vector a) where handlesIn = mempty

instance ScopeResult ByteString where handlesIn = mempty

instance ScopeResult () where handlesIn = mempty

instance ScopeResult Bool where handlesIn = mempty

instance ScopeResult Char where handlesIn = mempty

instance ScopeResult Integer where handlesIn = mempty

instance ScopeResult Int where handlesIn = mempty

instance ScopeResult Int8 where handlesIn = mempty

instance ScopeResult Int16 where handlesIn = mempty

instance ScopeResult Int32 where handlesIn = mempty

instance ScopeResult Int64 where handlesIn = mempty

instance ScopeResult Word where handlesIn = mempty

instance ScopeResult Word8 where handlesIn = mempty

instance ScopeResult Word16 where handlesIn = mempty

instance ScopeResult Word32 where handlesIn = mempty

instance ScopeResult Word64 where handlesIn = mempty

instance ScopeResult Half where handlesIn = mempty

instance ScopeResult Float where handlesIn = mempty

instance ScopeResult Double where handlesIn = mempty

instance ScopeResult CInt where handlesIn = mempty

instance ScopeResult CUInt where handlesIn = mempty

instance ScopeResult CFloat where handlesIn = mempty

instance ScopeResult CDouble where handlesIn = mempty

instance ScopeResult (Complex a) where handlesIn = mempty
