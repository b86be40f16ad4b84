-- Only optimised call sites are static, and so have their labels remembered.
{-# OPTIONS_GHC -O #-}

module LeakSpec (spec) where

import Clpool
import Control.Monad
import Data.IORef
import Data.List (isInfixOf, isSuffixOf)
import Support
import System.IO.Error (isUserError)
import Test.Hspec

scratch :: HasCallStack => Pool -> IO (Buffer Float)
scratch pool = newBuffer pool 1
{-# NOINLINE scratch #-}

spec :: Spec
spec = around inPool $ do
  it "names the call site of what is still reachable, and of nothing else" $ \pool -> do
    kept <- newIORef Nothing
    problem <- thrownBy . withLeakCheck $ do
      _ <- bufferFromVector pool (counting 8)
      newBuffer pool 5 >>= \buffer -> writeIORef kept (Just (buffer :: Buffer Float, here))
    Just (buffer, site) <- readIORef kept
    errorKind problem `shouldBe` Leaked
    [_, line] <- pure (lines (errorMessage problem))
    forM_ ["5 float", "newBuffer at " ++ site] $ \part -> line `shouldSatisfy` isInfixOf part
    release buffer

  it "passes an exception through the leak check" $ \_ -> withLeakCheck (fail "own") `shouldThrow` isUserError

  it "tells the callers of one helper apart, time after time" $ \pool -> do
    since <- leakCheckpoint
    made <- replicateM 3 $ do
      first <- (,here) <$> scratch pool
      second <- (,here) <$> scratch pool
      third <- (,here) <$> newBuffer pool 1
      pure [first, second, third]
    report <- leakReport (Just pool) since
    [length (filter (isSuffixOf site) report) | (_, site) <- concat made] `shouldBe` replicate 9 3
    mapM_ (release . fst) (concat made)
