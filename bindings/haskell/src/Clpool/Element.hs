{-# LANGUAGE DeriveTraversable #-}
{-# LANGUAGE GeneralizedNewtypeDeriving #-}

-- | The types that device memory can hold.
module Clpool.Element
  ( Element (..),
    ElementType (..),
    recordOf,
    vectorOf,
    scalarAndLanes,
    typeCode,
    elementBytes,
    showElements,
    Half (..),
    Vec2 (..),
    Vec3 (..),
    Vec4 (..),
    Vec8 (..),
    Vec16 (..),
  )
where

import Clpool.Error
import qualified Clpool.Raw as C
import Clpool.Text (peekText)
import Control.Monad (when, zipWithM_)
import Data.Complex (Complex)
import Data.Foldable (toList)
import Data.Proxy (Proxy (..))
import Foreign
import Foreign.C.Types
import GHC.Stack (HasCallStack)
import System.IO.Unsafe (unsafeDupablePerformIO)

-- | An OpenCL scalar or vector type, or an opaque record of some bytes. It is shown as in OpenCL C.
newtype ElementType = ElementType C.Type
  deriving (Eq)

instance Show ElementType where
  show (ElementType code) = unsafeDupablePerformIO . allocaBytes C.CLPOOL_MAX_NAME $ \name ->
    C.clpool_type_name code name (fromIntegral C.CLPOOL_MAX_NAME) >> peekText name

-- | What buffers, images and staging regions can hold. For a 'Storable' record that is laid out as the kernel's
-- struct, an empty instance is enough:
--
-- > instance Element Particle
class Storable a => Element a where
  -- | The type as the device sees it; by default a record of 'sizeOf' bytes.
  elementType :: proxy a -> ElementType
  elementType = recordOf . elementBytes

elementBytes :: forall proxy a. Storable a => proxy a -> Int
elementBytes _ = sizeOf (undefined :: a)

-- | An opaque record of so many bytes. It fits any struct or typedef of the kernel's own.
recordOf :: Int -> ElementType
recordOf bytes = multiple bytes C.CLPOOL_RECORD

-- | A vector of 2, 3, 4, 8 or 16 scalars, for the 'Element' instance of another library's vector type.
vectorOf :: Int -> ElementType -> ElementType
vectorOf lanes (ElementType scalar) = multiple lanes (if scalar < C.CLPOOL_RECORD then scalar else 0)

-- | What the code has no room for becomes 0, which is no type.
multiple :: Int -> C.Type -> ElementType
multiple times base
  | times > 0 && times < bit 24 = ElementType (base + 256 * fromIntegral times)
  | otherwise = ElementType 0

scalarAndLanes :: C.Type -> (C.Type, Word32)
scalarAndLanes code = (code `mod` 256, max 1 (code `div` 256))

-- | Checked, since an instance that overstates its size would let the device overrun a vector.
typeCode :: (HasCallStack, Element a) => proxy a -> IO C.Type
typeCode proxy = do
  let stated@(ElementType code) = elementType proxy
  bytes <- fromIntegral <$> C.clpool_type_size code
  when (bytes == 0 || bytes /= elementBytes proxy) . refuse TypeMismatch $
    "an Element instance has a sizeOf of " ++ show (elementBytes proxy) ++ ", which is not that of " ++ show stated
  pure code

-- | As in "5 float".
showElements :: Element a => Int -> proxy a -> String
showElements count proxy = show count ++ " " ++ show (elementType proxy)

-- | The bits of a 16-bit float.
newtype Half = Half Word16
  deriving (Eq, Show, Storable)

-- | As @float2@, @int2@ and so on.
data Vec2 a = Vec2 !a !a
  deriving (Eq, Show, Functor, Foldable, Traversable)

-- | As @float3@, which takes the room of four.
data Vec3 a = Vec3 !a !a !a
  deriving (Eq, Show, Functor, Foldable, Traversable)

-- | As @float4@, or an RGBA pixel.
data Vec4 a = Vec4 !a !a !a !a
  deriving (Eq, Show, Functor, Foldable, Traversable)

-- | As @float8@: its @lo@ and @hi@ halves.
data Vec8 a = Vec8 !(Vec4 a) !(Vec4 a)
  deriving (Eq, Show, Functor, Foldable, Traversable)

-- | As @float16@: its @lo@ and @hi@ halves.
data Vec16 a = Vec16 !(Vec8 a) !(Vec8 a)
  deriving (Eq, Show, Functor, Foldable, Traversable)

lane :: Storable a => Ptr (vector a) -> Int -> IO a
lane = peekElemOff . castPtr

pokeLanes :: (Foldable vector, Storable a) => Ptr (vector a) -> vector a -> IO ()
pokeLanes to = zipWithM_ (pokeElemOff (castPtr to)) [0 ..] . toList
{-# INLINE pokeLanes #-}

instance Storable a => Storable (Vec2 a) where
  sizeOf vector = 2 * elementBytes vector
  alignment = sizeOf
  peek from = Vec2 <$> lane from 0 <*> lane from 1
  poke = pokeLanes

instance Storable a => Storable (Vec3 a) where
  sizeOf vector = 4 * elementBytes vector
  alignment = sizeOf
  peek from = Vec3 <$> lane from 0 <*> lane from 1 <*> lane from 2
  poke = pokeLanes

instance Storable a => Storable (Vec4 a) where
  sizeOf vector = 4 * elementBytes vector
  alignment = sizeOf
  peek from = Vec4 <$> lane from 0 <*> lane from 1 <*> lane from 2 <*> lane from 3
  poke = pokeLanes

instance Storable a => Storable (Vec8 a) where
  sizeOf vector = 8 * elementBytes vector
  alignment = sizeOf
  peek from = Vec8 <$> peekElemOff (castPtr from) 0 <*> peekElemOff (castPtr from) 1
  poke = pokeLanes

instance Storable a => Storable (Vec16 a) where
  sizeOf vector = 16 * elementBytes vector
  alignment = sizeOf
  peek from = Vec16 <$> peekElemOff (castPtr from) 0 <*> peekElemOff (castPtr from) 1
  poke = pokeLanes

instance Element a => Element (Vec2 a) where elementType _ = vectorOf 2 (elementType (Proxy :: Proxy a))

instance Element a => Element (Vec3 a) where elementType _ = vectorOf 3 (elementType (Proxy :: Proxy a))

instance Element a => Element (Vec4 a) where elementType _ = vectorOf 4 (elementType (Proxy :: Proxy a))

instance Element a => Element (Vec8 a) where elementType _ = vectorOf 8 (elementType (Proxy :: Proxy a))

instance Element a => Element (Vec16 a) where elementType _ = vectorOf 16 (elementType (Proxy :: Proxy a))

-- | A @float2@ or a @double2@, with the real part first. It yields to a program's own instance for one of them.
instance {-# OVERLAPPABLE #-} Element a => Element (Complex a) where
  elementType _ = vectorOf 2 (elementType (Proxy :: Proxy a))

instance Element Int8 where elementType _ = ElementType C.CLPOOL_CHAR

instance Element Word8 where elementType _ = ElementType C.CLPOOL_UCHAR

instance Element Int16 where elementType _ = ElementType C.CLPOOL_SHORT

instance Element Word16 where elementType _ = ElementType C.CLPOOL_USHORT

instance Element Int32 where elementType _ = ElementType C.CLPOOL_INT

instance Element Word32 where elementType _ = ElementType C.CLPOOL_UINT

instance Element Int64 where elementType _ = ElementType C.CLPOOL_LONG

instance Element Word64 where elementType _ = ElementType C.CLPOOL_ULONG

-- | An OpenCL @long@.
instance Element Int where elementType _ = ElementType C.CLPOOL_LONG

-- | An OpenCL @ulong@.
instance Element Word where elementType _ = ElementType C.CLPOOL_ULONG

instance Element Half where elementType _ = ElementType C.CLPOOL_HALF

instance Element Float where elementType _ = ElementType C.CLPOOL_FLOAT

instance Element Double where elementType _ = ElementType C.CLPOOL_DOUBLE

instance Element CInt where elementType _ = ElementType C.CLPOOL_INT

instance Element CUInt where elementType _ = ElementType C.CLPOOL_UINT

instance Element CFloat where elementType _ = ElementType C.CLPOOL_FLOAT

instance Element CDouble where elementType _ = ElementType C.CLPOOL_DOUBLE

instance Element CChar where elementType _ = ElementType C.CLPOOL_CHAR

instance Element CSChar where elementType _ = ElementType C.CLPOOL_CHAR

instance Element CUChar where elementType _ = ElementType C.CLPOOL_UCHAR

instance Element CBool where elementType _ = ElementType C.CLPOOL_UCHAR

instance Element CShort where elementType _ = ElementType C.CLPOOL_SHORT

instance Element CUShort where elementType _ = ElementType C.CLPOOL_USHORT

instance Element CLong where elementType _ = ElementType C.CLPOOL_LONG

instance Element CULong where elementType _ = ElementType C.CLPOOL_ULONG

instance Element CLLong where elementType _ = ElementType C.CLPOOL_LONG

instance Element CULLong where elementType _ = ElementType C.CLPOOL_ULONG

instance Element CPtrdiff where elementType _ = ElementType C.CLPOOL_LONG

instance Element CSize where elementType _ = ElementType C.CLPOOL_ULONG

instance Element CIntPtr where elementType _ = ElementType C.CLPOOL_LONG

instance Element CUIntPtr where elementType _ = ElementType C.CLPOOL_ULONG

instance Element CIntMax where elementType _ = ElementType C.CLPOOL_LONG

instance Element CUIntMax where elementType _ = ElementType C.CLPOOL_ULONG
