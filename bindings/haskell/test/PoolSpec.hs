{-# OPTIONS_GHC -O0 #-}

module PoolSpec (spec) where

import Clpool
import Control.Concurrent.Async (wait, withAsync)
import Control.Exception
import Control.Monad
import Data.Int (Int32)
import Data.List (isInfixOf)
import qualified Data.Vector.Storable as V
import Data.Version (versionBranch)
import Support
import System.Directory
import System.FilePath ((</>))
import System.Posix.Temp (mkdtemp)
import Test.Hspec

withFolder :: (FilePath -> IO a) -> IO a
withFolder = bracket (getTemporaryDirectory >>= mkdtemp . (</> "clpool")) removeDirectoryRecursive

spilling :: Config
spilling = defaultConfig {configBudget = Just (4 * mebibyte), configSpillBudget = Just (32 * mebibyte)}

-- | The pool must report the route, and the path that it falls back on.
withForcedRoute :: ForcedRoute -> TransferPath -> (Pool -> Expectation) -> Expectation
withForcedRoute route path test = withPoolOf defaultConfig {configForcedRoute = Just route} $ \pool -> do
  (poolForcedRoute pool, poolTransferPath pool) `shouldBe` (Just route, path)
  test pool

-- | The shared kernels will not do: their program prints, which rules out merging, and has wide vector types, whose
-- alignment rules out wrapping.
doubleBatches :: Pool -> Expectation
doubleBatches pool = do
  double <- kernelFromSource pool source "twice"
  let batches = [V.enumFromN start 1024 | start <- [1 .. 64 :: Int32]]
  jobs <- forM batches $ \batch -> launchAsync double (range1 1024) batch (Out 1024)
  (== map (V.map (* 2)) batches) <$> mapM await jobs `shouldReturn` True
  where
    source :: String
    source = "kernel void twice(global const int *x, global int *y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"

spec :: Spec
spec = do
  it "opens a listed device by id, index and name" $ do
    device : _ <- listDevices
    deviceMaxBufferBytes device `shouldSatisfy` \bytes -> bytes > 0 && bytes <= deviceMemoryBytes device
    -- These are the least that OpenCL allows.
    forM_ [(deviceComputeUnits, 1), (deviceMaxGroupSize, 1), (deviceLocalBytes, 32768), (deviceConstantBytes, 65536)] $
      \(query, least) -> query device `shouldSatisfy` (>= least)
    forM_ [DeviceWithId (deviceId device), DeviceMatching "0", DeviceMatching (deviceName device)] $ \choice ->
      withPool defaultConfig {configDevice = Just choice} $ \pool -> poolDevice pool `shouldBe` device
    withPool defaultConfig {configDevice = Just (DeviceOfKind (deviceKind device))} $ \pool ->
      deviceKind (poolDevice pool) `shouldBe` deviceKind device

  it "names the setting that it refuses" $ do
    openPool defaultConfig {configDevice = Just (DeviceMatching "größer")} `refusedAs` (NoDevice, "größer")
    openPool defaultConfig {configBudget = Just 0} `refusedAs` (InvalidArgument, "configBudget")
    openPool defaultConfig {configWorkers = Just (2 ^ (32 :: Int))} `refusedAs` (InvalidArgument, "configWorkers")
    openPool defaultConfig {configComputeStreams = Just 0} `refusedAs` (InvalidArgument, "configComputeStreams")
    openPool defaultConfig {configComputeStreams = Just 65} `refusedAs` (InvalidArgument, "compute_streams")
    openPool defaultConfig {configSpillBudget = Just 0} `refusedAs` (InvalidArgument, "configSpillBudget")
    openPool defaultConfig {configRegisteredBudget = Just 0} `refusedAs` (InvalidArgument, "configRegisteredBudget")
    openPool defaultConfig {configTransfer = Just Staged, configForcedRoute = Just ForcePinned}
      `refusedAs` (InvalidArgument, "configForcedRoute")
    openPool defaultConfig {configTrimDelay = Just (TrimAfterMilliseconds 0)}
      `refusedAs` (InvalidArgument, "configTrimDelay")
    openPool defaultConfig {configLabel = Just "a\0b"} `refusedAs` (InvalidArgument, "NUL")
    openPool defaultConfig {configTrace = Just "test/absent/trace.json"} `refusedAs` (FileError, "absent")

  it "passes its settings on" $ do
    let config = defaultConfig {configBudget = Just mebibyte, configTransfer = Just Staged}
    withPoolOf config {configDebug = [PoisonMemory]} $ \pool -> do
      (poolTransferPath pool, poolForcedRoute pool, poolDebugChecks pool) `shouldBe` (Staged, Nothing, [PoisonMemory])
      statsBudget <$> poolStats pool `shouldReturn` mebibyte
      (newBuffer pool 3 >>= download) `shouldReturn` V.replicate 3 (Half 0xDBDB)

  it "forces pinning" . withForcedRoute ForcePinned Staged $ doubleBatches

  it "forces merging, and counts the launches" . withForcedRoute ForceMerged Staged $ \pool ->
    eventually (doubleBatches pool >> (> 0) . statsMergedLaunches <$> poolStats pool)

  it "forces wrapping, and counts the bytes" . withForcedRoute ForceWrapped Direct $ \pool -> do
    doubleBatches pool
    poolStats pool >>= (`shouldSatisfy` (> 0)) . statsWrappedBytes

  it "counts the bytes that it stages" . withPoolOf defaultConfig {configTransfer = Just Staged} $ \pool -> do
    _ <- bufferFromVector pool (counting mebibyte) >>= download
    statsStagedBytes <$> poolStats pool `shouldReturn` 8 * mebibyte

  it "counts its streams" . withPoolOf defaultConfig {configComputeStreams = Just 1} $ \pool -> do
    (bufferFromVector pool (counting 4) >>= download) `shouldReturn` counting 4
    poolStats pool >>= (`shouldSatisfy` (> 0)) . statsStreams

  it "spills what exceeds the budget, and counts the moves" . withPoolOf spilling $ \pool -> do
    let contents = [V.enumFromN start (mebibyte `div` 4) | start <- [1 .. 16 :: Int32]]
    buffers <- mapM (bufferFromVector pool) contents
    add <- kernel pool "add"
    forM_ buffers $ \buffer -> launch add (range1 (bufferLength buffer)) buffer (1 :: Int32) :: IO ()
    stats <- poolStats pool
    statsSpillBudget stats `shouldBe` 32 * mebibyte
    map ($ stats) [statsSpilledBytes, statsSpillReservedBytes, statsWrittenBackBytes, statsFetchedBytes]
      `shouldSatisfy` all (>= 12 * mebibyte)
    statsHostBytes stats `shouldSatisfy` (>= statsSpillReservedBytes stats + statsBounceBytes stats)
    statsDeviceAllocations stats `shouldSatisfy` (> 0)
    (== map (V.map (+ 1)) contents) <$> mapM download buffers `shouldReturn` True

  it "writes back and fetches on a hint" . withPoolOf spilling $ \pool -> do
    buffer <- bufferFromVector pool (counting (mebibyte `div` 4))
    finish pool
    hintBuffer buffer NotNeededSoon
    eventually ((>= mebibyte) . statsWrittenBackBytes <$> poolStats pool)
    withBuffer pool mebibyte $ \whole -> fill whole (0 :: Int32) >> finish pool
    statsFetchedBytes <$> poolStats pool `shouldReturn` 0
    hintBuffer buffer NeededSoon
    eventually ((>= mebibyte) . statsFetchedBytes <$> poolStats pool)
    release buffer
    hintBuffer buffer NeededSoon `shouldThrow` \problem -> errorKind problem == InvalidHandle

  it "gives memory back after the trim delay, unless that is off" $
    withPoolOf defaultConfig {configTrimDelay = Just NeverTrim} $ \keeping ->
      withPoolOf defaultConfig {configTrimDelay = Just (TrimAfterMilliseconds 10)} $ \trimming -> do
        forM_ [keeping, trimming] $ \pool -> release =<< (newBuffer pool (4 * mebibyte) :: IO (Buffer Int32))
        eventually ((== 0) . statsReservedBytes <$> poolStats trimming)
        poolStats keeping >>= (`shouldSatisfy` (>= 16 * mebibyte)) . statsReservedBytes

  it "records its allocations" . withFolder $ \folder -> do
    let file = folder </> "allocations.txt"
    withPool defaultConfig {configAllocationTrace = Just file} $ \pool ->
      release =<< (newBuffer pool 1000 :: IO (Buffer Int32))
    events <- map words . lines <$> readFile file
    [bytes | ["a", name, bytes] <- events, ["f", name] `elem` events] `shouldBe` ["4000"]

  it "keeps programs in the cache folder, and writes call sites to the trace" . withFolder $ \folder -> do
    let config = defaultConfig {configCache = Just (CacheIn folder), configTrace = Just (folder </> "trace.json")}
    [(first, _), (second, site)] <- replicateM 2 . withPool config $ \pool -> do
      one <- kernelFromSource pool "kernel void one(global int *x) { *x = 1; }" "one"
      (result, site) <- (,here) <$> launch one (range1 1) (Out 1)
      result `shouldBe` V.singleton (1 :: Int32)
      (,site) <$> poolStats pool
    map statsProgramsCompiled [first, second] `shouldBe` [1, 0]
    statsProgramsLoaded second `shouldBe` 1
    readFile (folder </> "trace.json") >>= (`shouldSatisfy` isInfixOf ("launch at " ++ site))

  it "reserves, reuses, accounts for and trims memory" . inPool $ \pool -> do
    reserve pool 2 4096
    withBuffer pool 1000 $ \buffer -> do
      upload buffer (counting 1000)
      stats <- poolStats pool
      map ($ stats) [statsLiveBytes, statsCachedBytes, statsRequestedBytes, statsUploadedBytes, statsHits]
        `shouldBe` [4096, 4096, 4000, 4000, 1]
      map (\c -> map ($ c) [classBytes, classLiveBlocks, classCachedBlocks, classWasteBytes]) <$> poolSizeClasses pool
        `shouldReturn` [[4096, 1, 1, 96]]
    trim pool 0
    statsReservedBytes <$> poolStats pool `shouldReturn` 0

  it "lists many size classes, also as JSON" . inPool $ \pool -> do
    let sizes = [1024 * step | step <- [1 .. 32]]
    buffers <- mapM (newBuffer pool . (`div` 4)) sizes :: IO [Buffer Float]
    map classBytes <$> poolSizeClasses pool `shouldReturn` sizes
    json <- poolStatsJson pool
    -- The objects are the pool, its classes, and the one holder now and at the peak.
    (length (filter (== '{') json), length (filter (== '}') json)) `shouldBe` (35, 35)
    mapM_ release buffers

  it "closes twice, keeps outcomes, and refuses all else" $ do
    (pool, buffer, job) <- withPool defaultConfig $ \pool -> do
      buffer <- bufferFromVector pool (counting 100)
      (pool,buffer,) <$> downloadAsync buffer
    closePool pool
    await job `shouldReturn` counting 100
    mapM_
      (`refusedAs` (PoolClosed, "closed"))
      [void (download buffer), finish pool, void (poolStats pool), void (view 0 1 buffer)]
    release buffer

  it "goes on closing when the wait is interrupted" $ do
    pool <- openPool defaultConfig
    buffer <- bufferFromVector pool (counting 100)
    job <- behindGate pool buffer $ \_ -> do
      job <- downloadAsync buffer
      withAsync (closePool pool) $ \closer -> do
        eventually (either ((== PoolClosed) . errorKind) (const False) <$> try (poolStats pool))
        staysBlocked (wait closer)
      fill buffer 0 `refusedAs` (PoolClosed, "closed")
      pure job
    await job `shouldReturn` counting 100
    closePool pool

  it "reports a failure to every job, every later call and the close" $ do
    pool <- openPool defaultConfig {configDebug = [GuardBuffers]}
    add <- kernel pool "add"
    buffer <- bufferFromVector pool (counting 16)
    (bad, later) <- behindGate pool buffer $ \_ ->
      (,) <$> launchAsync add (range1 32) buffer (1 :: Int32) <*> downloadAsync buffer
    let calls = [await bad, void (await later), void (poll later), void (awaitAny [later]), finish pool, fill buffer 0]
    mapM_ (`refusedAs` (Corrupted, "add")) (calls ++ [closePool pool, closePool pool])

  it "lets the action's exception win over the close's" $ do
    let failing pool = do
          add <- kernel pool "add"
          withBuffer pool 16 $ \buffer -> void (launchAsync add (range1 32) (buffer :: Buffer Int32) (1 :: Int32))
        guarded = withPool defaultConfig {configDebug = [GuardBuffers]}
    guarded failing `refusedAs` (Corrupted, "add")
    guarded (failing >=> const (throwIO Overflow)) `shouldThrow` (== Overflow)

  it "runs with version 1 of the library" $ take 1 . versionBranch <$> libraryVersion `shouldReturn` [1]
