{-# LANGUAGE DefaultSignatures #-}
{-# LANGUAGE DeriveFunctor #-}

-- | What can be passed to a kernel.
module Clpool.Argument
  ( KernelArg (..),
    Argument,
    Prepared (..),
    prepare,
    Out (..),
    InOut (..),
    Into (..),
    InPlace (..),
    Value (..),
    Local (..),
    Null (..),
    WithAccess (..),
    ParentOf (..),
    RangedParentOf (..),
    OffsetOf (..),
  )
where

import Clpool.Access
import Clpool.Buffer
import Clpool.Device
import Clpool.Element
import Clpool.Error
import Clpool.Handle
import Clpool.Image
import Clpool.Memory
import Clpool.Pool
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Clpool.Recycler (newVector)
import Clpool.Roots (LentArray)
import Clpool.Staging
import Control.Monad (when)
import Control.Monad.ST (RealWorld)
import Data.ByteString (ByteString)
import Data.ByteString.Internal (toForeignPtr)
import Data.Complex (Complex)
import Data.Kind (Type)
import Data.Vector.Storable (Vector)
import qualified Data.Vector.Storable as V
import Data.Vector.Storable.Mutable (MVector)
import qualified Data.Vector.Storable.Mutable as MV
import qualified Data.Vector.Unboxed as Unboxed
import Foreign hiding (Pool)
import Foreign.C.Types
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)

-- | Values for any number of a kernel's parameters, and what they give once the kernel has run. Combine them in the
-- order of the parameters: @'kernelArg' x '*>' 'kernelArg' y@.
newtype Argument a = Argument (Pool -> IO (Prepared a))
  deriving (Functor)

data Prepared a = Prepared
  { entries :: [[Setting C.Arg]],
    -- | Keeps alive what the entries point to, if it is run after the call.
    touchEntries :: IO (),
    lentMemory :: [LentArray],
    -- | For a launch of no work-items, which leaves its outputs alone.
    clearOutputs :: IO (),
    readOutputs :: IO a
  }
  deriving (Functor)

instance Applicative Argument where
  pure = Argument . const . pure . Prepared [] (pure ()) [] (pure ()) . pure
  Argument first <*> Argument second = Argument $ \pool -> do
    -- Matched here, since lazy selectors would let a job's result keep every argument alive.
    Prepared given touch lent clear f <- first pool
    Prepared given' touch' lent' clear' x <- second pool
    pure (Prepared (given ++ given') (touch >> touch') (lent ++ lent') (clear >> clear') (f <*> x))

prepare :: Pool -> Argument a -> IO (Prepared a)
prepare pool (Argument make) = make pool

-- | What a launch takes. An empty instance passes an 'Element' by value, as a struct. Others build on the instances
-- here, and may stand for several parameters:
--
-- > instance KernelArg Matrix where
-- >   kernelArg (Matrix rows columns cells) = kernelArg rows *> kernelArg columns *> kernelArg cells
class KernelArg a where
  -- | What the argument adds to the launch's result; by default @()@, which is nothing.
  type Output a :: Type

  type Output a = ()

  -- | The parameters that it stands for.
  kernelArg :: a -> Argument (Output a)
  default kernelArg :: (Element a, Output a ~ ()) => a -> Argument (Output a)
  kernelArg = kernelArg . Value

-- | An output of so many elements, which the launch gives as a 'Vector'. The kernel must write all of them.
newtype Out a = Out Int

-- | An array that the kernel changes. The launch gives the changed 'Vector', and leaves this one as it is.
newtype InOut a = InOut (Vector a)

-- | An output into a mutable vector or a staging region. The kernel must write every element.
newtype Into m a = Into (m a)

-- | A mutable vector or a staging region that the kernel reads and changes.
newtype InPlace m a = InPlace (m a)

-- | Any 'Element' by value, for code that is polymorphic in it.
newtype Value a = Value a

-- | Local memory of so many elements, as in @(Local 64 :: Local Float)@.
newtype Local a = Local Int

-- | A null pointer.
data Null = Null

-- | A buffer with the access that the kernel really makes. 'ReadOnly' lets a kernel that omits @const@ overlap with
-- other readers.
data WithAccess a = WithAccess Access (Buffer a)

-- | The start of the memory behind a view. Passed along with 'OffsetOf', it spares the temporary copy of a view that
-- does not start at the device's alignment.
newtype ParentOf a = ParentOf (Buffer a)

-- | A 'ParentOf' counts as all of its memory. With one of these you vouch that the kernel keeps to a part, so that work
-- on the rest neither waits for the launch nor holds it up.
data RangedParentOf a
  = -- | The kernel keeps to the view.
    ParentOfView (Buffer a)
  | -- | The offset and the count of the elements that the kernel reads, and then of those that it may also write. Both
    -- are counted from the start of the parent, and either may be empty.
    ParentOfRanges (Int, Int) (Int, Int) (Buffer a)

-- | A view's distance from its 'ParentOf' in elements, for an @int@ or a @long@.
newtype OffsetOf a = OffsetOf (Buffer a)

entry :: Word32 -> [Setting C.Arg] -> IO () -> Prepared ()
entry kind settings touch = Prepared [(C.arg_kind := kind) : settings] touch [] (pure ()) (pure ())

handleArg :: Word32 -> [Setting C.Arg] -> Handle h -> Argument ()
handleArg kind settings (Handle _ pointer) =
  Argument . const . pure $ entry kind (handle : settings) (touchForeignPtr pointer)
  where
    handle = C.arg_handle := castPtr (unsafeForeignPtrToPtr pointer)

hostEntry :: (HostMemory m, Element a) => Access -> m a -> IO (Prepared ())
hostEntry access memory = do
  code <- typeCode memory
  let array = (if access == ReadOnly then id else asDestination) (hostArray memory)
      settings =
        [ C.arg_access := accessCode access,
          C.arg_type := code,
          C.arg_flags := hostFlags array,
          C.arg_handle := maybe nullPtr (castPtr . unsafeForeignPtrToPtr) (hostRegion array),
          C.arg_data := unsafeForeignPtrToPtr (hostData array),
          C.arg_count := fromIntegral (hostCount array)
        ]
  pure (entry C.CLPOOL_ARG_HOST settings (touchForeignPtr (hostData array))) {lentMemory = roots array}

hostArg :: (HostMemory m, Element a) => Access -> m a -> Argument ()
hostArg access = Argument . const . hostEntry access

instance Element a => KernelArg (Out a) where
  type Output (Out a) = Vector a
  kernelArg (Out count) = Argument $ \pool -> do
    _ <- natural "output's length" count
    -- Checked here, since the runtime ends the process when an allocation fails.
    let largest = deviceMaxBufferBytes (poolDevice pool)
        each = max 1 (sizeOf (undefined :: a))
    when (count > largest `div` each) . refuse LimitExceeded $
      "an output of " ++ show count ++ " elements exceeds the device's largest allocation, " ++ show largest ++ " bytes"
    vector <- newVector (poolRecycler pool) count
    prepared <- hostEntry WriteOnly vector
    let clear = MV.unsafeWith vector $ \start -> fillBytes start 0 (count * each)
    pure prepared {clearOutputs = clear, readOutputs = V.unsafeFreeze vector}

instance Element a => KernelArg (InOut a) where
  type Output (InOut a) = Vector a
  kernelArg (InOut original) = Argument $ \pool -> do
    vector <- newVector (poolRecycler pool) (V.length original)
    V.copy vector original
    prepared <- hostEntry ReadWrite vector
    pure prepared {readOutputs = V.unsafeFreeze vector}

instance (HostMemory m, Writable m, Element a) => KernelArg (Into m a) where
  kernelArg (Into memory) = hostArg WriteOnly memory

instance (HostMemory m, Writable m, Element a) => KernelArg (InPlace m a) where
  kernelArg (InPlace memory) = hostArg ReadWrite memory

-- | An input, read in place.
instance Element a => KernelArg (Vector a) where kernelArg = hostArg ReadOnly

-- | An input, copied during the call.
instance (s ~ RealWorld, Element a) => KernelArg (MVector s a) where kernelArg = hostArg ReadOnly

-- | An input, read in place.
instance Element a => KernelArg (Lent a) where kernelArg = hostArg ReadOnly

-- | An input, read in place.
instance Element a => KernelArg (Staging a) where kernelArg = hostArg ReadOnly

-- | An input of @uchar@, read in place.
instance KernelArg ByteString where
  kernelArg bytes = case toForeignPtr bytes of
    (memory, offset, count) -> kernelArg (V.unsafeFromForeignPtr memory offset count)

-- | An input, copied during the call.
instance (Element a, Unboxed.Unbox a) => KernelArg (Unboxed.Vector a) where
  kernelArg vector = kernelArg (V.convert vector :: Vector a)
  {-# INLINE kernelArg #-}

instance Element a => KernelArg (Value a) where
  kernelArg value@(Value x) = Argument . const $ do
    code <- typeCode value
    memory <- mallocForeignPtr
    withForeignPtr memory (`poke` x)
    let settings = [C.arg_type := code, C.arg_data := castPtr (unsafeForeignPtrToPtr memory)]
    pure (entry C.CLPOOL_ARG_VALUE settings (touchForeignPtr memory))

instance Element a => KernelArg (Local a) where
  kernelArg local@(Local count) = Argument . const $ do
    code <- typeCode local
    elements <- natural "local memory's length" count
    pure (entry C.CLPOOL_ARG_LOCAL [C.arg_type := code, C.arg_count := elements] (pure ()))

instance KernelArg Null where
  kernelArg Null = Argument . const . pure $ entry C.CLPOOL_ARG_NULL [] (pure ())

instance KernelArg (Buffer a) where
  kernelArg = handleArg C.CLPOOL_ARG_BUFFER [] . bufferHandle

instance KernelArg (WithAccess a) where
  kernelArg (WithAccess access buffer) =
    handleArg C.CLPOOL_ARG_BUFFER [C.arg_access := accessCode access] (bufferHandle buffer)

instance KernelArg (ParentOf a) where
  kernelArg (ParentOf buffer) = handleArg C.CLPOOL_ARG_PARENT [] (bufferHandle buffer)

instance KernelArg (RangedParentOf a) where
  kernelArg (ParentOfView buffer) = rangedParent nullPtr buffer
  kernelArg (ParentOfRanges (readOffset, readCount) (writeOffset, writeCount) buffer) = Argument $ \pool -> do
    settings <-
      sequence
        [ (C.footprint_read_offset :=) <$> natural "offset of what is read" readOffset,
          (C.footprint_read_count :=) <$> natural "count of what is read" readCount,
          (C.footprint_write_offset :=) <$> natural "offset of what is written" writeOffset,
          (C.footprint_write_count :=) <$> natural "count of what is written" writeCount
        ]
    let bytes = C.structBytes (nullPtr :: Ptr C.Footprint)
    footprint <- mallocForeignPtrBytes bytes
    withForeignPtr footprint $ \to -> C.withStruct settings $ \from -> copyBytes to from bytes
    prepared <- prepare pool (rangedParent (unsafeForeignPtrToPtr footprint) buffer)
    pure prepared {touchEntries = touchEntries prepared >> touchForeignPtr footprint}

rangedParent :: Ptr C.Footprint -> Buffer a -> Argument ()
rangedParent footprint =
  handleArg C.CLPOOL_ARG_PARENT [C.arg_flags := C.CLPOOL_RANGED, C.arg_data := castPtr footprint] . bufferHandle

instance KernelArg (OffsetOf a) where
  kernelArg (OffsetOf buffer) = handleArg C.CLPOOL_ARG_OFFSET [] (bufferHandle buffer)

instance KernelArg (Image a) where
  kernelArg (Image handle _) = handleArg C.CLPOOL_ARG_IMAGE [] handle

instance KernelArg Sampler where
  kernelArg (Sampler handle) = handleArg C.CLPOOL_ARG_SAMPLER [] handle

-- | Arguments that were put together at run time.
instance KernelArg (Argument a) where
  type Output (Argument a) = a
  kernelArg = id

instance KernelArg Int8

instance KernelArg Word8

instance KernelArg Int16

instance KernelArg Word16

instance KernelArg Int32

instance KernelArg Word32

instance KernelArg Int64

instance KernelArg Word64

instance KernelArg Int

instance KernelArg Word

instance KernelArg Half

instance KernelArg Float

instance KernelArg Double

instance KernelArg CInt

instance KernelArg CUInt

instance KernelArg CFloat

instance KernelArg CDouble

instance KernelArg CChar

instance KernelArg CSChar

instance KernelArg CUChar

instance KernelArg CBool

instance KernelArg CShort

instance KernelArg CUShort

instance KernelArg CLong

instance KernelArg CULong

instance KernelArg CLLong

instance KernelArg CULLong

instance KernelArg CPtrdiff

instance KernelArg CSize

instance KernelArg CIntPtr

instance KernelArg CUIntPtr

instance KernelArg CIntMax

instance KernelArg CUIntMax

instance {-# OVERLAPPABLE #-} Element a => KernelArg (Complex a)

instance Element a => KernelArg (Vec2 a)

instance Element a => KernelArg (Vec3 a)

instance Element a => KernelArg (Vec4 a)

instance Element a => KernelArg (Vec8 a)

instance Element a => KernelArg (Vec16 a)
