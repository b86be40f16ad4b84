-- | Unboxed vectors in and out. One is a kernel argument as it is. The garbage collector may move them, so each is
-- copied once on the host, which a storable vector never is.
module Clpool.Unboxed
  ( OutUnboxed (..),
    bufferFromUnboxed,
    downloadUnboxed,
  )
where

import Clpool.Argument
import Clpool.Buffer
import Clpool.Element
import Clpool.Memory
import Clpool.Pool
import Clpool.Transfer
import Control.Monad ((<$!>))
import Data.Vector.Unboxed (Unbox, Vector, convert)
import GHC.Stack (HasCallStack)

-- | As 'Out', but the launch gives an unboxed vector.
newtype OutUnboxed a = OutUnboxed Int

instance (Element a, Unbox a) => KernelArg (OutUnboxed a) where
  type Output (OutUnboxed a) = Vector a
  kernelArg (OutUnboxed count) = convert <$> kernelArg (Out count :: Out a)
  {-# INLINE kernelArg #-}

-- | As 'bufferFromVector'.
bufferFromUnboxed :: (HasCallStack, Element a, Unbox a) => Pool -> Vector a -> IO (Buffer a)
bufferFromUnboxed pool = bufferFromVector pool . convert
{-# INLINE bufferFromUnboxed #-}

-- | As 'download'.
downloadUnboxed :: (HasCallStack, DeviceMemory from, Element a, Unbox a) => from a -> IO (Vector a)
downloadUnboxed from = convert <$!> download from
{-# INLINE downloadUnboxed #-}
