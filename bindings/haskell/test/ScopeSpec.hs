{-# LANGUAGE DeriveGeneric #-}
{-# OPTIONS_GHC -O0 #-}

module ScopeSpec (spec) where

import Clpool
import Clpool.Scope
import Control.Concurrent.Async (wait, withAsync)
import Control.Monad
import Data.IORef
import Data.Int (Int32)
import qualified Data.Map as Map
import qualified Data.Vector.Storable as V
import GHC.Generics (Generic)
import Support
import Test.Hspec

data Result = Failed | Solved {estimate :: Buffer Int32, history :: [(Int, Maybe (Buffer Int32))]}
  deriving (Generic)

instance ScopeResult Result

isReleased :: HasCallStack => Buffer Int32 -> Expectation
isReleased buffer = download buffer `refusedAs` (InvalidHandle, "released")

spec :: Spec
spec = do
  around inPool scopes
  it "leaves what dies during a long scope to the collector" . withPoolOf (tight mebibyte 64) $ \pool -> do
    NoHandles first <- withScope $ do
      first <- bufferFromVector pool (counting 4)
      replicateM_ 3000 (newBuffer pool 4096 :: IO (Buffer Int32))
      NoHandles first <$ (download first `shouldReturn` counting 4)
    isReleased first

scopes :: SpecWith Pool
scopes = do
  it "frees every kind of handle, with work in flight, though all are still reachable" $ \pool -> do
    gated <- bufferFromVector pool (counting 4)
    since <- leakCheckpoint
    (job, NoHandles handles) <- behindGate pool gated $ \_ -> withScope $ do
      total <- kernel pool "sum"
      part <- bufferFromVector pool (counting 8) >>= view 4 4
      image <- newImage pool Unnormalized (Extent2 2 2) :: IO (Image Float)
      sampler <- newSampler pool PixelCoordinates ClampToEdge Nearest
      (,NoHandles (total, part, image, sampler)) <$> launchAsync total (range1 4) gated part (Out 4)
    filter (`notElem` ["operation", "token"]) . map (takeWhile (/= ' ')) <$> leakReport (Just pool) since
      `shouldReturn` []
    await job `shouldReturn` V.fromList [4, 6, 8, 10 :: Int32]
    show handles `shouldBe` "(<Kernel sum>,<Buffer of 4 int>,<Image of 2 x 2 float>,<Sampler>)"

  it "keeps what it returns, however deep that lies" $ \pool -> do
    results <- withScope $ do
      [one, other] <- mapM (bufferFromVector pool . counting) [1, 4]
      part <- view 2 2 other
      pure (Map.fromList [('a', Failed), ('b', Solved one [(0, Nothing), (1, Just part)])])
    let solved = results Map.! 'b'
    mapM download (estimate solved : [buffer | (_, Just buffer) <- history solved])
      `shouldReturn` [counting 1, V.fromList [2, 3]]

  it "hands its result to the enclosing scope, and leaves alone what was made before" $ \pool -> do
    older <- bufferFromVector pool (counting 1)
    NoHandles inner <- withScope $ do
      (inner, same) <- withScope ((,older) <$> bufferFromVector pool (counting 2))
      NoHandles inner <$ (mapM download [same, inner] `shouldReturn` map counting [1, 2])
    isReleased inner
    download older `shouldReturn` counting 1

  it "frees everything after an exception, also one in its result" $ \pool -> do
    made <- newIORef []
    let make = bufferFromVector pool (counting 4) >>= \buffer -> buffer <$ modifyIORef made (buffer :)
    withScope (make <* fail "own") `shouldThrow` anyIOException
    withScope ((: error "own") <$> make) `shouldThrow` errorCall "own"
    buffers <- readIORef made
    length buffers `shouldBe` 2
    mapM_ isReleased buffers

  it "does not take what another thread makes meanwhile" $ \pool -> do
    NoHandles buffer <- withScope (NoHandles <$> withAsync (bufferFromVector pool (counting 4)) wait)
    download buffer `shouldReturn` counting 4
