-- | A solver that makes a new buffer for every value, beside a large Haskell heap. It frees them by hand, by a scope,
-- or not at all.
module Temporaries (run) where

import Clpool
import Clpool.Scope
import Clpool.Typed
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.IntMap.Strict as IntMap
import qualified Data.Vector.Storable as V
import System.Exit (die)
import Text.Printf (printf)
import Timing

source :: String
source =
  unlines
    [ "#define I get_global_id(0)",
      "kernel void apply(global const float *x, global float *y) {",
      "    y[I] = 4 * x[I] - x[(I + 1) % get_global_size(0)] - x[(I - 1) % get_global_size(0)];",
      "}",
      "kernel void axpy(float a, global const float *x, global const float *y, global float *z) {",
      "    z[I] = a * x[I] + y[I];",
      "}"
    ]

type Apply = Range -> Buffer Float -> Buffer Float -> IO (Job ())

type Axpy = Range -> Float -> Buffer Float -> Buffer Float -> Buffer Float -> IO (Job ())

data Freeing = ByHand | ByScope | ByCollector
  deriving (Enum, Bounded)

-- | Four buffers of this many floats are in use at once, which is 8 MiB.
size, steps :: Int
size = 512 * 1024
steps = 400

-- | Makes the action that solves a diagonally dominant system by Richardson's iteration. It reads an element of the
-- residual in every tenth step, as a test of convergence would.
solver :: Pool -> Freeing -> IO (IO ())
solver pool freeing = do
  apply <- loadKernel pool source "apply" :: IO Apply
  axpy <- loadKernel pool source "axpy" :: IO Axpy
  b <- bufferFromVector pool (V.replicate size 2)
  let result kernel = newBuffer pool size >>= \buffer -> buffer <$ kernel (range1 size) buffer
      step free x turn = do
        product' <- result (`apply` x)
        residual <- result (\range -> axpy range (-1) product' b) <* free product'
        when (turn `mod` 10 == 0) . void $ withView 0 1 residual download
        result (\range -> axpy range 0.2 residual x) <* free residual
      keep = const (pure ())
      advance x turn = case freeing of
        ByHand -> step release x turn <* release x
        ByScope -> withScope (step keep x turn) <* release x
        ByCollector -> step keep x turn
  pure $ do
    start <- newBuffer pool size
    x <- fillAsync start 0 >> foldM advance start [1 .. steps]
    solution <- download x <* release x
    unless (V.all (\value -> abs (value - 1) < 1e-3) solution) $ die "the solver's result is wrong"

-- | Whether the times and the memory meet their targets.
run :: IO Bool
run = do
  -- An entry takes 80 bytes.
  heap <- evaluate (IntMap.fromDistinctAscList [(key, negate key) | key <- [1 .. 8000000]])
  collectGarbage
  pools <- replicateM 3 (openPool defaultConfig)
  solvers <- zipWithM solver pools [minBound ..]
  sequence_ solvers
  seconds@(byHand : _) <- race 3 (map timed solvers)
  peaks <- forM pools $ \pool -> (`div` 1048576) . statsPeakReservedBytes <$> poolStats pool <* closePool pool
  printf "%d steps of a solver with 8 MiB in use, beside a heap of %d MB\n" steps (IntMap.size heap * 80 `div` 1000000)
  putStrLn "temporaries freed by      ms  ratio  target  peak MiB  target"
  fmap and . forM (zip3 [("release", 1), ("withScope", 1.1), ("the collector", 2)] seconds peaks) $
    \((name, most), time, peak) -> do
      printf "%-20s  %6.1f  %5.2f  %6.1f  %8d  %6d\n" name (1000 * time) (time / byHand) most peak mostMebibytes
      pure (time / byHand <= most && peak <= mostMebibytes)
  where
    mostMebibytes = 256 :: Int
