{-# OPTIONS_GHC -O0 #-}

-- | The few OpenCL calls with which the tests play other code.
module OpenCL where

import Clpool (Pool)
import Clpool.Interop
import Control.Exception (bracket)
import Control.Monad (unless)
import Data.ByteString.Internal (ByteString, create)
import Foreign hiding (Pool)
import Foreign.C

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

foreign import ccall
  clEnqueueBarrierWithWaitList :: Ptr ClCommandQueue -> Word32 -> Ptr (Ptr ClEvent) -> Ptr () -> IO Int32

foreign import ccall clGetEventInfo :: Ptr ClEvent -> Word32 -> CSize -> Ptr a -> Ptr () -> IO Int32

foreign import ccall
  clCreateProgramWithSource :: Ptr ClContext -> Word32 -> Ptr CString -> Ptr () -> Ptr Int32 -> IO (Ptr Program)

foreign import ccall clBuildProgram :: Ptr Program -> Word32 -> Ptr () -> CString -> Ptr () -> Ptr () -> IO Int32

foreign import ccall clGetProgramInfo :: Ptr Program -> Word32 -> CSize -> Ptr a -> Ptr () -> IO Int32

foreign import ccall clReleaseProgram :: Ptr Program -> IO Int32

foreign import ccall clCreateKernel :: Ptr Program -> CString -> Ptr Int32 -> IO (Ptr ClKernel)

foreign import ccall clReleaseKernel :: Ptr ClKernel -> IO Int32

data Program

eventReferenceCount, programBinarySizes, programBinaries :: Word32
eventReferenceCount = 0x11D2
programBinarySizes = 0x1165
programBinaries = 0x1166

referencesOf :: Ptr ClEvent -> IO Word32
referencesOf event = alloca $ \count -> must (clGetEventInfo event eventReferenceCount 4 count nullPtr) >> peek count

-- | Builds the kernel called k in the pool's context, and gives it with its program's binary.
withOwnKernel :: Pool -> String -> (Ptr ClKernel -> ByteString -> IO a) -> IO a
withOwnKernel pool source use = bracket newProgram (must . clReleaseProgram) $ \program -> do
  withCString "-cl-kernel-arg-info" $ \options -> must (clBuildProgram program 0 nullPtr options nullPtr nullPtr)
  size <- alloca $ \size -> must (clGetProgramInfo program programBinarySizes 8 size nullPtr) >> peek size
  binary <- create size . flip with $ \binaries -> must (clGetProgramInfo program programBinaries 8 binaries nullPtr)
  bracket (withCString "k" (created . clCreateKernel program)) (must . clReleaseKernel) (`use` binary)
  where
    newProgram = do
      context <- poolContext pool
      withCString source . flip with $ \text -> created (clCreateProgramWithSource context 1 text nullPtr)

copyHostPointer :: Word64
copyHostPointer = 32

must :: IO Int32 -> IO ()
must call = call >>= \code -> unless (code == 0) (fail ("OpenCL error " ++ show code))

created :: (Ptr Int32 -> IO a) -> IO a
created make = alloca $ \code -> make code <* must (peek code)
