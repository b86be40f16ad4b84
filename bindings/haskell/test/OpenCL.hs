-- | The few OpenCL calls with which the tests play other code.
module OpenCL where

import Clpool.Interop
import Control.Monad (unless)
import Foreign
import Foreign.C.Types

foreign import ccall clCreateUserEvent :: Ptr ClContext -> Ptr Int32 -> IO (Ptr ClEvent)

foreign import ccall clSetUserEventStatus :: Ptr ClEvent -> Int32 -> IO Int32

foreign import ccall clReleaseEvent :: Ptr ClEvent -> IO Int32

foreign import ccall clCreateBuffer :: Ptr ClContext -> Word64 -> CSize -> Ptr a -> Ptr Int32 -> IO (Ptr ClMem)

foreign import ccall clReleaseMemObject :: Ptr ClMem -> IO Int32

foreign import ccall
  clCreateCommandQueue :: Ptr ClContext -> Ptr ClDeviceId -> Word64 -> Ptr Int32 -> IO (Ptr ClCommandQueue)

foreign import ccall clReleaseCommandQueue :: Ptr ClCommandQueue -> IO Int32

foreign import ccall
  clEnqueueCopyBuffer ::
    Ptr ClCommandQueue ->
    Ptr ClMem ->
    Ptr ClMem ->
    CSize ->
    CSize ->
    CSize ->
    Word32 ->
    Ptr () ->
    Ptr (Ptr ClEvent) ->
    IO Int32

copyHostPointer :: Word64
copyHostPointer = 32

must :: IO Int32 -> IO ()
must call = call >>= \code -> unless (code == 0) (fail ("OpenCL error " ++ show code))

created :: (Ptr Int32 -> IO a) -> IO a
created create = alloca $ \code -> create code <* must (peek code)
