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

foreign import ccall safe "stream_loop"
  streamLoop :: Ptr C.Pool -> Ptr C.Kernel -> Int32 -> Ptr Float -> Ptr Float -> Word64 -> Word64 -> IO ()

foreign import ccall safe memcmp :: Ptr Float -> Ptr Float -> CSize -> IO CInt

data Rig = Rig
  { pool :: Pool,
    spin :: Kernel,
    spins :: Int32,
    input :: V.Vector Float,
    haskellOutput :: MV.IOVector Float,
    cOutput :: MV.IOVector Float
  }

source :: String
source =
  unlines
    [ "kernel void spin(global float *x, int rounds) {",
      "    float value = x[get_global_id(0)];",
      "    for (int i = 0; i < rounds; i++)",
      "        value = value * 0.999f + 0.5f;",
      "    x[get_global_id(0)] = value;",
      "}"
    ]

leastRatio, secondsPerSize :: Double
leastRatio = 0.9
secondsPerSize = 2

floatsPerMiB :: Int
floatsPerMiB = 1024 * 1024 `div` 4

newRig :: Pool -> IO Rig
newRig opened = do
  let (mebibytes, rounds) = if deviceKind (poolDevice opened) == CPU then (64, 4) else (512, 1000)
      count = mebibytes * floatsPerMiB
      scattered = V.generate count (\i -> fromIntegral (i * 40503 `rem` 1000003) / 1000)
  kernel <- kernelFromSource opened source "spin"
  Rig opened kernel rounds scattered <$> MV.replicate count 0 <*> MV.replicate count 0

inHaskell, inC :: Rig -> Int -> IO ()
inHaskell rig count = do
  forM_ [0, count .. V.length (input rig) - 1] $ \at -> withBuffer (pool rig) count $ \buffer -> do
    _ <- uploadAsync buffer (V.slice at count (input rig))
    _ <- launchAsync (spin rig) (range1 count `inGroupsOf` [256]) buffer (spins rig)
    downloadIntoAsync (MV.slice at count (haskellOutput rig)) buffer
  finish (pool rig)
inC rig count =
  withPoolHandle (pool rig) $ \rawPool -> withKernelHandle (spin rig) $ \rawKernel ->
    V.unsafeWith (input rig) $ \from -> MV.unsafeWith (cOutput rig) $ \to ->
      streamLoop rawPool rawKernel (spins rig) from to (fromIntegral count) (fromIntegral batches)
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
race :: Rig -> Int -> IO [(Double, Double)]
race rig count = do
  _ <- haskell >> c
  deadline <- (+ secondsPerSize) <$> getMonotonicTime
  let rounds done = do
        now <- getMonotonicTime
        if length done >= 5 && odd (length done) && now > deadline
          then pure done
          else (if even (length done) then (,) <$> haskell <*> c else flip (,) <$> c <*> haskell) >>= rounds . (: done)
  rounds []
  where
    haskell = timeChecked rig (haskellOutput rig) (inHaskell rig count)
    c = timeChecked rig (cOutput rig) (inC rig count)

median :: [Double] -> Double
median values = sort values !! (length values `div` 2)

main :: IO ()
main = withPool defaultConfig $ \opened -> do
  putStrLn (deviceName (poolDevice opened))
  rig <- newRig opened
  putStrLn "batch   Haskell GB/s  C GB/s  ratio  rounds"
  ratios <- forM [1, 16] $ \mebibytes -> do
    seconds <- race rig (mebibytes * floatsPerMiB)
    difference <- MV.unsafeWith (haskellOutput rig) $ \ours -> MV.unsafeWith (cOutput rig) $ \theirs ->
      memcmp ours theirs (fromIntegral (4 * V.length (input rig)))
    unless (difference == 0) $ die "the outputs of Haskell and C differ"
    let rate side = fromIntegral (4 * V.length (input rig)) / 1e9 / median (map side seconds)
    printf "%2d MiB  %12.2f  %6.2f  %5.2f  %6d\n" mebibytes (rate fst) (rate snd) (rate fst / rate snd) (length seconds)
    pure (rate fst / rate snd)
  unless (all (>= leastRatio) ratios) $ printf "below the target ratio of %.1f\n" leastRatio >> exitFailure
