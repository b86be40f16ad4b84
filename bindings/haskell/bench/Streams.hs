-- | Streams batches through a kernel, from Haskell and from C in turn, and compares the median rates. A rate counts
-- the input's bytes once. C always writes to an array that it has written before.
module Streams (run) where

import Clpool
import Clpool.Interop (withKernelHandle, withPoolHandle)
import qualified Clpool.Raw as C
import Clpool.Register
import Clpool.Stream
import Clpool.Typed
import Control.Monad (forM, forM_, join, replicateM_, unless, zipWithM_)
import Data.Int (Int32)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Data.Word (Word64)
import Foreign (Ptr)
import Foreign.C (CInt (..), CSize (..))
import System.Exit (die)
import Text.Printf (printf)
import Timing

type CLoop = Ptr C.Pool -> Ptr C.Kernel -> Int32 -> Ptr Float -> Ptr Float -> Word64 -> Word64 -> IO ()

foreign import ccall safe "stream_through_buffers" buffersInC :: CLoop

foreign import ccall safe "stream_host_arrays" hostArraysInC :: CLoop

foreign import ccall safe memcmp :: Ptr Float -> Ptr Float -> CSize -> IO CInt

data Rig = Rig
  { pool :: Pool,
    spins :: Int32,
    input :: V.Vector Float,
    haskellOutput :: MV.IOVector Float,
    cOutput :: MV.IOVector Float
  }

source :: String
source =
  unlines
    [ "float spin(float value, int rounds) {",
      "    for (int i = 0; i < rounds; i++)",
      "        value = value * 0.999f + 0.5f;",
      "    return value;",
      "}",
      "#define I get_global_id(0)",
      "kernel void in_place(global float *x, int rounds) { x[I] = spin(x[I], rounds); }",
      "kernel void across(global const float *x, int rounds, global float *y) { y[I] = spin(x[I], rounds); }"
    ]

-- | Takes a new vector, and the place of its batch.
type Sink = Int -> V.Vector Float -> IO ()

-- | One way to stream, in both languages. Given the batches' size, it makes the action for a pass over the input.
-- A pass that keeps its vectors gives the action that sinks them, so that neither language is timed reading them.
data Style = Style
  { title :: String,
    kernelOf :: String,
    haskellLoop :: Rig -> Kernel -> Int -> IO (Sink -> IO (IO ())),
    cLoop :: CLoop
  }

type Across = Range -> V.Vector Float -> Int32 -> Out Float -> IO (Job (V.Vector Float))

intoArrays, freshVectors :: [Style]
intoArrays =
  [ Style "upload, launch, download" "in_place" (into buffers) buffersInC,
    Style "one launch, Into" "across" (into arrays) hostArraysInC
  ]
  where
    into submit rig kernel count = pure . const $ do
      forM_ (starts rig count) $ \at ->
        submit rig kernel (rangeOf count) (V.slice at count (input rig)) (MV.slice at count (haskellOutput rig))
      pure () <$ finish (pool rig)
    buffers, arrays :: Rig -> Kernel -> Range -> V.Vector Float -> MV.IOVector Float -> IO (Job ())
    buffers rig kernel range from to = withBuffer (pool rig) (V.length from) $ \buffer -> do
      _ <- uploadAsync buffer from
      _ <- launchAsync kernel range buffer (spins rig)
      downloadIntoAsync to buffer
    arrays rig kernel range from to = launchAsync kernel range from (spins rig) (Into to)
freshVectors =
  [ Style "fresh Out, all kept" "across" (fresh kept) hostArraysInC,
    Style "fresh Out, mapStream" "across" (fresh windowed) hostArraysInC
  ]
  where
    fresh loop rig kernel count = do
      across <- typedKernel kernel :: IO Across
      let submit at = across (rangeOf count) (V.slice at count (input rig)) (spins rig) (Out count)
      pure (loop (max 8 (32 * floatsPerMiB `div` count)) submit (starts rig count))
    kept _ submit places sink = zipWithM_ sink places <$> (forM places submit >>= mapM await)
    windowed window submit places sink =
      pure () <$ forStream_ (mapStream window (\at -> fmap (sink at) <$> submit at) (streamList places)) id

starts :: Rig -> Int -> [Int]
starts rig count = [0, count .. V.length (input rig) - 1]

rangeOf :: Int -> Range
rangeOf count = range1 count `inGroupsOf` [256]

leastRatio, secondsPerRow :: Double
leastRatio = 0.9
secondsPerRow = 1.2

floatsPerMiB, sampleStep :: Int
floatsPerMiB = 1024 * 1024 `div` 4
sampleStep = floatsPerMiB - 1

newRig :: Pool -> IO Rig
newRig opened = do
  let (mebibytes, rounds) = if deviceKind (poolDevice opened) == CPU then (64, 4) else (512, 1000)
      count = mebibytes * floatsPerMiB
      scattered = V.generate count (\i -> fromIntegral (i * 40503 `rem` 1000003) / 1000)
  Rig opened rounds scattered <$> MV.replicate count 0 <*> MV.replicate count 0

inC :: Rig -> Style -> Kernel -> Int -> IO ()
inC rig style kernel count =
  withPoolHandle (pool rig) $ \rawPool -> withKernelHandle kernel $ \rawKernel ->
    V.unsafeWith (input rig) $ \from -> MV.unsafeWith (cOutput rig) $ \to ->
      cLoop style rawPool rawKernel (spins rig) from to (fromIntegral count) (fromIntegral batches)
  where
    batches = V.length (input rig) `div` count

-- | Spoils a sample of the output first and checks it afterwards, so that no run can live off an earlier one.
timeChecked :: Rig -> MV.IOVector Float -> IO (IO ()) -> IO Double
timeChecked rig output pass = do
  forM_ samples $ \at -> MV.write output at (-1)
  (seconds, sinkKept) <- timedWith pass
  sinkKept
  forM_ samples $ \at -> do
    got <- MV.read output at
    let wanted = spinOnHost (spins rig) (input rig V.! at)
    -- The device may fuse the multiplication and the addition.
    unless (abs (got - wanted) <= wanted * 1e-4) $ die ("element " ++ show at ++ " differs from the host's")
  pure seconds
  where
    samples = [0, sampleStep .. MV.length output - 1]

spinOnHost :: Int32 -> Float -> Float
spinOnHost 0 value = value
spinOnHost rounds value = spinOnHost (rounds - 1) $! value * 0.999 + 0.5

-- | Prints a row, and gives its ratio. Samples of each new vector are read in the timed rounds, and all in one more.
compareOn :: Rig -> String -> Style -> Int -> IO Double
compareOn rig memory style mebibytes = do
  kernel <- kernelFromSource (pool rig) source (kernelOf style)
  pass <- haskellLoop style rig kernel count
  let haskell = timeChecked rig (haskellOutput rig) (pass copySamples)
      c = timeChecked rig (cOutput rig) (pure () <$ inC rig style kernel count)
  replicateM_ 4 (haskell >> c)
  [ours, theirs] <- map (fromIntegral bytes / 1e9 /) <$> race secondsPerRow [haskell, c]
  MV.set (haskellOutput rig) 0 >> join (pass (\at -> V.copy (MV.slice at count (haskellOutput rig))))
  difference <- MV.unsafeWith (haskellOutput rig) $ \one -> MV.unsafeWith (cOutput rig) $ \other ->
    memcmp one other (fromIntegral bytes)
  unless (difference == 0) $ die "the outputs of Haskell and C differ"
  printf "%-24s  %-10s  %2d MiB  %12.2f  %6.2f  %5.2f\n" (title style) memory mebibytes ours theirs (ours / theirs)
  pure (ours / theirs)
  where
    count = mebibytes * floatsPerMiB
    bytes = 4 * V.length (input rig)
    copySamples :: Sink
    copySamples at vector = forM_ [negate at `mod` sampleStep, negate at `mod` sampleStep + sampleStep .. count - 1] $
      \index -> MV.write (haskellOutput rig) (at + index) (vector V.! index)

-- | Whether every ratio meets the target.
run :: IO Bool
run = withPool defaultConfig $ \opened -> do
  rig <- newRig opened
  printf "%s; the target is a ratio of %.1f\n" (deviceName (poolDevice opened)) leastRatio
  putStrLn "calls                     memory       batch  Haskell GB/s  C GB/s  ratio"
  let rows memory styles = sequence (compareOn rig memory <$> styles <*> [1, 16])
  ordinary <- rows "ordinary" (intoArrays ++ freshVectors)
  registered <-
    withRegistered opened (input rig) . const . withRegistered opened (cOutput rig) . const $
      rows "registered" freshVectors
  pure (all (>= leastRatio) (ordinary ++ registered))
