{-# LANGUAGE CPP #-}
{-# OPTIONS_GHC -O0 #-}

-- | What needs a process of its own. Each case starts this program again as a child.
module ProcessSpec (spec, child) where

import Clpool
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.List (isInfixOf)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (Pool, void, withPool)
import GHC.Stats
import Support
import System.Environment
import System.Exit
import System.Posix hiding (release)
import System.Process
import Test.Hspec

runChild :: [(String, String)] -> String -> IO (ExitCode, String, String)
runChild variables name = do
  program <- getExecutablePath
  inherited <- System.Environment.getEnvironment
  readCreateProcessWithExitCode (proc program ["child", name]) {env = Just (variables ++ inherited)} ""

spec :: Spec
spec = do
  it "finishes the work in flight when main ends" $
    runChild [] "return" `shouldReturn` (ExitSuccess, "saw 5\n", "")
  it "does so on an exit while other threads submit" $
    runChild [] "exit" `shouldReturn` (ExitFailure 3, "saw 5\n", "")
  it "says nothing when its threads go to sleep during the exit" $
    runChild [] "shutdown" `shouldReturn` (ExitSuccess, "saw 5\n", "")
  it "finishes the work in flight while the driver still compiles" $
    runChild [("POCL_KERNEL_CACHE", "0"), ("CLPOOL_CACHE", "off")] "compile" `shouldReturn` (ExitSuccess, "ran\n", "")
  it "waits on a descriptor beyond select's reach" $
    runChild [] "descriptors" `shouldReturn` (ExitSuccess, "[0,1,2,3]\n", "")
  it "refuses calls in a forked child, and goes on in the parent" $
    runChild [] "fork" `shouldReturn` (ExitSuccess, "Just (Exited ExitSuccess)\n[0,1,2,3]\n", "")
  it "collects under pressure, long before the budget is used up" $
    runChild [] "pressure" `shouldReturn` (ExitSuccess, "48\n32\n", "")
  it "frees temporaries under pressure with minor collections alone" $
    runChild [] "temporaries" `shouldReturn` (ExitSuccess, "", "")
  it "makes a fast producer wait, and lets its vectors go" $
    forM_ ["producer", "staged producer"] $ \name -> runChild [] name `shouldReturn` (ExitSuccess, "[4950]\n", "")
  it "reports only what is reachable at close" $ do
    (_, site, report) <- runChild [("CLPOOL_DEBUG", "leaks")] "leak"
    drop 1 (lines report) `shouldSatisfy` \found -> map (("newBuffer at " ++ site) `isInfixOf`) found == [True]

-- | Memory that is unmapped when its C finalizer runs, as it does at exit.
foreignVector :: Int -> IO (MV.IOVector Int32)
foreignVector count = (`MV.unsafeFromForeignPtr0` count) <$> (callocArray count >>= newForeignPtr finalizerFree)

-- | Leaves transfers of such memory waiting behind a slow kernel.
leaveWork :: Pool -> IO ()
leaveWork pool = do
  [dawdle, report] <- mapM (kernel pool) ["dawdle", "report"]
  let count = 10 * mebibyte
  buffer <- newBuffer pool count
  [source, target] <- replicateM 2 (foreignVector count)
  MV.write source (count - 1) 5
  _ <- launchAsync dawdle (range1 1) buffer (200000000 :: Int32)
  _ <- uploadAsync buffer (Lent source)
  _ <- downloadIntoAsync target buffer
  void (launchAsync report (range1 1) buffer (fromIntegral (count - 1) :: Int32))

-- | The first step of an exit, after which threads run a moment longer.
stopEventManagers :: IO ()
#ifdef THREADED
foreign import ccall "ioManagerDie" stopEventManagers' :: IO ()
stopEventManagers = stopEventManagers' >> letOthersRun
#else
stopEventManagers = pure ()
#endif

-- | It needs no event manager.
letOthersRun :: IO ()
letOthersRun = replicateM_ 20 (yield >> usleep 5000)

child :: String -> IO ()
child "return" = openPool defaultConfig >>= leaveWork
child "exit" = do
  pool <- openPool defaultConfig
  leaveWork pool
  replicateM_ 4 . forkIO . handle (\(_ :: ClpoolException) -> pure ()) . forever $
    bufferFromVector pool (counting 1000) >>= downloadAsync >> yield
  threadDelay 10000 >> exitWith (ExitFailure 3)
child "shutdown" = do
  pool <- openPool defaultConfig
  stopEventManagers
  leaveWork pool
  buffer <- newBuffer pool mebibyte :: IO (Buffer Word8)
  _ <- downloadAsync buffer
  _ <- forkIO (finish pool)
  letOthersRun
child "compile" = do
  pool <- openPool defaultConfig
  say <- kernelFromSource pool "kernel void say() { printf(\"ran\\n\"); }" "say"
  void (launchAsync say (range1 1))
child "descriptors" = do
  limits <- getResourceLimit ResourceOpenFiles
  setResourceLimit ResourceOpenFiles limits {softLimit = ResourceLimit 2048}
  replicateM_ 1024 (dup stdError)
  inPool $ \pool -> do
    buffer <- bufferFromVector pool (counting 4)
    behindGate pool buffer (\_ -> downloadAsync buffer >>= \job -> job <$ staysBlocked (await job)) >>= await >>= print
child "fork" = inPool $ \pool -> do
  buffer <- bufferFromVector pool (counting 4)
  job <- behindGate pool buffer $ \_ -> do
    job <- downloadAsync buffer
    forked <- forkProcess $ do
      mapM_ (`refusedAs` (ProcessForked, "fork")) [void (await job), fill buffer 0, finish pool, closePool pool]
      release buffer
      exitImmediately ExitSuccess
    job <$ (getProcessStatus True False forked >>= print)
  await job >>= print
child "pressure" = inPool $ \pool -> do
  let bytes count = newBuffer pool (count * mebibyte) :: IO (Buffer Word8)
      printLive = poolStats pool >>= print . (`div` mebibyte) . statsLiveBytes
  old <- replicateM 3 (bytes 16)
  replicateM_ 2 collectGarbage >> mapM_ bufferInfo old -- from here on only a major collection can free them
  printLive
  bracket (bytes 32) release (const printLive)
child "temporaries" = inPool $ \pool -> do
  majorsBefore <- major_gcs <$> getRTSStats
  replicateM_ 100 (newBuffer pool (8 * mebibyte) :: IO (Buffer Word8))
  getRTSStats >>= (`shouldSatisfy` (<= majorsBefore + 2)) . major_gcs
  poolStats pool >>= (`shouldSatisfy` (<= 256 * mebibyte)) . statsPeakRequestedBytes
child "producer" = produce Direct 64
child "staged producer" = produce Staged 128
child "leak" = do
  pool <- openPool defaultConfig
  _ <- bufferFromVector pool (counting 4) >>= download
  kept <- putStr here >> newBuffer pool 4 :: IO (Buffer Float)
  finish pool >> closePool pool >> release kept
child name = die ("no child called " ++ name)

-- | Lends fresh vectors faster than the device takes them. The limit is in mebibytes.
produce :: TransferPath -> Int -> IO ()
produce path limit = withPoolOf defaultConfig {configTransfer = Just path} $ \pool -> do
  tally <- kernel pool "tally"
  total <- bufferFromVector pool (V.singleton (0 :: Int32))
  forM_ [0 .. 99] $ \value -> do
    _ <- launchAsync tally (range1 1) (V.replicate (4 * mebibyte) (value :: Word8)) (5000000 :: Int32) total
    poolStats pool >>= (`shouldSatisfy` (<= limit `div` 4 + 1)) . statsOperationsInFlight
  getRTSStats >>= (`shouldSatisfy` (< (limit + 36) * mebibyte)) . fromIntegral . max_live_bytes
  download total >>= print
