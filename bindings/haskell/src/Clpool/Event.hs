-- | The OpenCL events of a job.
module Clpool.Event (jobEvents) where

import Clpool.Handle
import Clpool.Job
import Clpool.Pool
import qualified Clpool.Raw as C
import Control.Exception (bracket, evaluate, mask_, onException)
import Control.Monad (foldM, void)
import Foreign hiding (void)
import GHC.Stack (HasCallStack)
import System.Posix.DynamicLinker

-- | A @cl_event@ for the end of each of the job's operations on the device; pass each to @clReleaseEvent@. A
-- download's bytes may reach the host later. Waits only until the work has been handed to the driver.
jobEvents :: HasCallStack => Job a -> IO [Ptr C.ClEvent]
jobEvents job = do
  _ <- evaluate (length operations)
  mask_ (reverse <$> foldM addEvent [] operations)
  where
    operations = jobOperations job
    addEvent earlier operation = (: earlier) <$> eventOf operation `onException` mapM_ releaseEvent earlier
    eventOf operation = withHandle operation $ \raw -> alloca $ \event ->
      persist (handlePool operation) (C.clpool_op_event raw 0 event) >> peek event

foreign import ccall safe "dynamic" callRelease :: FunPtr (Ptr C.ClEvent -> IO Int32) -> Ptr C.ClEvent -> IO Int32

-- | The C library has loaded OpenCL already. To link with it would need its development files.
releaseEvent :: Ptr C.ClEvent -> IO ()
releaseEvent event = bracket (dlopen "libOpenCL.so.1" [RTLD_LAZY]) dlclose $ \loader ->
  dlsym loader "clReleaseEvent" >>= void . (`callRelease` event)
