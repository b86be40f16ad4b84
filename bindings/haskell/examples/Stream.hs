import Clpool
import Control.Monad (forM, unless)
import qualified Data.Vector.Storable as V
import System.Exit (die)

source :: String
source =
  "kernel void scale(global const float *x, float factor, global float *y) {\
  \    y[get_global_id(0)] = factor * x[get_global_id(0)]; }"

main :: IO ()
main = do
  let batches = [V.enumFromN start 65536 | start <- [1 .. 64 :: Float]]
  scaled <- withPool defaultConfig $ \pool -> do
    scale <- kernelFromSource pool source "scale"
    jobs <- forM batches $ \v -> launchAsync scale (range1 (V.length v)) v (2 :: Float) (Out (V.length v))
    mapM await jobs -- upload, kernel and download of different batches overlap
  unless (scaled == map (V.map (* 2)) batches) $ die "a batch is wrong"
  putStrLn (show (length scaled) ++ " batches scaled correctly")
