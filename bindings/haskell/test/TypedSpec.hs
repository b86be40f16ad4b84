{-# OPTIONS_GHC -O0 #-}

module TypedSpec (spec) where

import Clpool
import Clpool.Typed
import Control.Monad
import Control.Monad.IO.Class (liftIO)
import Control.Monad.Trans.Reader (ask, runReaderT)
import Data.Int (Int32)
import Data.List (isInfixOf)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Data.Word (Word8)
import Shapes
import Support
import Test.Hspec

type Ints = V.Vector Int32

load :: (HasCallStack, KernelFunction f) => Pool -> String -> IO (Range -> f)
load pool = loadKernelFile pool "test/kernels.cl"

spec :: Spec
spec = do
  around inPool (calling >> checking)
  it "loads a kernel with no wait at the limit of work in flight" . withPoolOf (tight mebibyte 4) $ \pool -> do
    buffer <- bufferFromVector pool (counting 4) <* finish pool
    add <- behindGate pool buffer $ \_ -> do
      staysBlocked (forever (fillAsync buffer 1))
      load pool "add" :: IO (Range -> Buffer Int32 -> Int32 -> IO ())
    add (range1 4) buffer 2
    download buffer `shouldReturn` V.replicate 4 3

calling :: SpecWith Pool
calling = do
  it "infers literals, helpers and outputs, also in another monad" $ \pool -> do
    add :: Range -> InOut Int32 -> Int32 -> IO Ints <- load pool "add"
    let plus amount values = add (range1 (length values)) (InOut (V.fromList values)) amount
    V.toList <$> runReaderT (ask >>= liftIO . plus 2) [1, 2] `shouldReturn` [3, 4]

  it "waits, or gives a job at once, as its type says" $ \pool -> do
    add :: Range -> Buffer Int32 -> Int32 -> IO () <- load pool "add"
    look :: Range -> Buffer Int32 -> Out Int32 -> IO (Job Ints) <- load pool "peek"
    buffer <- bufferFromVector pool (counting 4)
    job <- behindGate pool buffer $ \_ -> staysBlocked (add (range1 4) buffer 1) >> look (range1 4) buffer (Out 4)
    await job `shouldReturn` V.enumFromN 1 4

  it "takes staging regions, local memory, views and a required group size" $ \pool -> do
    mirror :: Range -> Staging Int32 -> Local Int32 -> Into Staging Int32 -> IO () <- load pool "mirror"
    addAt :: Range -> RangedParentOf Int32 -> OffsetOf Int32 -> Value Int32 -> IO () <- load pool "add_at"
    [from, to] <- replicateM 2 (newStaging pool 4)
    buffer <- bufferFromVector pool (counting 4)
    withView 1 2 buffer $ \part -> addAt (range1 2) (ParentOfView part) (OffsetOf part) (Value 10)
    downloadInto from buffer
    mirror (range1 4) from (Local 4) (Into to)
    (stagingVector ReadOnly to >>= V.freeze) `shouldReturn` V.fromList [3, 12, 11, 0]

  it "takes flat and solid images, and samplers" $ \pool -> do
    corners :: Range -> Image Float -> Sampler -> Image Float -> Out Float -> IO (V.Vector Float) <- load pool "corners"
    solid <- imageFromVector pool Unnormalized (Extent3 1 1 2) (V.fromList [3, 4])
    flat <- imageFromVector pool Unnormalized (Extent2 1 1) (V.singleton 50)
    nearest <- newSampler pool PixelCoordinates ClampToEdge Nearest
    corners (range1 1) solid nearest flat (Out 1) `shouldReturn` V.singleton 53

  it "takes users' own arguments" $ \pool -> do
    transpose :: Range -> Matrix -> MatrixOut -> IO Matrix <- load pool "transpose"
    transpose (range1 6) (Matrix 2 3 (counting 6)) (MatrixOut 3 2)
      `shouldReturn` Matrix 3 2 (V.fromList [0, 3, 1, 4, 2, 5])
    push :: Range -> InOut Particle -> Particle -> IO (V.Vector Particle) <- load pool "push"
    push (range1 1) (InOut (V.singleton (Particle 1 2 3))) (Particle 1 2 0) `shouldReturn` V.singleton (Particle 2 4 3)

checking :: SpecWith Pool
checking = do
  it "names the parameter that does not match, and the place of the load" $ \pool -> do
    (problem, site) <- (,here) <$> thrownBy (load pool "add" :: IO (Range -> Buffer Int32 -> Float -> IO ()))
    (errorKind problem, errorArgument problem) `shouldBe` (TypeMismatch, Just 1)
    forM_ ["amount", "float", site] $ \part -> show problem `shouldSatisfy` isInfixOf part

  it "refuses at the load all that a launch would" $ \pool -> do
    (load pool "add" :: IO (Range -> Buffer Int32 -> IO ())) `refusedAs` (InvalidArgument, "takes 2 arguments, not 1")
    (load pool "add" :: IO (Range -> Buffer Word8 -> Int32 -> IO ())) `refusedAs` (TypeMismatch, "uchar")
    (load pool "add" :: IO (Range -> Int32 -> Int32 -> IO ())) `refusedAs` (TypeMismatch, "a value")
    (load pool "add" :: IO (Range -> Image Float -> Int32 -> IO ())) `refusedAs` (TypeMismatch, "image")
    (load pool "add" :: IO (Range -> Matrix -> IO ())) `refusedAs` (InvalidArgument, "not 3")
    (load pool "push" :: IO (Range -> Buffer Particle -> Double -> IO ())) `refusedAs` (TypeMismatch, "particle")
    (load pool "sum" :: IO (Range -> Out Int32 -> Ints -> MV.IOVector Int32 -> IO Ints))
      `refusedAs` (TypeMismatch, "const")

  it "holds nothing but the kernel" $ \pool -> do
    since <- leakCheckpoint
    invert :: Range -> Image Float -> Image Float -> IO () <- load pool "invert"
    map (takeWhile (/= ':')) <$> leakReport (Just pool) since `shouldReturn` ["kernel invert"]
    image <- withImage pool Unnormalized (Extent2 1 1) pure
    invert (range2 1 1) image image `refusedAs` (InvalidHandle, "released")
