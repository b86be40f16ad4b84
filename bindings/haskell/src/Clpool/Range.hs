-- | The work-items of a launch.
module Clpool.Range
  ( Range,
    range1,
    range2,
    range3,
    inGroupsOf,
    startingAt,
    roundedUpToGroups,
    isEmptyRange,
    withRange,
  )
where

import Clpool.Error
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Foreign (Ptr)
import GHC.Stack (HasCallStack)

-- | The work-items that a kernel runs on.
data Range = Range {global :: [Int], group :: Maybe [Int], offset :: Maybe [Int], roundsUp :: Bool}
  deriving (Eq, Show)

-- | So many work-items, in groups of a size that is chosen for you.
range1 :: Int -> Range
range1 x = Range [x] Nothing Nothing False

-- | As 'range1', in two dimensions.
range2 :: Int -> Int -> Range
range2 x y = Range [x, y] Nothing Nothing False

-- | As 'range1', in three dimensions.
range3 :: Int -> Int -> Int -> Range
range3 x y z = Range [x, y, z] Nothing Nothing False

-- | Sets the work-group size, with a number for each dimension.
--
-- > range2 width height `inGroupsOf` [16, 16]
inGroupsOf :: Range -> [Int] -> Range
inGroupsOf range sizes = range {group = Just sizes}

-- | Sets the first global id, with a number for each dimension.
startingAt :: Range -> [Int] -> Range
startingAt range ids = range {offset = Just ids}

-- | Raises each size to a whole number of groups, so the kernel must check its index against a bound of its own. A
-- group size that is left out then does not depend on the range, which spares PoCL a compilation for each new size.
roundedUpToGroups :: Range -> Range
roundedUpToGroups range = range {roundsUp = True}

isEmptyRange :: Range -> Bool
isEmptyRange = elem 0 . global

withRange :: HasCallStack => Range -> (Ptr C.Range -> IO a) -> IO a
withRange range use = do
  settings <-
    sequence
      [ perDimension "global size" C.range_global (Just (global range)),
        perDimension "group size" C.range_local (group range),
        perDimension "global offset" C.range_offset (offset range)
      ]
  C.withStruct ([C.range_dimensions := fromIntegral count, C.range_flags := flags] ++ settings) use
  where
    flags = if roundsUp range then C.CLPOOL_ROUND_UP else 0
    count = length (global range)
    perDimension _ field Nothing = pure (field :=* [])
    perDimension what field (Just numbers)
      | length numbers == count = (field :=*) <$> mapM (natural what) numbers
      | otherwise =
        refuse InvalidArgument $ unwords ["the", what, show numbers, "does not fit the range", show (global range)]
