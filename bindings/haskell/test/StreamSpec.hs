{-# OPTIONS_GHC -O0 #-}

module StreamSpec (spec) where

import Clpool
import Clpool.Stream
import Control.Concurrent.Async (wait, withAsync)
import Control.Monad
import qualified Data.ByteString.Char8 as B
import Data.IORef
import Data.Int (Int32)
import qualified Data.Vector.Storable as V
import Data.Word (Word8)
import Support
import System.IO (hClose, stdin)
import System.Process (createPipe)
import Test.Hspec

listOf :: Stream a -> IO [a]
listOf = fmap reverse . foldStream (\items item -> pure (item : items)) []

spec :: Spec
spec = do
  it "keeps the order and the window while the first job is held up" . inPool $ \pool -> do
    buffers <- mapM (bufferFromVector pool . counting) [1 .. 10]
    started <- newIORef []
    let start buffer = downloadAsync buffer >>= \job -> job <$ atomicModifyIORef' started (\jobs -> (job : jobs, ()))
    behindGate pool (head buffers) $ \open -> withAsync (listOf (mapStream 3 start (streamList buffers))) $ \run -> do
      eventually ((== 3) . length <$> readIORef started)
      readIORef started >>= mapM_ await . take 2
      staysBlocked (wait run)
      length <$> readIORef started `shouldReturn` 3
      open
      wait run `shouldReturn` map counting [1 .. 10]

  it "reads an endless source no further than the windows of its stages" . inPool $ \pool -> do
    add <- kernel pool "add"
    produced <- newIORef 0
    let source = streamFrom (Just . V.singleton <$> atomicModifyIORef' produced (\n -> (n + 1, n :: Int32)))
        stage window amount = mapStream window (\v -> launchAsync add (range1 1) (InOut v) (amount :: Int32))
        consume count item = do
          item `shouldBe` 110 + count
          readIORef produced `shouldReturn` count + 5
          count + 1 <$ when (count == 50) (fail "enough")
    foldStream consume 0 (V.head <$> stage 2 100 (stage 4 10 source)) `shouldThrow` (== userError "enough")

  it "gives the results before an item that fails" $ do
    seen <- newIORef []
    let start item = if item == 'd' then fail "own" else pure (pure item)
    forStream_ (mapStream 8 start (streamList ['a' ..])) (modifyIORef seen . (:)) `shouldThrow` anyIOException
    readIORef seen `shouldReturn` "cba"

  it "reads whole chunks, and a shorter last one" . forM_ [[], ["abc"], ["abc", "def", "g"]] $ \chunks -> do
    (from, to) <- createPipe
    B.hPut to (B.pack (concat chunks)) >> hClose to
    map B.unpack <$> listOf (streamChunks 3 from) `shouldReturn` chunks
    hClose from

  it "refuses an empty window or chunk" $ do
    listOf (mapStream 0 (pure . pure) (streamList "a")) `refusedAs` (InvalidArgument, "window")
    listOf (streamChunks 0 stdin) `refusedAs` (InvalidArgument, "chunk")

  it "sleeps at a limit of lent bytes that was set" $
    withPoolOf defaultConfig {configMaxLentBytes = Just (2 * mebibyte)} $ \pool -> do
      buffer <- newBuffer pool (mebibyte `div` 4)
      let values = counting (mebibyte `div` 4)
      behindGate pool buffer $ \open -> do
        replicateM_ 2 (uploadAsync buffer values)
        withAsync (downloadAsync buffer) $ \third -> do
          eventually ((> 0) . statsStalls <$> poolStats pool)
          staysBlocked (wait third) >> open
          (== values) <$> (wait third >>= await) `shouldReturn` True

  it "lets a program lend more than the default limit before it opens its gate" . inPool $ \pool -> do
    buffer <- newBuffer pool (8 * mebibyte)
    behindGate pool buffer $ \_ -> forM_ [1 .. 12] (uploadAsync buffer . V.replicate (8 * mebibyte))
    V.last <$> download buffer `shouldReturn` (12 :: Word8)
