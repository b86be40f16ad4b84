{-# LANGUAGE GeneralizedNewtypeDeriving #-}
{-# OPTIONS_GHC -O0 #-}

module TransferSpec (spec) where

import Clpool
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (Pool, void, withPool)
import Support
import Test.Hspec

-- | Claims more room than it has.
newtype Boastful = Boastful Word8 deriving (Storable)

instance Element Boastful where elementType _ = recordOf 64

spec :: Spec
spec = do
  onBothPaths moving
  around inPool refusing

moving :: SpecWith Pool
moving = do
  it "brings back what it sent, from nothing to several chunks" $ \pool -> whileCollecting $
    forM_ [0, 1, 1000, 3 * mebibyte + 7] $ \count -> do
      let sent = V.drop 3 (counting (count + 3))
      received <- bufferFromVector pool sent >>= download
      (count, received == sent) `shouldBe` (count, True)

  it "copies a mutable source at once, and reads a lent one later" $ \pool -> do
    [copied, lent] <- replicateM 2 (newBuffer pool 100)
    source <- V.thaw (counting 100)
    other <- V.thaw (counting 100)
    sevens <- bufferFromVector pool (V.replicate 100 7)
    behindGate pool sevens $ \_ -> behindGate pool copied $ \_ -> do
      _ <- uploadAsync copied source
      MV.set source 0
      _ <- downloadIntoAsync other sevens
      void (uploadAsync lent (Lent other))
    mapM download [copied, lent] `shouldReturn` [counting 100, V.replicate 100 7]

  it "moves staging regions and their slices" $ \pool -> do
    region <- newStaging pool 8
    stagingVector WriteOnly region >>= (`V.copy` counting 8)
    buffer <- newBuffer pool 4
    behindGate pool buffer $ \_ -> do
      _ <- uploadAsync buffer (sliceStaging 4 4 region)
      (stagingVector ReadOnly region >>= V.freeze) `shouldReturn` counting 8
      staysBlocked (stagingVector WriteOnly region)
      _ <- downloadIntoAsync (sliceStaging 0 4 region) buffer
      staysBlocked (stagingVector ReadOnly region)
    (stagingVector ReadOnly region >>= V.freeze) `shouldReturn` V.fromList [4, 5, 6, 7, 4, 5, 6, 7]

  it "fills a view with a pattern, and leaves its neighbours" $ \pool ->
    forM_ [3, 5, 12, 129, 4097] $ \period -> withBuffer pool 10000 $ \buffer -> do
      let values = V.generate period (fromIntegral . (+ 1)) :: V.Vector Word8
      fill buffer 0
      withView 7 9000 buffer (`fillPattern` values)
      download buffer
        `shouldReturn` V.generate 10000 (\i -> if i < 7 || i >= 9007 then 0 else values V.! ((i - 7) `mod` period))

  it "copies within a pool and between two" $ \pool -> inPool $ \other -> do
    buffer <- bufferFromVector pool (counting 6)
    join (copy <$> view 0 2 buffer <*> view 4 2 buffer)
    there <- newBuffer other 6
    copy there buffer
    download there `shouldReturn` V.fromList [4, 5, 2, 3, 4, 5]

  it "copies and fills boxes" $ \pool -> do
    grid <- bufferFromVector pool (V.replicate 24 0)
    copyBox (cornerOf grid (1, 1, 0) `pitched` (4, 12)) (cornerOf (counting 8) (0, 0, 0)) (Extent3 2 2 2)
    fillBox (cornerOf grid (0, 0, 1) `pitched` (4, 12)) (Extent2 3 1) (V.fromList [8, 9])
    V.toList <$> download grid `shouldReturn` [0, 0, 0, 0, 0, 0, 1, 0, 0, 2, 3, 0, 8, 9, 8, 0, 0, 4, 5, 0, 0, 6, 7, 0]
    column <- MV.new 6
    copyBox (cornerOf column (0, 0, 0)) (cornerOf grid (2, 0, 0) `pitched` (4, 0)) (Extent2 1 6)
    V.freeze column `shouldReturn` V.fromList [0, 1, 3, 8, 5, 7]

  it "maps a buffer after earlier work, and refuses other work meanwhile" $ \pool -> do
    buffer <- bufferFromVector pool (counting 4)
    behindGate pool buffer $ \_ -> staysBlocked (withMapping ReadOnly buffer V.freeze)
    withMapping ReadWrite buffer (\cells -> MV.write cells 0 9 >> MV.read cells 3) `shouldReturn` 3
    unsafeWithMapping ReadOnly buffer (const (fill buffer 0)) `refusedAs` (MemoryBusy, "mapped")
    download buffer `shouldReturn` V.fromList [9, 1, 2, 3]

refusing :: SpecWith Pool
refusing = do
  it "views the same bytes as another type, beyond the parent's release" $ \pool -> do
    buffer <- bufferFromVector pool (counting 6)
    pairs <- view 2 4 buffer >>= castView
    (castView buffer :: IO (Buffer (Vec4 Int32))) `refusedAs` (OutOfRange, "24 bytes")
    release buffer
    bufferOffsetBytes <$> bufferInfo pairs `shouldReturn` 8
    download pairs `shouldReturn` V.fromList [Vec2 2 3, Vec2 4 (5 :: Int32)]

  it "throws on every use after release" $ \pool -> do
    add <- kernel pool "add"
    buffer <- withBuffer pool 4 pure
    successor <- bufferFromVector pool (counting 4)
    region <- newStaging pool 4
    release buffer >> unsafeReleaseStaging region
    mapM_
      (`refusedAs` (InvalidHandle, "released"))
      [ void (download buffer),
        upload buffer (counting 4),
        copy successor buffer,
        fill buffer 1,
        void (view 0 1 buffer),
        withMapping ReadOnly buffer (const (pure ())),
        launch add (range1 4) buffer (1 :: Int32),
        upload successor region,
        void (stagingVector ReadOnly region),
        release add >> launch add (range1 4) successor (1 :: Int32)
      ]
    download successor `shouldReturn` counting 4

  it "names what is wrong with a size" $ \pool -> do
    let floats count = newBuffer pool count :: IO (Buffer Float)
    buffer <- newBuffer pool 4
    floats (-1) `refusedAs` (OutOfRange, "negative: -1")
    floats maxBound `refusedAs` (OutOfRange, "overflows")
    floats (deviceMaxBufferBytes (poolDevice pool)) `refusedAs` (LimitExceeded, "largest")
    upload buffer (counting 3) `refusedAs` (OutOfRange, "3 elements")
    view 2 3 buffer `refusedAs` (OutOfRange, "does not fit")
    fillPattern buffer V.empty `refusedAs` (InvalidArgument, "pattern")
    copyBox (cornerOf buffer (0, 0, 0)) (cornerOf (counting 3) (0, 0, 0)) (Extent2 2 2)
      `refusedAs` (OutOfRange, "source")
    region <- newStaging pool 4 :: IO (Staging Float)
    evaluate (sliceStaging 2 maxBound region) `refusedAs` (OutOfRange, "region of 4")

  it "refuses an element whose two sizes differ" $ \pool ->
    (newBuffer pool 1 :: IO (Buffer Boastful)) `refusedAs` (TypeMismatch, "record[64]")
