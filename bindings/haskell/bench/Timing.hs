-- | Timing alternatives against each other.
module Timing (timed, timedWith, race) where

import Data.List (sort, transpose)
import GHC.Clock (getMonotonicTime)

timed :: IO () -> IO Double
timed = fmap fst . timedWith

timedWith :: IO a -> IO (Double, a)
timedWith action = do
  start <- getMonotonicTime
  result <- action
  end <- getMonotonicTime
  pure (end - start, result)

-- | The median of the seconds that each contestant reports, over at least five rounds and so many seconds. The order
-- is reversed in every other round.
race :: Double -> [IO Double] -> IO [Double]
race seconds contestants = getMonotonicTime >>= \start -> rounds (start + seconds) []
  where
    rounds deadline done = do
      now <- getMonotonicTime
      if length done >= 5 && odd (length done) && now > deadline
        then pure [sort times !! (length times `div` 2) | times <- transpose done]
        else inTurn (even (length done)) >>= rounds deadline . (: done)
    inTurn isForward = if isForward then sequence contestants else reverse <$> sequence (reverse contestants)
