{-# OPTIONS_GHC -O0 #-}

module HostMemorySpec (spec) where

import Clpool
import Clpool.Bytes
import Clpool.Register
import Clpool.Unboxed
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.ByteString as B
import Data.ByteString.Unsafe (unsafeUseAsCString)
import Data.Complex (Complex (..))
import Data.IORef
import Data.List (nub)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import qualified Data.Vector.Unboxed as U
import Foreign hiding (Pool, void, withPool)
import Foreign.C.Types
import Support
import Test.Hspec

spec :: Spec
spec = do
  around inPool types
  around (withPoolOf staged) (registering >> recycling)
  it "gives the budget of its own registrations to the program's, and refuses what exceeds that" $
    withPoolOf staged {configRegisteredBudget = Just (4 * mebibyte)} $ \pool -> do
      _ <- warmOutputs pool
      withRegistered pool (counting mebibyte) pure `shouldReturn` True
      registerVector pool (counting (mebibyte + 1)) `refusedAs` (OutOfMemory, "budget")
  it "keeps a recycled vector valid past the pool's close" $ do
    vector <- withPool staged (warmOutputs >=> ($ 7))
    collectGarbage
    V.all (== 7) vector `shouldBe` True
  where
    staged = defaultConfig {configTransfer = Just Staged}

addressOf :: Storable a => V.Vector a -> IO (Ptr ())
addressOf vector = V.unsafeWith vector (pure . castPtr)

types :: SpecWith Pool
types = do
  it "takes and gives byte strings" $ \pool -> do
    increment <- kernel pool "increment"
    launch increment (range1 3) (B.drop 1 (B.pack [9, 1, 2, 255])) (OutBytes 3) `shouldReturn` B.pack [2, 3, 0]
    launch increment (range1 0) B.empty (OutBytes 0) `shouldReturn` B.empty

  it "turns byte strings into vectors and back with no copy, unless they are misaligned" $ \_ -> do
    let bytes = vectorToBytes (counting 3)
        start = vectorFromBytes (B.drop 4 bytes) :: V.Vector Int32
        shifted = vectorFromBytes (B.take 4 (B.drop 3 bytes)) :: V.Vector Int32
    (start, shifted) `shouldBe` (V.fromList [1, 2], V.singleton 256)
    unsafeUseAsCString bytes $ \address -> addressOf start `shouldReturn` address `plusPtr` 4
    addressOf shifted >>= \address -> alignPtr address 4 `shouldBe` address
    evaluate (vectorFromBytes (B.take 5 bytes) :: V.Vector Int32) `refusedAs` (OutOfRange, "5 bytes")

  it "takes and gives unboxed vectors" $ \pool -> do
    total <- kernel pool "sum"
    let values = U.enumFromN 0 5 :: U.Vector Int32
    buffer <- bufferFromUnboxed pool (U.drop 2 values)
    launch total (range1 3) (U.drop 1 values) buffer (OutUnboxed 3) `shouldReturn` U.fromList [3, 5, 7 :: Int32]
    downloadUnboxed buffer `shouldReturn` U.drop 2 values

  it "takes complex numbers" $ \pool -> do
    times <- kernel pool "times"
    let values = V.fromList [1 :+ 2, 3 :+ (-4) :: Complex Float]
    launch times (range1 2) (InOut values) (0 :+ 2 :: Complex Float) `shouldReturn` V.map (* (0 :+ 2)) values

  it "takes the numbers of C" $ \pool -> do
    scalars <- kernel pool "scalars"
    let narrow = launch scalars (range1 10) (-1 :: CSChar) (255 :: CUChar) (-3 :: CShort) (65535 :: CUShort)
    seen <- narrow (-5 :: CInt) (6 :: CUInt) (-7 :: CLong) (8 :: CSize) (0.5 :: CFloat) (0.1 :: CDouble) (Out 10)
    V.toList seen `shouldBe` [-1, 255, -3, 65535, -5, 6, -7, 8, 0.5, 0.1 :: CDouble]

  it "shows pools, regions, solid images and jobs" $ \pool -> do
    region <- newStaging pool 3 :: IO (Staging (Complex Double))
    image <- newImage pool Normalized (Extent3 4 3 2)
    job <- fillAsync image (0 :: Word8)
    show pool `shouldBe` "<Pool on " ++ deviceName (poolDevice pool) ++ ">"
    show (region, image, job) `shouldBe` "(<Staging of 3 double2>,<Image of 4 x 3 x 2 uchar>,<Job of 1 operation>)"

registering :: SpecWith Pool
registering = do
  it "moves a registered vector and its slices with no copy, until they are unreachable" $ \pool -> do
    do
      part <- V.drop 1000 <$> registerVector pool (counting mebibyte)
      replicateM_ 2 collectGarbage
      (== part) <$> (bufferFromVector pool part >>= download) `shouldReturn` True
      statsPinnedBytes <$> poolStats pool `shouldReturn` 4 * V.length part
    eventually ((== 0) . statsRegisteredBytes <$> poolStats pool)

  it "keeps registered memory alive until it is unpinned" $ \pool -> do
    graves <- newIORef []
    buffer <- bufferFromVector pool (counting 4)
    behindGate pool buffer $ \_ -> do
      -- This pointer owns nothing, so only the registration can keep the memory for the download.
      address <-
        mortal graves >>= \vector -> withRegistered pool vector . const . MV.unsafeWith vector $ \address -> do
          unowned <- (`MV.unsafeFromForeignPtr0` 4) <$> newForeignPtr_ address
          address <$ (fillAsync buffer 7 >> downloadIntoAsync unowned buffer)
      staysBlocked (eventually (not . null <$> readIORef graves))
      peekArray 4 address `shouldReturn` [0 .. 3]
    eventually (not . null <$> readIORef graves)
    readIORef graves `shouldReturn` [replicate 4 7]

-- | Makes outputs of 1 MiB until they come from registered blocks, and gives the way to make one more.
warmOutputs :: Pool -> IO (Int32 -> IO (V.Vector Int32))
warmOutputs pool = do
  buffer <- newBuffer pool (mebibyte `div` 4)
  let output value = fillAsync buffer value >> download buffer
  eventually (output 0 >> (> 0) . statsRegisteredBytes <$> poolStats pool)
  pure output

recycling :: SpecWith Pool
recycling = do
  it "makes outputs again and again in the same registered memory, but never in a living vector's" $ \pool -> do
    look <- kernel pool "peek"
    buffer <- newBuffer pool (mebibyte `div` 4)
    made <- forM [1 .. 300 :: Int32] $ \value -> do
      vector <- fillAsync buffer value >> launch look (range1 (mebibyte `div` 4)) buffer (Out (mebibyte `div` 4))
      address <- addressOf vector
      kept <- evaluate (if value `mod` 50 == 1 then Just (V.drop 5 vector) else Nothing)
      pure (address, kept)
    [(V.minimum part, V.maximum part) | (_, Just part) <- made] `shouldBe` [(n, n) | n <- [1, 51 .. 300 :: Int32]]
    length (nub (map fst made)) `shouldSatisfy` (< 150)
    poolStats pool >>= (`shouldSatisfy` (> 150 * mebibyte)) . statsPinnedBytes

  it "leaves a vector alone that only finalizers hold" $ \pool -> do
    output <- warmOutputs pool
    vector <- throughFinalizers (output 7) (replicateM_ 40 (output 0))
    V.all (== 7) vector `shouldBe` True

  it "counts its blocks as no leak, and lets them go on a trim" $ \pool -> do
    withLeakCheck (void (warmOutputs pool))
    trim pool 0 >> finish pool
    statsRegisteredBytes <$> poolStats pool `shouldReturn` 0
