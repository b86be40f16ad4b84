-- | Copies standard input, of any size, to standard output with its ASCII letters in upper case.
module Main (main) where

import Clpool
import Clpool.Bytes
import Clpool.Stream
import Clpool.Typed
import Data.ByteString (ByteString)
import qualified Data.ByteString as B
import System.IO (stdin)

source :: String
source =
  unlines
    [ "kernel void upper(global const uchar *from, long count, global uchar *to) {",
      "    long i = get_global_id(0);",
      "    if (i < count)",
      "        to[i] = from[i] >= 'a' && from[i] <= 'z' ? from[i] - 'a' + 'A' : from[i];",
      "}"
    ]

type Upper = Range -> ByteString -> Int -> OutBytes -> IO (Job ByteString)

main :: IO ()
main = withPool defaultConfig $ \pool -> do
  upper <- loadKernel pool source "upper" :: IO Upper
  let start chunk = let n = B.length chunk in upper (roundedUpToGroups (range1 n)) chunk n (OutBytes n)
  -- At most four chunks of 1 MiB are under way, however long the input is.
  forStream_ (mapStream 4 start (streamChunks 1048576 stdin)) B.putStr
