-- | Usage: [streams | temporaries]. Fails if a target is missed. CLPOOL_DEVICE chooses the device.
module Main (main) where

import Control.Monad (unless)
import qualified Streams
import System.Environment (getArgs)
import System.Exit (die)
import System.IO
import qualified Temporaries

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  arguments <- getArgs
  met <- case arguments of
    [] -> (&&) <$> Streams.run <*> Temporaries.run
    ["streams"] -> Streams.run
    ["temporaries"] -> Temporaries.run
    _ -> die "usage: haskell-bench [streams | temporaries]"
  unless met $ die "a target was missed"
