{-# LANGUAGE DataKinds #-}
{-# LANGUAGE DefaultSignatures #-}
{-# LANGUAGE FlexibleInstances #-}
{-# LANGUAGE GeneralizedNewtypeDeriving #-}
{-# LANGUAGE UndecidableInstances #-}

-- | Kernels as ordinary functions. The type is checked against the kernel's signature as it is loaded:
--
-- > type Scale = Range -> Vector Float -> Float -> Out Float -> IO (Job (Vector Float))
-- >
-- > scale <- loadKernel pool source "scale" :: IO Scale
-- > job <- scale (range1 n) v 2 (Out n)
--
-- After the 'Range' come the arguments, as for 'Clpool.launch'. If the result is a 'Job', the function submits the
-- work and gives that at once. Otherwise it waits, and gives @()@, the one output or a tuple.
module Clpool.Typed
  ( loadKernel,
    loadKernelFile,
    typedKernel,
    KernelFunction,
    TypedArg (..),
    Placeholder,
  )
where

import Clpool.Access
import Clpool.Argument
import Clpool.Buffer
import Clpool.Bytes
import Clpool.Element
import Clpool.Handle
import Clpool.Image
import Clpool.Job
import Clpool.Kernel
import Clpool.Launch
import Clpool.Memory
import Clpool.Pool
import Clpool.Range
import Clpool.Scope
import Clpool.Staging
import Clpool.Unboxed
import Control.Monad.ST (RealWorld)
import Control.Monad.Trans.Class (lift)
import Control.Monad.Trans.Reader (ReaderT (..))
import Control.Monad.Trans.State.Strict (StateT, evalStateT, state)
import Data.ByteString (ByteString)
import Data.Complex (Complex)
import Data.Proxy (Proxy (..))
import Data.Vector.Storable (MVector, Vector)
import qualified Data.Vector.Storable.Mutable as MV
import qualified Data.Vector.Unboxed as Unboxed
import Foreign hiding (Pool)
import Foreign.C.Types
import GHC.Stack (HasCallStack)

-- | Holds for a function of any number of 'TypedArg's that ends in @IO outputs@ or in @IO ('Job' outputs)@.
class (LaunchIn (ModeOf f) f, Signature f) => KernelFunction f

instance (LaunchIn (ModeOf f) (a -> f), Signature (a -> f)) => KernelFunction (a -> f)

instance LaunchIn (ModeOf (IO result)) (IO result) => KernelFunction (IO result)

type family ModeOf f :: Mode where
  ModeOf (argument -> f) = ModeOf f
  ModeOf (IO (Job outputs)) = 'Asynchronous
  ModeOf result = 'Blocking

-- | @loadKernel pool source name@ is 'kernelFromSource', and then 'typedKernel'.
loadKernel :: (HasCallStack, KernelFunction f) => Pool -> String -> String -> IO (Range -> f)
loadKernel pool source name = kernelFromSource pool source name >>= typedKernel

-- | @loadKernelFile pool path name@ is 'kernelFromFile', and then 'typedKernel'.
loadKernelFile :: (HasCallStack, KernelFunction f) => Pool -> FilePath -> String -> IO (Range -> f)
loadKernelFile pool path name = kernelFromFile pool path name >>= typedKernel

-- | Gives the kernel as a function, or throws what a launch with arguments of those types would. It runs nothing, and
-- waits for no work. Errors and traces of the function's launches name this call as their site.
typedKernel :: forall f. (HasCallStack, KernelFunction f) => Kernel -> IO (Range -> f)
typedKernel kernel = do
  kinds <- map parameterKind . kernelParameters <$> kernelInfo kernel
  let Placeholder arguments = placeholdersOf (Proxy :: Proxy f)
      images = filter (`elem` [Image2DParameter, Image3DParameter]) kinds
  withScope $ evalStateT (runReaderT arguments (handlePool (kernelHandle kernel))) images >>= checkArguments kernel
  pure (launchIn (Proxy :: Proxy (ModeOf f)) kernel)

-- | The arguments that a function takes.
class Signature f where
  placeholdersOf :: Proxy f -> Placeholder (Argument ())

instance (TypedArg a, Signature f) => Signature (a -> f) where
  placeholdersOf _ = (*>) . kernelArg <$> (placeholder :: Placeholder a) <*> placeholdersOf (Proxy :: Proxy f)

instance {-# OVERLAPPABLE #-} Signature result where
  placeholdersOf _ = pure (pure ())

-- | Makes a stand-in for an argument. Its state is the kinds of the image parameters that are still to come.
newtype Placeholder a = Placeholder (ReaderT Pool (StateT [ParameterKind] IO) a)
  deriving (Functor, Applicative)

-- | An argument whose type says which parameters it stands for. An empty instance does for an 'Element' that is passed
-- by value. Others build on the instances here:
--
-- > instance TypedArg Matrix where
-- >   placeholder = Matrix <$> placeholder <*> placeholder <*> placeholder
class KernelArg a => TypedArg a where
  -- | Any value of the type, which the library checks against the signature. By default its bytes are zero.
  placeholder :: Placeholder a
  default placeholder :: Element a => Placeholder a
  placeholder = zero

made :: (Pool -> IO a) -> Placeholder a
made make = Placeholder (ReaderT (lift . make))

zero :: forall a. Storable a => Placeholder a
zero = made . const . alloca $ \value -> fillBytes value 0 (sizeOf (undefined :: a)) >> peek value

instance Element a => TypedArg (Value a) where placeholder = Value <$> zero

instance Element a => TypedArg (Vector a) where placeholder = pure mempty

instance (s ~ RealWorld, Element a) => TypedArg (MVector s a) where placeholder = made (const (MV.new 0))

instance Element a => TypedArg (Lent a) where placeholder = Lent <$> placeholder

instance (Element a, Unboxed.Unbox a) => TypedArg (Unboxed.Vector a) where placeholder = pure mempty

instance TypedArg ByteString where placeholder = pure mempty

-- A region is checked as any other host array is, so none need be pinned.
instance Element a => TypedArg (Staging a) where
  placeholder = made $ \pool -> Staging . Handle pool <$> newForeignPtr_ nullPtr <*> MV.new 0

instance Element a => TypedArg (Out a) where placeholder = pure (Out 0)

instance TypedArg OutBytes where placeholder = pure (OutBytes 0)

instance (Element a, Unboxed.Unbox a) => TypedArg (OutUnboxed a) where placeholder = pure (OutUnboxed 0)

instance Element a => TypedArg (InOut a) where placeholder = InOut <$> placeholder

instance (HostMemory m, Writable m, Element a, TypedArg (m a)) => TypedArg (Into m a) where
  placeholder = Into <$> placeholder

instance (HostMemory m, Writable m, Element a, TypedArg (m a)) => TypedArg (InPlace m a) where
  placeholder = InPlace <$> placeholder

instance Element a => TypedArg (Local a) where placeholder = pure (Local 1)

instance TypedArg Null where placeholder = pure Null

instance Element a => TypedArg (Buffer a) where placeholder = made (`newBuffer` 0)

instance Element a => TypedArg (WithAccess a) where placeholder = WithAccess ReadOnly <$> placeholder

instance Element a => TypedArg (ParentOf a) where placeholder = ParentOf <$> placeholder

instance Element a => TypedArg (RangedParentOf a) where placeholder = ParentOfView <$> placeholder

instance Element a => TypedArg (OffsetOf a) where placeholder = OffsetOf <$> placeholder

-- An image's type does not say whether it is flat, and a signature says nothing of its pixels.
instance TypedArg (Image a) where
  placeholder = Placeholder . ReaderT $ \pool -> do
    kinds <- state (splitAt 1)
    let extent = if kinds == [Image3DParameter] then Extent3 1 1 2 else Extent2 1 1
    Image handle _ <- lift (newImage pool Normalized extent :: IO (Image (Vec4 Word8)))
    pure (Image handle extent)

instance TypedArg Sampler where placeholder = made $ \pool -> newSampler pool PixelCoordinates ClampToEdge Nearest

instance TypedArg Int8

instance TypedArg Word8

instance TypedArg Int16

instance TypedArg Word16

instance TypedArg Int32

instance TypedArg Word32

instance TypedArg Int64

instance TypedArg Word64

instance TypedArg Int

instance TypedArg Word

instance TypedArg Half

instance TypedArg Float

instance TypedArg Double

instance TypedArg CInt

instance TypedArg CUInt

instance TypedArg CFloat

instance TypedArg CDouble

instance TypedArg CChar

instance TypedArg CSChar

instance TypedArg CUChar

instance TypedArg CBool

instance TypedArg CShort

instance TypedArg CUShort

instance TypedArg CLong

instance TypedArg CULong

instance TypedArg CLLong

instance TypedArg CULLong

instance TypedArg CPtrdiff

instance TypedArg CSize

instance TypedArg CIntPtr

instance TypedArg CUIntPtr

instance TypedArg CIntMax

instance TypedArg CUIntMax

instance Element a => TypedArg (Vec2 a)

instance Element a => TypedArg (Vec3 a)

instance Element a => TypedArg (Vec4 a)

instance Element a => TypedArg (Vec8 a)

instance Element a => TypedArg (Vec16 a)

instance Element a => TypedArg (Complex a)
