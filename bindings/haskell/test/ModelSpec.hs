{-# OPTIONS_GHC -O0 #-}

-- | Random programs that never wait must read what running their steps one by one on lists would.
module ModelSpec (spec) where

import Clpool
import Clpool.Scope
import Clpool.Typed
import Control.Monad
import Data.Int (Int32)
import qualified Data.Vector.Storable as V
import Support
import System.Mem (performMinorGC)
import Test.Hspec
import Test.QuickCheck hiding (total)

newtype Slot = Slot Int deriving (Eq, Show)

data Step
  = Upload Slot Int32
  | Replace Slot Int32 Bool
  | FillPart Slot Int Int [Int32]
  | Copy Slot Slot
  | Add Slot Int32
  | SumWithVector Slot Int32
  | Download Slot
  | DownloadWide Slot Bool
  | Scoped [Step]
  | Collect Bool
  deriving (Show)

slots, size, wide :: Int
slots = 3
size = 4096
wide = 64 * 1024

instance Arbitrary Slot where arbitrary = Slot <$> choose (0, slots - 1)

instance Arbitrary Step where
  arbitrary =
    oneof
      [ Upload <$> arbitrary <*> small,
        Replace <$> arbitrary <*> small <*> arbitrary,
        choose (0, size) >>= \at -> FillPart <$> arbitrary <*> pure at <*> choose (0, size - at) <*> listOf1 small,
        uncurry Copy <$> arbitrary `suchThat` uncurry (/=),
        Add <$> arbitrary <*> small,
        SumWithVector <$> arbitrary <*> small,
        Download <$> arbitrary,
        DownloadWide <$> arbitrary <*> arbitrary,
        Scoped <$> scale (`div` 8) arbitrary,
        Collect <$> frequency [(1, pure True), (4, pure False)]
      ]
    where
      small = choose (-1000, 1000)

from :: Int32 -> V.Vector Int32
from start = V.enumFromN start size

inSlot :: [a] -> Slot -> a
inSlot values (Slot index) = values !! index

set :: Slot -> a -> [a] -> [a]
set (Slot index) value values = take index values ++ value : drop (index + 1) values

onHost :: ([V.Vector Int32], [V.Vector Int32]) -> Step -> ([V.Vector Int32], [V.Vector Int32])
onHost (cells, seen) step = case step of
  Upload slot start -> (set slot (from start) cells, seen)
  Replace slot start _ -> (set slot (from start) cells, seen)
  FillPart slot offset count values ->
    (set slot (inSlot cells slot V.// zip (take count [offset ..]) (cycle values)) cells, seen)
  Copy to source -> (set to (inSlot cells source) cells, seen)
  Add slot amount -> (set slot (V.map (+ amount) (inSlot cells slot)) cells, seen)
  SumWithVector slot start -> (cells, V.zipWith (+) (inSlot cells slot) (from start) : seen)
  Download slot -> (cells, inSlot cells slot : seen)
  DownloadWide slot isKept -> (cells, [inSlot cells slot | isKept] ++ seen)
  Scoped steps -> foldl onHost (cells, seen) steps
  Collect _ -> (cells, seen)

type State = ([Buffer Int32], [Job (V.Vector Int32)])

-- | The pool, and its kernels add, sum and tile.
data Rig = Rig Pool (Range -> Buffer Int32 -> Int32 -> IO (Job ())) Kernel Kernel

onDevice :: Rig -> State -> Step -> IO State
onDevice rig@(Rig pool add total tile) state@(buffers, jobs) step = case step of
  Upload slot start -> state <$ uploadAsync (inSlot buffers slot) (from start)
  Replace slot start early -> do
    when early (release (inSlot buffers slot))
    replaced <- (\buffer -> set slot buffer buffers) <$> bufferFromVector pool (from start)
    length replaced `seq` pure (replaced, jobs) -- a lazy list would keep the old buffer alive
  FillPart slot offset count values ->
    state <$ withView offset count (inSlot buffers slot) (`fillPatternAsync` V.fromList values)
  Copy to source -> state <$ copyAsync (inSlot buffers to) (inSlot buffers source)
  Add slot amount -> state <$ add (range1 size) (inSlot buffers slot) amount
  SumWithVector slot start ->
    (buffers,) . (: jobs) <$> launchAsync total (range1 size) (inSlot buffers slot) (from start) (Out size)
  Download slot -> (buffers,) . (: jobs) <$> downloadAsync (inSlot buffers slot)
  -- An output of this size is recycled.
  DownloadWide slot isKept -> do
    job <- launchAsync tile (range1 wide) (inSlot buffers slot) size (Out wide)
    pure $! if isKept then (buffers, (V.drop (wide - size) <$> job) : jobs) else state
  Scoped steps -> withScope (foldM (onDevice rig) state steps)
  Collect major -> state <$ if major then collectGarbage else performMinorGC

spec :: Spec
spec = forM_ [Direct, Staged] $ \path -> it ("follow program order, " ++ show path) $ do
  -- So tight that steps meet the limit of work in flight and run out of memory.
  let config = (tight (4 * (8 * size + wide)) 8) {configTransfer = Just path}
  result <- withPoolOf config $ \pool -> do
    rig <- Rig pool <$> (kernel pool "add" >>= typedKernel) <*> kernel pool "sum" <*> kernel pool "tile"
    quickCheckWithResult stdArgs {chatty = False, maxSize = 60} $ \steps -> ioProperty $ do
      let program = steps ++ map (Download . Slot) [0 .. slots - 1]
      buffers <- replicateM slots (bufferFromVector pool (from 0))
      seen <- foldM (onDevice rig) (buffers, []) program >>= await . sequenceA . snd
      pure (seen == snd (foldl onHost (replicate slots (from 0), []) program))
  unless (isSuccess result) $ expectationFailure (output result)
