{-# OPTIONS_GHC -O0 #-}

module ImageSpec (spec) where

import Clpool
import Control.Monad (forM_)
import qualified Data.Vector.Storable as V
import Data.Word (Word8)
import Support
import Test.Hspec

spec :: Spec
spec = onBothPaths $ do
  it "runs a kernel from image to image" $ \pool -> do
    invert <- kernel pool "invert"
    let pixels = V.generate 6 (\i -> fromIntegral <$> Vec4 i (10 * i) 0 255) :: V.Vector (Vec4 Word8)
    from <- imageFromVector pool Normalized (Extent2 3 2) pixels
    withImage pool Normalized (imageExtent from) $ \to -> do
      launch invert (range2 3 2) from to
      download to `shouldReturn` V.map (fmap (255 -)) pixels

  it "reads through each kind of sampler" $ \pool -> do
    sample <- kernel pool "sample"
    image <- imageFromVector pool Unnormalized (Extent2 2 1) (V.fromList [Vec4 10 0 0 0, Vec4 20 0 0 (0 :: Float)])
    let cases =
          [ (PixelCoordinates, ClampToEdge, Nearest, 5.5, 20),
            (PixelCoordinates, ClampToBorder, Nearest, 5.5, 0),
            (PixelCoordinates, NoAddressing, Nearest, 0.9, 10),
            (PixelCoordinates, ClampToEdge, Linear, 1, 15),
            (NormalizedCoordinates, Repeat, Nearest, 1.25, 10),
            (NormalizedCoordinates, MirroredRepeat, Nearest, 1.25, 20)
          ]
    forM_ cases $ \(coordinates, addressing, between, x, wanted) -> do
      sampler <- newSampler pool coordinates addressing between
      launch sample (range1 1) image sampler (V.singleton (Vec2 x (0.5 :: Float))) (Out 1)
        `shouldReturn` V.singleton (wanted :: Float)

  it "fills a 3D image, and copies it to and from buffers" $ \pool -> do
    image <- newImage pool Unnormalized (Extent3 2 2 2)
    buffer <- bufferFromVector pool (counting 8)
    copy image buffer
    fillBox (cornerOf image (1, 0, 1)) (Extent2 1 2) (V.singleton 9)
    copy buffer image
    V.toList <$> download buffer `shouldReturn` [0, 1, 2, 3, 4, 9, 6, 9]
    fill image 3
    download image `shouldReturn` V.replicate 8 3

  it "refuses what no image can be" $ \pool -> do
    let floats extent = newImage pool Unnormalized extent :: IO (Image Float)
    floats (Extent3 2 2 0) `refusedAs` (InvalidArgument, "depth")
    floats (Extent2 2 (-2)) `refusedAs` (OutOfRange, "negative")
    (newImage pool Unnormalized (Extent2 2 2) :: IO (Image (Vec3 Float))) `refusedAs` (Unsupported, "3-channel")
    imageFromVector pool Unnormalized (Extent2 2 2) (counting 5) `refusedAs` (OutOfRange, "5 elements")
    newSampler pool PixelCoordinates Repeat Nearest `refusedAs` (InvalidArgument, "repeats")
    (withImage pool Unnormalized (Extent2 2 2) pure >>= (`upload` counting 4)) `refusedAs` (InvalidHandle, "released")
