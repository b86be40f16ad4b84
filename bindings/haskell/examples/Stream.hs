import Clpool
import Clpool.Typed
import Control.Monad (forM, unless)
import qualified Data.Vector.Storable as V
import System.Exit (die)

source :: String
source =
  "kernel void scale(global const float *x, float factor, global float *y) {\
  \    y[get_global_id(0)] = factor * x[get_global_id(0)]; }"

type Scale = Range -> V.Vector Float -> Float -> Out Float -> IO (Job (V.Vector Float))

main :: IO ()
main = do
  let batches = [V.enumFromN start 65536 | start <- [1 .. 64]]
  scaled <- withPool defaultConfig $ \pool -> do
    scale <- loadKernel pool source "scale" :: IO Scale -- checked against the kernel's signature
    jobs <- forM batches $ \v -> scale (range1 (V.length v)) v 2 (Out (V.length v))
    mapM await jobs -- upload, kernel and download of different batches overlap
  unless (scaled == map (V.map (* 2)) batches) $ die "a batch is wrong"
  putStrLn (show (length scaled) ++ " batches scaled correctly")
