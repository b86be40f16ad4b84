{-# OPTIONS_GHC -O0 #-}

module JobSpec (spec) where

import Clpool
import Control.Concurrent.Async (wait, withAsync)
import Control.Monad
import Data.Int (Int32)
import Data.List (isPrefixOf)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Support
import System.Timeout (timeout)
import Test.Hspec

spec :: Spec
spec = do
  it "submits with no wait, times out, polls, and gives its result again and again" . inPool $ \pool -> do
    add <- kernel pool "add"
    buffer <- newBuffer pool 4
    job <- behindGate pool buffer $ \_ -> do
      _ <- uploadAsync buffer (counting 4)
      launched <- launchAsync add (range1 4) buffer (1 :: Int32)
      job <- fmap V.sum <$> downloadAsync buffer
      mapM_ staysBlocked [await launched, void (await job), finish pool]
      poll job `shouldReturn` Nothing
      pure job
    replicateM 2 (await job) `shouldReturn` [10, 10]
    poll job `shouldReturn` Just 10

  it "takes one token, however often a wait is interrupted" . inPool $ \pool -> do
    buffer <- newBuffer pool 4 :: IO (Buffer Int32)
    behindGate pool buffer $ \_ -> do
      since <- leakCheckpoint
      job <- fillAsync buffer 0
      replicateM_ 20 (timeout 1000 (await job))
      staysBlocked (await job)
      length . filter ("token" `isPrefixOf`) <$> leakReport (Just pool) since `shouldReturn` 1

  it "lets other threads run and collect while one waits" . inPool $ \pool -> do
    buffer <- bufferFromVector pool (counting 4)
    behindGate pool buffer $ \open -> withAsync (download buffer) $ \waiter -> do
      staysBlocked (wait waiter)
      collectGarbage >> open
      wait waiter `shouldReturn` counting 4

  it "combines jobs of two pools, and finds the first to end" . inPool $ \one -> inPool $ \other -> do
    slow <- bufferFromVector one (counting 1)
    quick <- bufferFromVector other (counting 2)
    behindGate one slow $ \openSlow -> behindGate other quick $ \openQuick -> do
      jobs <- mapM (fmap (fmap V.length) . downloadAsync) [slow, quick]
      let both = sum <$> sequenceA jobs
      staysBlocked (awaitAny (both : jobs))
      withAsync (awaitAny (both : jobs)) $ \waiter -> do
        staysBlocked (wait waiter) >> openQuick
        (first, rest) <- wait waiter
        first `shouldBe` 2
        mapM poll rest `shouldReturn` [Nothing, Nothing]
        openSlow
        mapM await rest `shouldReturn` [3, 1]

  it "has pure jobs, and refuses to wait for one of none" $ do
    poll (pure "now") `shouldReturn` Just "now"
    awaitAny [] `refusedAs` (InvalidArgument, "at least one")

  it "sleeps as a green thread at the limit of work in flight" $
    withPoolOf defaultConfig {configMaxOperations = Just 8} $ \pool -> do
      add <- kernel pool "add"
      buffer <- bufferFromVector pool (counting 4)
      finish pool -- or the upload's end would make room
      behindGate pool buffer $ \open ->
        withAsync (replicateM_ 100 (launchAsync add (range1 4) buffer (1 :: Int32))) $ \submitter -> do
          eventually ((> 0) . statsStalls <$> poolStats pool)
          staysBlocked (fillAsync buffer 0) >> open >> wait submitter
      download buffer `shouldReturn` V.enumFromN 100 4

  it "gives the device's times of a job and of the pool" $
    withPoolOf defaultConfig {configTiming = True} $ \pool -> do
      dawdle <- kernel pool "dawdle"
      buffer <- newBuffer pool mebibyte :: IO (Buffer Int32)
      filled <- fillAsync buffer 1
      launched <- launchAsync dawdle (range1 1) buffer (100000 :: Int32)
      [ofFill, ofLaunch, ofBoth, ofNone] <- mapM jobTimes [filled, launched, filled *> launched, pure ()]
      let kinds = [timesUploadNanoseconds, timesKernelNanoseconds, timesDownloadNanoseconds, timesCopyNanoseconds]
      [[kind times > 0 | kind <- kinds] | times <- [ofFill, ofLaunch]]
        `shouldBe` [[False, False, False, True], [False, True, False, False]]
      [Just (start, _), Just (_, end)] <- pure (map timesSpanNanoseconds [ofFill, ofLaunch])
      map timesSpanNanoseconds [ofBoth, ofNone] `shouldBe` [Just (start, end), Nothing]
      ofPool <- finish pool >> statsDeviceTimes <$> poolStats pool
      map ($ ofPool) kinds `shouldBe` map ($ ofBoth) kinds

  it "refuses times with no wait where timing is off" . inPool $ \pool -> do
    buffer <- bufferFromVector pool (counting 4)
    behindGate pool buffer $ \_ -> (fillAsync buffer 0 >>= jobTimes) `refusedAs` (Unsupported, "timing")

  it "waits to copy a source that a download has yet to write" . inPool $ \pool -> do
    from <- bufferFromVector pool (counting 4)
    to <- newBuffer pool 4
    between <- MV.new 4
    behindGate pool from $ \open -> do
      _ <- downloadIntoAsync between from
      withAsync (uploadAsync to between) $ \uploader -> staysBlocked (wait uploader) >> open >> void (wait uploader)
    download to `shouldReturn` counting 4
