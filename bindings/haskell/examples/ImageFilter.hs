-- | Blurs a picture, inks its edges, and writes the result as a binary PPM file. With no input it draws one.
module Main (main) where

import Clpool
import Control.Monad (forM_, guard)
import qualified Data.ByteString.Char8 as B
import Data.Char (isSpace)
import Data.Int (Int32)
import qualified Data.Vector.Storable as V
import Data.Word (Word8)
import System.Environment (getArgs)
import System.Exit (die)

type Pixel = Vec4 Word8

source :: String
source =
  unlines
    [ "#define HERE (int2)(get_global_id(0), get_global_id(1))",
      "#define AT(dx, dy) read_imagef(from, edge, HERE + (int2)(dx, dy))",
      "kernel void draw(write_only image2d_t to) {",
      "    float2 p = convert_float2(HERE) / get_image_width(to) - 0.5f;",
      "    float petals = length(p) * 14 + sin(atan2(p.y, p.x) * 7);",
      "    float3 colour = 0.6f + 0.4f * cos(floor(petals) * 1.3f + (float3)(0, 2, 4));",
      "    write_imagef(to, HERE, (float4)(colour, 1));",
      "}",
      "kernel void blur(read_only image2d_t from, sampler_t edge, int2 step, write_only image2d_t to) {",
      "    write_imagef(to, HERE, (AT(-step.x, -step.y) + 2 * AT(0, 0) + AT(step.x, step.y)) / 4);",
      "}",
      "kernel void ink(read_only image2d_t from, sampler_t edge, float strength, write_only image2d_t to) {",
      "    float slope = length(AT(1, 0) - AT(-1, 0)) + length(AT(0, 1) - AT(0, -1));",
      "    write_imagef(to, HERE, (float4)(AT(0, 0).xyz * max(0.0f, 1 - strength * slope), 1));",
      "}"
    ]

main :: IO ()
main = do
  arguments <- getArgs
  case arguments of
    [output] -> run (drawn 512) output
    [input, output] -> run (loaded input) output
    _ -> die "usage: clpool-image-filter [INPUT.ppm] OUTPUT.ppm"

run :: (Pool -> IO (Int, Int, Image Pixel)) -> FilePath -> IO ()
run picture output = withPool defaultConfig $ \pool -> do
  (width, height, image) <- picture pool
  blur <- kernelFromSource pool source "blur"
  ink <- kernelFromSource pool source "ink"
  edge <- newSampler pool PixelCoordinates ClampToEdge Nearest
  spare <- newImage pool Normalized (imageExtent image)
  -- Nothing waits until the download: the images put the launches in order.
  forM_ [(image, Vec2 1 0, spare), (spare, Vec2 0 1, image)] $ \(from, step, to) ->
    launchAsync blur (range2 width height) from edge (step :: Vec2 Int32) to
  _ <- launchAsync ink (range2 width height) image edge (2 :: Float) spare
  download spare >>= B.writeFile output . encodePpm width height
  putStrLn ("wrote " ++ output ++ ", " ++ show width ++ " by " ++ show height)

drawn :: Int -> Pool -> IO (Int, Int, Image Pixel)
drawn side pool = do
  draw <- kernelFromSource pool source "draw"
  image <- newImage pool Normalized (Extent2 side side)
  (side, side, image) <$ launchAsync draw (range2 side side) image

loaded :: FilePath -> Pool -> IO (Int, Int, Image Pixel)
loaded path pool = do
  decoded <- decodePpm <$> B.readFile path
  (width, height, pixels) <- maybe (die (path ++ " is not a whole binary PPM file with 8-bit channels")) pure decoded
  (,,) width height <$> imageFromVector pool Normalized (Extent2 width height) pixels

encodePpm :: Int -> Int -> V.Vector Pixel -> B.ByteString
encodePpm width height pixels = B.pack (header ++ concatMap channels (V.toList pixels))
  where
    header = "P6\n" ++ show width ++ " " ++ show height ++ "\n255\n"
    channels (Vec4 red green blue _) = map (toEnum . fromEnum) [red, green, blue]

decodePpm :: B.ByteString -> Maybe (Int, Int, V.Vector Pixel)
decodePpm file = do
  (width, afterWidth) <- B.stripPrefix (B.pack "P6") file >>= number
  (height, afterHeight) <- number afterWidth
  (255, afterDepth) <- number afterHeight
  let channel at = toEnum (fromEnum (B.index afterDepth (1 + at)))
      pixel at = Vec4 (channel (3 * at)) (channel (3 * at + 1)) (channel (3 * at + 2)) 255
  guard (width > 0 && height > 0 && height <= (B.length afterDepth - 1) `div` 3 `div` width)
  pure (width, height, V.generate (width * height) pixel)
  where
    number text = case B.dropWhile isSpace text of
      rest | B.pack "#" `B.isPrefixOf` rest -> number (B.dropWhile (/= '\n') rest)
      rest -> B.readInt rest
