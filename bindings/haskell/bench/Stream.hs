-- | Streams batches of ordinary memory through a kernel, from Haskell and from C in turn, and compares the median
-- rates. A rate counts the input's bytes once. CLPOOL_DEVICE chooses the device.
module Main (main) where

import Clpool
import Clpool.Interop (withKernelHandle, withPoolHandle)
import qualified Clpool.Raw as C
import Control.Monad (forM, forM_, unless)
import Data.Int (Int32)
import Data.List (sort)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Data.Word (Word64)
import Foreign (Ptr)
import Foreign.C (CInt (..), CSize (..))
import GHC.Clock (getMonotonicTime)
import System.Exit (die, exitFailure)
import Text.Printf (printf)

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

type Batch = Rig -> Kernel -> Range -> V.Vector Float -> MV.IOVector Float -> IO (Job ())

-- | One way to submit a batch, in both languages.
data Style = Style
  { title :: String,
    kernelOf :: String,
    submitBatch :: Batch,
    cLoop :: CLoop
  }

styles :: [Style]
styles =
  [ Style "upload, launch, download" "in_place" buffers buffersInC,
    Style "one launch on vectors" "across" arrays hostArraysInC
  ]
  where
    buffers, arrays :: Batch
    buffers rig kernel range from to = withBuffer (pool rig) (V.length from) $ \buffer -> do
      _ <- uploadAsync buffer from
      _ <- launchAsync kernel range buffer (spins rig)
      downloadIntoAsync to buffer
    arrays rig kernel range from to = launchAsync kernel range from (spins rig) (Into to)

leastRatio, secondsPerRow :: Double
leastRatio = 0.9
secondsPerRow = 1.2

floatsPerMiB :: Int
floatsPerMiB = 1024 * 1024 `div` 4

newRig :: Pool -> IO Rig
newRig opened = do
  let (mebibytes, rounds) = if deviceKind (poolDevice opened) == CPU then (64, 4) else (512, 1000)
      count = mebibytes * floatsPerMiB
      scattered = V.generate count (\i -> fromIntegral (i * 40503 `rem` 1000003) / 1000)
  Rig opened rounds scattered <$> MV.replicate count 0 <*> MV.replicate count 0

inHaskell, inC :: Rig -> Style -> Kernel -> Int -> IO ()
inHaskell rig style kernel count = do
  forM_ [0, count .. V.length (input rig) - 1] $ \at ->
    submitBatch style rig kernel range (V.slice at count (input rig)) (MV.slice at count (haskellOutput rig))
  finish (pool rig)
  where
    range = range1 count `inGroupsOf` [256]
inC rig style kernel count =
  withPoolHandle (pool rig) $ \rawPool -> withKernelHandle kernel $ \rawKernel ->
    V.unsafeWith (input rig) $ \from -> MV.unsafeWith (cOutput rig) $ \to ->
      cLoop style rawPool rawKernel (spins rig) from to (fromIntegral count) (fromIntegral batches)
  where
    batches = V.length (input rig) `div` count

-- | Spoils a sample of the output first and checks it afterwards, so that no run can live off an earlier one.
timeChecked :: Rig -> MV.IOVector Float -> IO () -> IO Double
timeChecked rig output run = do
  forM_ samples $ \at -> MV.write output at (-1)
  start <- getMonotonicTime
  run
  end <- getMonotonicTime
  forM_ samples $ \at -> do
    got <- MV.read output at
    let wanted = spinOnHost (spins rig) (input rig V.! at)
    -- The device may fuse the multiplication and the addition.
    unless (abs (got - wanted) <= wanted * 1e-4) $ die ("element " ++ show at ++ " differs from the host's")
  pure (end - start)
  where
    samples = [0, floatsPerMiB - 1 .. MV.length output - 1]

spinOnHost :: Int32 -> Float -> Float
spinOnHost 0 value = value
spinOnHost rounds value = spinOnHost (rounds - 1) $! value * 0.999 + 0.5

-- | The seconds of Haskell and of C in each round. They take turns to go first.
race :: Rig -> Style -> Kernel -> Int -> IO [(Double, Double)]
race rig style kernel count = do
  _ <- haskell >> c
  deadline <- (+ secondsPerRow) <$> getMonotonicTime
  let rounds done = do
        now <- getMonotonicTime
        if length done >= 5 && odd (length done) && now > deadline
          then pure done
          else (if even (length done) then (,) <$> haskell <*> c else flip (,) <$> c <*> haskell) >>= rounds . (: done)
  rounds []
  where
    haskell = timeChecked rig (haskellOutput rig) (inHaskell rig style kernel count)
    c = timeChecked rig (cOutput rig) (inC rig style kernel count)

median :: [Double] -> Double
median values = sort values !! (length values `div` 2)

main :: IO ()
main = withPool defaultConfig $ \opened -> do
  putStrLn (deviceName (poolDevice opened))
  rig <- newRig opened
  putStrLn "calls                      batch  Haskell GB/s  C GB/s  ratio  rounds"
  ratios <- forM ((,) <$> styles <*> [1, 16]) $ \(style, mebibytes) -> do
    kernel <- kernelFromSource opened source (kernelOf style)
    seconds <- race rig style kernel (mebibytes * floatsPerMiB)
    difference <- MV.unsafeWith (haskellOutput rig) $ \ours -> MV.unsafeWith (cOutput rig) $ \theirs ->
      memcmp ours theirs (fromIntegral (4 * V.length (input rig)))
    unless (difference == 0) $ die "the outputs of Haskell and C differ"
    let rate side = fromIntegral (4 * V.length (input rig)) / 1e9 / median (map side seconds)
    printf "%-24s  %2d MiB" (title style) mebibytes
    printf "  %12.2f  %6.2f  %5.2f  %6d\n" (rate fst) (rate snd) (rate fst / rate snd) (length seconds)
    pure (rate fst / rate snd)
  unless (all (>= leastRatio) ratios) $ printf "below the target ratio of %.1f\n" leastRatio >> exitFailure
