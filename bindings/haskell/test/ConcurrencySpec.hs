{-# OPTIONS_GHC -O0 #-}

module ConcurrencySpec (spec) where

import Clpool
import Control.Concurrent
import Control.Concurrent.Async
import Control.Exception
import Control.Monad
import Data.Int (Int32)
import qualified Data.Vector.Storable as V
import Support
import Test.Hspec

-- | Runs the action again and again, and kills it each time after a different delay.
killedAtRandom :: Int -> Int -> IO () -> IO ()
killedAtRandom times longest action = forM_ [1 .. times] $ \turn ->
  withAsync (forever action) $ \victim -> do
    if even turn then replicateM_ (turn `mod` 23) yield else threadDelay (turn * 7919 `mod` longest)
    cancel victim
    wait victim `catch` \AsyncCancelled -> pure ()

spec :: Spec
spec = do
  forM_ [Direct, Staged] $ \path -> it ("shares one small pool among 64 threads, " ++ show path) $ do
    let config = (tight (4 * mebibyte) 32) {configTransfer = Just path}
        count = 4096
    withPoolOf config $ \pool -> whileCollecting $ do
      [add, total] <- mapM (kernel pool) ["add", "sum"]
      forConcurrently_ [1 .. 64] $ \thread -> forM_ [1 .. 10] $ \turn -> do
        buffer <- bufferFromVector pool (V.enumFromN thread count)
        _ <- launchAsync add (range1 count) buffer (turn :: Int32)
        sums <- launch total (range1 count) buffer (counting count) (Out count)
        (thread, turn, sums == V.enumFromStepN (thread + turn) 2 count) `shouldBe` (thread, turn, True)

  it "lets 64 threads wait for one job" . inPool $ \pool -> do
    buffer <- bufferFromVector pool (counting 4)
    behindGate pool buffer $ \open -> do
      job <- ("done" <$) <$> fillAsync buffer 0
      fst <$> concurrently (replicateConcurrently 64 (await job)) (threadDelay 20000 >> open)
        `shouldReturn` replicate 64 "done"

  it "throws, or gives the right data, when another thread releases the buffer" . inPool $ \pool -> replicateM_ 100 $ do
    buffer <- bufferFromVector pool (counting 64)
    let usurp = yield >> release buffer >> bufferFromVector pool (V.replicate 64 (0 :: Int32))
    concurrently_ usurp (forever (download buffer `shouldReturn` counting 64) `refusedAs` (InvalidHandle, "released"))

  it "leaks nothing and stays right under asynchronous exceptions" $
    withPoolOf (tight mebibyte 4) $ \pool -> do
      add <- kernel pool "add"
      shared <- bufferFromVector pool (counting 4096)
      withLeakCheck . killedAtRandom 300 4000 $ do
        launch add (range1 4096) (InOut (counting 4096)) (1 :: Int32) `shouldReturn` V.enumFromN 1 4096
        withMapping ReadOnly shared V.freeze `shouldReturn` counting 4096
        jobs <- replicateM 6 (bufferFromVector pool (counting 20000) >>= downloadAsync)
        (== counting 20000) . fst <$> awaitAny jobs `shouldReturn` True
        region <- newStaging pool 4096
        _ <- downloadIntoAsync region shared
        (stagingVector ReadOnly region >>= V.freeze) `shouldReturn` counting 4096
      download shared `shouldReturn` counting 4096

  it "leaks no pool under asynchronous exceptions" . withLeakCheck . killedAtRandom 40 10000 $
    withPool defaultConfig $ \pool -> (bufferFromVector pool (counting 4) >>= download) `shouldReturn` counting 4
