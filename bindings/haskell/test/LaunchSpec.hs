{-# OPTIONS_GHC -O0 #-}

module LaunchSpec (spec) where

import Clpool
import Control.Monad
import qualified Data.ByteString as B
import Data.Foldable (traverse_)
import Data.List (isInfixOf)
import qualified Data.Vector.Storable as V
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (Pool, void)
import Shapes
import Support
import Test.Hspec

spec :: Spec
spec = do
  onBothPaths hostArrays
  around inPool (arguments >> building)

hostArrays :: SpecWith Pool
hostArrays = do
  it "gives several outputs of different types" $ \pool -> do
    split <- kernel pool "split"
    (halves, low, wide) <- launch split (range1 3) (counting 3) (Out 3) (254 :: Int32) (Out 3) (Out 3)
    V.toList halves `shouldBe` [0, 0.5, 1 :: Float]
    V.toList low `shouldBe` [254, 255, 0 :: Word8]
    V.toList wide `shouldBe` [0, bit 32, bit 33 :: Int]

  it "changes a copy of a vector, or mutable memory in place" $ \pool -> do
    add <- kernel pool "add"
    let original = counting 5
    launch add (range1 5) (InOut original) (1 :: Int32) `shouldReturn` V.enumFromN 1 5
    V.toList original `shouldBe` [0 .. 4]
    mutable <- V.thaw original
    launch add (range1 5) (InPlace mutable) (2 :: Int32)
    V.freeze mutable `shouldReturn` V.enumFromN 2 5

  it "chains launches through host memory with no wait between them" $ \pool -> do
    total <- kernel pool "sum"
    mutable <- MV.new 5 :: IO (MV.IOVector Int32)
    region <- newStaging pool 5 :: IO (Staging Int32)
    _ <- launchAsync total (range1 5) (counting 5) (counting 5) (Into mutable)
    _ <- launchAsync total (range1 5) (Lent mutable) (counting 5) (Into region)
    launch total (range1 5) region mutable (Out 5) `shouldReturn` V.map (* 5) (counting 5)

arguments :: SpecWith Pool
arguments = do
  it "passes every scalar" $ \pool -> do
    scalars <- kernel pool "scalars"
    let narrow = launch scalars (range1 10) (-1 :: Int8) (255 :: Word8) (-3 :: Int16) (65535 :: Word16)
    seen <- narrow (-5 :: Int32) (6 :: Word32) (bit 40 :: Int) (8 :: Word64) (0.5 :: Float) (0.1 :: Double) (Out 10)
    V.toList seen `shouldBe` [-1, 255, -3, 65535, -5, 6, 2 ^ (40 :: Int), 8, 0.5, 0.1 :: Double]

  it "passes vector types and halves" $ \pool -> do
    [lanes, widen] <- mapM (kernel pool) ["lanes", "widen"]
    let four from = Vec4 from (from + 1) (from + 2) (from + 3 :: Int32)
        eight from = Vec8 (four from) (four (from + 4))
        narrow = kernelArg (Vec2 1 (2 :: Int32)) *> kernelArg (Vec3 10 20 (30 :: Int32))
    launch lanes (range1 2) narrow (four 0) (eight 100) (Vec16 (eight 0) (eight 8)) (Out 2)
      `shouldReturn` V.fromList [Vec3 32 109 13, Vec3 33 110 (14 :: Int32)]
    launch widen (range1 2) (V.fromList [Half 0x3C00, Half 0xC000]) (Out 2) `shouldReturn` V.fromList [1, -2 :: Float]

  it "passes records in buffers and by value" $ \pool -> do
    push <- kernel pool "push"
    particles <- bufferFromVector pool (V.fromList [Particle 1 2 3, Particle 4 5 6])
    launch push (range1 2) particles (Particle 0.5 (-1) 0)
    V.toList <$> download particles `shouldReturn` [Particle 1.5 (-2) 3, Particle 4.5 (-5) 6]

  it "takes users' own arguments and outputs" $ \pool -> do
    transpose <- kernel pool "transpose"
    launch transpose (range1 6) (Matrix 2 3 (counting 6)) (MatrixOut 3 2)
      `shouldReturn` Matrix 3 2 (V.fromList [0, 3, 1, 4, 2, 5])

  it "takes a list that is made at run time" $ \pool -> do
    total <- kernel pool "sum"
    launch total (range1 3) (traverse_ kernelArg [counting 3, counting 3]) (Out 3)
      `shouldReturn` V.fromList [0, 2, 4 :: Int32]

  it "passes local memory, null, an access, and a view as parent and offset" $ \pool -> do
    [mirror, look, addAt] <- mapM (kernel pool) ["mirror", "peek", "add_at"]
    buffer <- bufferFromVector pool (counting 4)
    launch mirror (range1 4) buffer (Local 4 :: Local Int32) (Out 4) `shouldReturn` V.reverse (counting 4)
    launch look (range1 1) Null (Out 1) `shouldReturn` V.singleton (-1 :: Int32)
    launch look (range1 4) (WithAccess ReadOnly buffer) (Out 4) `shouldReturn` counting 4
    withView 1 2 buffer $ \part -> do
      launch look (range1 2) part (Out 2) `shouldReturn` V.fromList [1, 2 :: Int32]
      launch addAt (range1 2) (ParentOf part) (OffsetOf part) (Value (10 :: Int32))
    download buffer `shouldReturn` V.fromList [0, 11, 12, 3]

  it "runs ranges with groups and offsets" $ \pool -> do
    ids <- kernel pool "ids"
    launch ids (range3 2 1 2 `inGroupsOf` [2, 1, 1] `startingAt` [1, 2, 3]) (Out 4)
      `shouldReturn` V.fromList [2321, 2322, 2421, 2422 :: Int32]
    launch ids (range2 0 5) (Out 1000) `shouldReturn` V.replicate 1000 (0 :: Int32)
    launch ids (range2 2 2 `inGroupsOf` [2]) Null `refusedAs` (InvalidArgument, "group size [2]")
    launch ids (range1 (-2)) Null `refusedAs` (OutOfRange, "global size")

  it "rounds a range up to whole groups" $ \pool -> do
    size <- kernelFromSource pool "kernel void k(global int *n) { if (!get_global_id(0)) *n = get_global_size(0); }" "k"
    launch size (roundedUpToGroups (range1 9 `inGroupsOf` [4])) (Out 1) `shouldReturn` V.singleton (12 :: Int32)

  it "runs a ranged parent beside work on the rest of its memory, and after work on its ranges" $ \pool -> do
    addAt <- kernel pool "add_at"
    whole <- bufferFromVector pool (counting 8)
    [held, part] <- mapM (\offset -> view offset 4 whole) [0, 4]
    let add :: RangedParentOf Int32 -> IO (Job ())
        add parent = launchAsync addAt (range1 4) parent (OffsetOf part) (10 :: Int32)
    source <- bufferFromVector pool (counting 4)
    behindGate pool source $ \_ -> do
      _ <- copyAsync held source
      mapM_ (add >=> await) [ParentOfView part, ParentOfRanges (0, 0) (4, 4) part]
      add (ParentOfRanges (3, 1) (4, 4) part) >>= staysBlocked . await
    download whole `shouldReturn` V.fromList [0, 1, 2, 3, 34, 35, 36, 37]
    add (ParentOfRanges (0, 0) (4, 5) part) `refusedAs` (OutOfRange, "writes 5 elements")
    add (ParentOfRanges (-1, 1) (4, 4) part) `refusedAs` (OutOfRange, "negative")

  it "names the argument at fault and the call site" $ \pool -> inPool $ \other -> do
    add <- kernel pool "add"
    (problem, site) <- (,here) <$> thrownBy (launch add (range1 1) (counting 1) (1 :: Float))
    (errorKind problem, errorArgument problem) `shouldBe` (TypeMismatch, Just 1)
    forM_ ["amount", "float", "launch at " ++ site] $ \part -> show problem `shouldSatisfy` isInfixOf part
    launch add (range1 1) (counting 1) `refusedAs` (InvalidArgument, "2")
    launch add (range1 1) (Out maxBound :: Out Int32) (1 :: Int32) `refusedAs` (LimitExceeded, "largest allocation")
    launch add (range1 1) (Out (-1) :: Out Int32) (1 :: Int32) `refusedAs` (OutOfRange, "negative")
    stranger <- bufferFromVector other (counting 1)
    launch add (range1 1) stranger (1 :: Int32) `refusedAs` (InvalidHandle, "another pool")

building :: SpecWith Pool
building = do
  it "describes a kernel" $ \pool -> do
    info <- kernel pool "mirror" >>= kernelInfo
    (kernelName info, kernelRequiredGroupSize info) `shouldBe` ("mirror", Just [4, 1, 1])
    [(parameterName p, parameterKind p, show <$> parameterType p) | p <- kernelParameters info]
      `shouldBe` [ ("x", ConstantParameter, Just "int"),
                   ("shared", LocalParameter, Just "int"),
                   ("y", GlobalParameter, Just "int")
                 ]
    parameterAccess (head (kernelParameters info)) `shouldBe` Just ReadOnly
    kernelPreferredGroupMultiple info `shouldSatisfy` (> 0)
    ofStructs <- kernel pool "push" >>= kernelInfo
    map parameterElementBytes (kernelParameters ofStructs) `shouldBe` [Just 12, Just 12]

  it "refuses bytes that are no SPIR-V or binary" $ \pool -> do
    kernelFromSpirv pool "" (B.replicate 64 0) "k" `refusedAs` (BuildFailed, "SPIR-V")
    errorKind <$> thrownBy (kernelFromBinary pool "" (B.replicate 64 0) "k") `shouldReturn` BuildFailed

  it "builds with options" $ \pool -> do
    answer <- buildKernel pool "-DANSWER=42" (SourceText "kernel void k(global int *x) { *x = ANSWER; } // π") "k"
    launch answer (range1 1) (Out 1) `shouldReturn` V.singleton (42 :: Int32)

  it "throws the whole build log" $ \pool -> do
    let name line = "missing_" ++ replicate 500 'x' ++ show (line :: Int)
        body = concatMap ((++ ";\n") . name) [1 .. 12]
    problem <- thrownBy (kernelFromSource pool ("kernel void k() {" ++ body ++ "}") "k")
    errorKind problem `shouldBe` BuildFailed
    errorMessage problem `shouldSatisfy` isInfixOf (name 1)
    fmap (isInfixOf (name 12)) (errorBuildLog problem) `shouldBe` Just True

  it "names a missing file or kernel" $ \pool -> do
    kernelFromFile pool "test/absent.cl" "k" `refusedAs` (FileError, "absent.cl")
    thrownBy (kernel pool "absent") >>= (`shouldSatisfy` isInfixOf "absent") . errorMessage
