{-# LANGUAGE RankNTypes #-}
{-# OPTIONS_GHC -O0 #-}

-- | A lazy argument may be a long computation, which an exception must be able to stop.
module MaskSpec (spec) where

import Clpool
import Clpool.Interop
import Clpool.Register
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Data.Int (Int32)
import Foreign (nullPtr)
import Support
import System.IO.Unsafe (unsafeInterleaveIO)
import Test.Hspec

-- | Makes a value lazy, and notes how it is evaluated.
newtype Lazy = Lazy (forall a. a -> IO a)

spec :: Spec
spec = around inPool . forM_ calls $ \(name, call) -> it (name ++ " evaluates in its caller, unmasked") $ \pool -> do
  buffer <- bufferFromVector pool (counting 4)
  caller <- myThreadId
  seen <- newIORef []
  let note = (,) <$> myThreadId <*> getMaskingState >>= modifyIORef seen . (:)
  call (Lazy (\value -> unsafeInterleaveIO (value <$ note))) pool buffer
  readIORef seen >>= (`shouldSatisfy` \notes -> not (null notes) && all (== (caller, Unmasked)) notes)

calls :: [(String, Lazy -> Pool -> Buffer Int32 -> IO ())]
calls =
  [ ("bufferFromVector", \(Lazy l) pool _ -> run (bufferFromVector <$> l pool <*> l (counting 4))),
    ("imageFromVector", \(Lazy l) pool _ -> run (image l pool imageFromVector <*> l four)),
    ("withBuffer", \(Lazy l) pool _ -> run (withBuffer <$> l pool <*> l 4 <*> pure (`upload` four))),
    ("withView", \(Lazy l) _ buffer -> run (withView <$> l 0 <*> l 4 <*> l buffer <*> pure download)),
    ("withImage", \(Lazy l) pool _ -> run (image l pool withImage <*> pure (`upload` four))),
    ("withPool", \(Lazy l) _ _ -> run (withPool <$> (l mebibyte >>= l . (`tight` 4)) <*> pure finish)),
    ("withMapping", \(Lazy l) _ buffer -> run (unsafeWithMapping <$> l ReadOnly <*> l buffer <*> pure pure)),
    ("withLoan", \(Lazy l) pool buffer -> run (loan <$> l pool <*> l Nothing <*> (lend <$> l ReadOnly <*> l buffer))),
    ("withRegistered", \(Lazy l) pool _ -> run (withRegistered <$> l pool <*> l four <*> pure pure)),
    ("uploadAsync", \(Lazy l) _ buffer -> run (uploadAsync <$> l buffer <*> l four)),
    ("fill", \(Lazy l) _ buffer -> run (fill <$> l buffer <*> l 1)),
    ("orderAfter", \(Lazy l) _ buffer -> run (orderAfter <$> l buffer <*> l [])),
    ("jobEvents", \(Lazy l) _ _ -> run (jobEvents . void <$> l (pure ()))),
    ("kernelFromSource", \(Lazy l) pool _ -> run (kernelFromSource <$> l pool <*> mapM l source <*> mapM l "k")),
    ("reserve", \(Lazy l) pool _ -> run (reserve <$> l pool <*> l 1 <*> l 4)),
    ("adoptBuffer", \(Lazy l) pool _ -> refused (adopt <$> l pool <*> l nullPtr <*> l Nothing)),
    ("adoptKernel", \(Lazy l) pool _ -> refused (adoptKernel <$> l pool <*> l nullPtr))
  ]
  where
    four = counting 4
    image :: (forall a. a -> IO a) -> Pool -> (Pool -> Channels -> Extent -> r) -> IO r
    image l pool make = make <$> l pool <*> l Unnormalized <*> (Extent2 <$> l 2 <*> l 2)
    source = "kernel void k() {}"
    loan pool queue lending = withLoan pool queue lending (\_ _ -> pure ())
    adopt pool memory ready = adoptBuffer pool memory ready :: IO (Buffer Int32)
    run, refused :: IO (IO a) -> IO ()
    run = void . join
    refused = void . thrownBy . join
