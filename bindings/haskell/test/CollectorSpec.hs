{-# OPTIONS_GHC -O0 #-}

module CollectorSpec (spec) where

import Clpool
import Control.Concurrent (threadDelay)
import Control.Monad
import Data.IORef
import Data.List (permutations)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (Pool, void, withPool)
import GHC.Stats
import Support
import System.Mem (performMajorGC, performMinorGC)
import Test.Hspec

spec :: Spec
spec = do
  onBothPaths rooting
  freeing

rooting :: SpecWith Pool
rooting = forM_ cases $ \(name, start, inBuffer, onHost) -> it ("keeps " ++ name ++ " alive") $ \pool -> do
  graves <- newIORef []
  buffer <- bufferFromVector pool (V.replicate 4 7)
  look <- kernel pool "peek"
  behindGate pool buffer $ \_ -> do
    mortal graves >>= void . start look buffer
    replicateM_ 4 (threadDelay 15000 >> collectGarbage)
    readIORef graves `shouldReturn` []
  eventually (not . null <$> readIORef graves)
  readIORef graves `shouldReturn` [onHost]
  V.toList <$> download buffer `shouldReturn` inBuffer
  where
    (counted, sevens) = ([0 .. 3], replicate 4 7)
    copySquare :: (Writable to, Memory from) => to Int32 -> from Int32 -> IO (Job ())
    copySquare to from = copyBoxAsync (cornerOf to (0, 0, 0)) (cornerOf from (0, 0, 0)) (Extent2 2 2)
    cases :: [(String, Kernel -> Buffer Int32 -> MV.IOVector Int32 -> IO (Job ()), [Int32], [Int32])]
    cases =
      [ ("an upload's vector", \_ buffer -> V.unsafeFreeze >=> uploadAsync buffer, counted, counted),
        ("a download's vector", \_ buffer host -> downloadIntoAsync host buffer, sevens, sevens),
        ("a box's source", \_ buffer host -> copySquare buffer (Lent host), counted, counted),
        ("a box's destination", \_ buffer host -> copySquare host buffer, sevens, sevens),
        ("a kernel's input", \look buffer host -> launchAsync look (range1 4) (Lent host) buffer, counted, counted),
        ("a kernel's output", \look buffer host -> launchAsync look (range1 4) buffer (Into host), sevens, sevens)
      ]

freeing :: Spec
freeing = do
  it "keeps no vector of a refused call" . inPool $ \pool -> do
    graves <- newIORef []
    buffer <- withBuffer pool 4 pure
    (mortal graves >>= uploadAsync buffer . Lent) `refusedAs` (InvalidHandle, "released")
    eventually (not . null <$> readIORef graves)

  it "lets a launch's inputs go while its job is still held" . inPool $ \pool -> do
    graves <- newIORef []
    total <- kernel pool "sum"
    job <- do
      buffer <- bufferFromVector pool (counting 4)
      vector <- mortal graves
      launchAsync total (range1 4) buffer (Lent vector) (Out 4)
    eventually (not . null <$> readIORef graves)
    eventually ((== 0) . statsLiveBytes <$> poolStats pool)
    await job `shouldReturn` V.map (* 2) (counting 4)

  it "runs through 100 budgets of dead buffers, with work in flight" $
    withPoolOf defaultConfig {configBudget = Just (4 * mebibyte)} $ \pool -> forM_ [1 .. 400] $ \step -> do
      buffer <- newBuffer pool (mebibyte `div` 4 + step `mod` 3 * 40000)
      _ <- withView 0 4 buffer (`fillAsync` step32 step)
      when (step `mod` 50 == 0) $ withView 0 4 buffer download `shouldReturn` V.replicate 4 (step32 step)

  it "runs through 100 budgets of dead staging regions" $
    withPoolOf defaultConfig {configStagingBudget = Just (8 * mebibyte)} $ \pool -> do
      replicateM_ 400 (newStaging pool (2 * mebibyte) :: IO (Staging Word8))
      poolStats pool >>= (`shouldSatisfy` (<= 8 * mebibyte)) . statsStagingLiveBytes

  -- The path is set, since a kernel that uses its vector in place takes no buffer.
  it "collects for a launch's own buffers, and throws when the living fill the budget" $
    withPoolOf defaultConfig {configBudget = Just mebibyte, configTransfer = Just Direct} $ \pool -> do
      add <- kernel pool "add"
      hog <- newBuffer pool mebibyte :: IO (Buffer Word8)
      launch add (range1 4) (InOut (counting 4)) (1 :: Int32) `refusedAs` (OutOfMemory, "budget")
      bufferCapacityBytes <$> bufferInfo hog `shouldReturn` mebibyte
      launch add (range1 4) (InOut (counting 4)) (1 :: Int32) `shouldReturn` V.enumFromN 1 4

  it "does not collect at every call when the pressure stays high" $
    withPoolOf defaultConfig {configBudget = Just mebibyte} $ \pool -> do
      hog <- newBuffer pool mebibyte :: IO (Buffer Word8)
      collectionsBefore <- major_gcs <$> getRTSStats
      regions <- replicateM 2000 (newStaging pool 128 :: IO (Staging Word8))
      getRTSStats >>= (`shouldSatisfy` (< 500)) . subtract collectionsBefore . major_gcs
      mapM_ unsafeReleaseStaging regions >> release hog

  it "keeps a staging vector alive by itself, past the pool's close" $ do
    vector <- withPool defaultConfig $ \pool -> do
      region <- newStaging pool mebibyte
      bufferFromVector pool (counting mebibyte) >>= downloadInto region
      stagingVector ReadOnly region
    replicateM_ 3 (collectGarbage >> threadDelay 5000)
    (== counting mebibyte) <$> V.freeze vector `shouldReturn` True

  it "keeps a staging vector that only finalizers hold, and frees it after them" . inPool $ \pool -> do
    let liveBytes = statsStagingLiveBytes <$> poolStats pool
        make = newStaging pool mebibyte >>= stagingVector WriteOnly >>= \vector -> vector <$ MV.set vector (7 :: Word8)
    (throughFinalizers make (liveBytes `shouldReturn` mebibyte) >>= (`MV.read` 1000)) `shouldReturn` 7
    -- The runtime's own collections must do, without the help of collectGarbage.
    let collect = performMajorGC >> threadDelay 1000 >> liveBytes >>= \bytes -> when (bytes > 0) collect
    collect

  it "collects dead buffers rather than spill them, and spills living ones" $
    withPoolOf (tight (4 * mebibyte) 64) {configSpillBudget = Just (64 * mebibyte)} $ \pool -> do
      let make value = newBuffer pool (mebibyte `div` 4) >>= \buffer -> buffer <$ fill buffer (value :: Int32)
      replicateM_ 10 $ do
        old <- mapM make [1 .. 3]
        replicateM_ 2 performMinorGC >> mapM_ bufferInfo old
      statsWrittenBackBytes <$> poolStats pool `shouldReturn` 0
      living <- mapM make [1 .. 8]
      poolStats pool >>= (`shouldSatisfy` (> 0)) . statsSpilledBytes
      map V.last <$> mapM download living `shouldReturn` [1 .. 8]

  it "keeps a pool open for its children, and closes it after them" $ do
    since <- leakCheckpoint
    buffer <- openPool defaultConfig >>= (`bufferFromVector` counting 4)
    replicateM_ 3 (collectGarbage >> threadDelay 5000)
    download buffer `shouldReturn` counting 4
    eventually (null <$> leakReport Nothing since)

  it "survives every order of release, with work pending" . forM_ (permutations [0 .. 2]) $ \order -> do
    pool <- openPool defaultConfig
    add <- kernel pool "add"
    buffer <- bufferFromVector pool (counting 4)
    job <- behindGate pool buffer $ \_ -> do
      job <- launchAsync add (range1 4) buffer (1 :: Int32) >> downloadAsync buffer
      forM_ order $ \next -> [release add, release buffer, staysBlocked (closePool pool)] !! next >> collectGarbage
      pure job
    await job `shouldReturn` V.enumFromN 1 4
  where
    step32 = fromIntegral :: Int -> Int32
