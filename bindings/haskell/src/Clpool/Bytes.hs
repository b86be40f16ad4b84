-- | Strict @ByteString@s in and out, with no copy. One is a kernel argument as it is, for a pointer to @uchar@.
module Clpool.Bytes
  ( OutBytes (..),
    vectorFromBytes,
    vectorToBytes,
  )
where

import Clpool.Argument
import Clpool.Error
import Control.Exception (throw)
import Data.ByteString (ByteString)
import Data.ByteString.Internal (fromForeignPtr, toForeignPtr)
import Data.Vector.Storable (Vector)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Foreign
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)
import GHC.Stack (HasCallStack)
import System.IO.Unsafe (unsafeDupablePerformIO)

-- | As 'Out', for so many bytes, which the launch gives as a 'ByteString'.
newtype OutBytes = OutBytes Int

instance KernelArg OutBytes where
  type Output OutBytes = ByteString
  kernelArg (OutBytes count) = vectorToBytes <$> kernelArg (Out count :: Out Word8)

-- | The same memory as elements, of which it must hold a whole number. It is copied only if it is misaligned for them.
vectorFromBytes :: forall a. (HasCallStack, Storable a) => ByteString -> Vector a
vectorFromBytes bytes
  | each < 1 || size `mod` each /= 0 =
    throw . failure OutOfRange $ show size ++ " bytes are no whole number of elements of " ++ show each ++ " bytes"
  | alignPtr address (alignment (undefined :: a)) == address = V.unsafeFromForeignPtr0 start count
  | otherwise = unsafeDupablePerformIO $ do
    aligned <- MV.unsafeNew count
    MV.unsafeWith aligned $ \to -> withForeignPtr start $ \from -> copyBytes to from size
    V.unsafeFreeze aligned
  where
    (memory, offset, size) = toForeignPtr bytes
    start = memory `plusForeignPtr` offset
    address = unsafeForeignPtrToPtr start
    each = sizeOf (undefined :: a)
    count = size `div` each

-- | The same memory as bytes.
vectorToBytes :: forall a. Storable a => Vector a -> ByteString
vectorToBytes vector = fromForeignPtr (castForeignPtr memory) 0 (count * sizeOf (undefined :: a))
  where
    (memory, count) = V.unsafeToForeignPtr0 vector
