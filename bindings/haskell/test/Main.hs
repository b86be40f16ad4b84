{-# OPTIONS_GHC -O0 #-}

module Main (main) where

import Clpool (withLeakCheck)
import qualified CollectorSpec
import qualified ConcurrencySpec
import qualified HostMemorySpec
import qualified ImageSpec
import qualified InteropSpec
import qualified JobSpec
import qualified LaunchSpec
import qualified LeakSpec
import qualified MaskSpec
import qualified ModelSpec
import qualified PoolSpec
import qualified ProcessSpec
import qualified ScopeSpec
import qualified StreamSpec
import System.Environment (getArgs)
import System.Timeout (timeout)
import Test.Hspec
import qualified TransferSpec
import qualified TypedSpec

main :: IO ()
main = do
  arguments <- getArgs
  case arguments of
    ["child", name] -> ProcessSpec.child name
    _ -> hspec . around_ (withDeadline . withLeakCheck) $ do
      describe "pools" PoolSpec.spec
      describe "transfers" TransferSpec.spec
      describe "launches" LaunchSpec.spec
      describe "typed kernels" TypedSpec.spec
      describe "host memory" HostMemorySpec.spec
      describe "images" ImageSpec.spec
      describe "jobs" JobSpec.spec
      describe "streams" StreamSpec.spec
      describe "scopes" ScopeSpec.spec
      describe "lazy arguments" MaskSpec.spec
      describe "the collector" CollectorSpec.spec
      describe "leak reports" LeakSpec.spec
      describe "other OpenCL code" InteropSpec.spec
      describe "random programs" ModelSpec.spec
      describe "concurrency" ConcurrencySpec.spec
      describe "the process" ProcessSpec.spec

withDeadline :: IO () -> IO ()
withDeadline test = timeout 120000000 test >>= maybe (expectationFailure "the test hangs") pure
