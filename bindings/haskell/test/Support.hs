{-# OPTIONS_GHC -O0 #-}

-- | Pools, kernels and expectations that the specs share.
module Support where

import Clpool
import Clpool.Interop
import Control.Concurrent
import Control.Concurrent.Async (withAsync)
import Control.Exception
import Control.Monad
import Data.IORef
import Data.List (isInfixOf)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (Pool, void, withPool)
import qualified Foreign.Concurrent as Concurrent
import GHC.Stack
import OpenCL
import System.Mem (performMajorGC)
import System.Timeout (timeout)
import Test.Hspec

-- | Validated afterwards.
withPoolOf :: Config -> (Pool -> IO a) -> IO a
withPoolOf config test = withPool config $ \pool -> test pool <* finish pool <* validatePool pool

inPool :: (Pool -> IO a) -> IO a
inPool = withPoolOf defaultConfig

tight :: Int -> Int -> Config
tight budget operations = defaultConfig {configBudget = Just budget, configMaxOperations = Just operations}

onBothPaths :: SpecWith Pool -> Spec
onBothPaths specs = forM_ [Direct, Staged] $ \path ->
  describe (show path) $ around (withPoolOf defaultConfig {configTransfer = Just path}) specs

kernel :: Pool -> String -> IO Kernel
kernel pool = kernelFromFile pool "test/kernels.cl"

counting :: Int -> V.Vector Int32
counting = V.enumFromN 0

mebibyte :: Int
mebibyte = 1024 * 1024

-- | Holds back all work on the buffer until the action ends or opens the gate that it is given.
behindGate :: Pool -> Buffer a -> (IO () -> IO b) -> IO b
behindGate pool buffer action = withUserEvent pool $ \event open -> orderAfter buffer [event] >> action open

withUserEvent :: Pool -> (Ptr ClEvent -> IO () -> IO a) -> IO a
withUserEvent pool action = do
  event <- poolContext pool >>= created . clCreateUserEvent
  isOpen <- newIORef False
  let open = atomicModifyIORef' isOpen (True,) >>= (`unless` must (clSetUserEventStatus event 0))
  action event open `finally` (open >> must (clReleaseEvent event))

whileCollecting :: IO a -> IO a
whileCollecting = withAsync (forever (performMajorGC >> threadDelay 2000)) . const

-- | Counting numbers whose finalizer records what they had become.
mortal :: IORef [[Int32]] -> IO (MV.IOVector Int32)
mortal graves = do
  memory <- newArray [0 .. 3]
  let bury = peekArray 4 memory >>= \cells -> atomicModifyIORef' graves (\dead -> (cells : dead, ()))
  (`MV.unsafeFromForeignPtr0` 4) <$> Concurrent.newForeignPtr memory (bury >> fillBytes memory 255 16 >> free memory)

-- | Hands a new value from one finalizer to another. The action runs while each is all that holds it.
throughFinalizers :: IO a -> IO () -> IO a
throughFinalizers make meanwhile = do
  [first, second, third] <- replicateM 3 newEmptyMVar
  make >>= putMVar first
  forM_ [(first, second), (second, third)] $ \(from, to) -> do
    [hasStarted, mayEnd] <- replicateM 2 newEmptyMVar
    owner <- newIORef ()
    _ <- takeMVar from >>= \value -> mkWeakIORef owner (putMVar hasStarted () >> takeMVar mayEnd >> putMVar to value)
    eventually (not <$> isEmptyMVar hasStarted)
    collectGarbage >> meanwhile >> putMVar mayEnd ()
  takeMVar third

-- | The action throws that kind of error, with those words in its message.
refusedAs :: HasCallStack => IO a -> (ErrorKind, String) -> Expectation
refusedAs action (kind, words') = do
  problem <- thrownBy action
  (errorKind problem, errorMessage problem) `shouldSatisfy` \(got, message) -> got == kind && words' `isInfixOf` message

infix 1 `refusedAs`

thrownBy :: HasCallStack => IO a -> IO ClpoolException
thrownBy action = try action >>= either pure (const (expectationFailure "nothing was thrown" >> fail "unreachable"))

staysBlocked :: HasCallStack => IO a -> Expectation
staysBlocked action = timeout 30000 (void action) `shouldReturn` Nothing

eventually :: HasCallStack => IO Bool -> Expectation
eventually condition = timeout 20000000 loop `shouldReturn` Just ()
  where
    loop = collectGarbage >> condition >>= (`unless` (threadDelay 1000 >> loop))

-- | The caller's file and line, as labels show them.
here :: HasCallStack => String
here = concat [srcLocFile place ++ ":" ++ show (srcLocStartLine place) | (_, place) <- take 1 (getCallStack callStack)]
