-- | Finding what a program holds on to.
module Clpool.Leak
  ( withLeakCheck,
    Checkpoint,
    processStart,
    leakCheckpoint,
    leakReport,
  )
where

import Clpool.Collector (collectGarbage)
import Clpool.Error
import Clpool.Pool
import Clpool.Query
import qualified Clpool.Raw as C
import Clpool.Recycler (recyclerLabel)
import Control.Concurrent (threadDelay)
import Control.Monad (unless, when)
import Data.List (intercalate, isPrefixOf, isSuffixOf)
import Foreign hiding (Pool)
import GHC.Stack (HasCallStack)

-- | A point in time.
newtype Checkpoint = Checkpoint Word64

-- | The earliest checkpoint.
processStart :: Checkpoint
processStart = Checkpoint 0

-- | Now.
leakCheckpoint :: IO Checkpoint
leakCheckpoint = Checkpoint <$> C.clpool_leak_checkpoint

-- | A line, with its call site, for each thing that was made since the checkpoint and is not yet freed: in one pool,
-- or in the process. Call 'collectGarbage' first to see only what is reachable.
leakReport :: HasCallStack => Maybe Pool -> Checkpoint -> IO [String]
leakReport pool (Checkpoint since) = maybeWith withPoolHandle pool $ \raw ->
  filter (not . isSuffixOf recyclerLabel) . lines <$> wholeText (C.clpool_leak_report raw since)

-- | Throws 'Leaked', naming the call sites, if anything that was made during the action is still reachable after it.
-- Work that is still in flight gets ten seconds to end, and so does the closing of a pool. The check covers the whole
-- process, so do not run such tests in parallel. With hspec:
--
-- > main = hspec (around_ withLeakCheck spec)
withLeakCheck :: HasCallStack => IO a -> IO a
withLeakCheck action = do
  since <- leakCheckpoint
  result <- action
  settle since
  report <- leakReport Nothing since
  unless (null report) $ refuse Leaked (intercalate "\n  " ("still reachable:" : report))
  pure result

-- | Collects until nothing is left that could still go by itself. Lent memory, which may be a staging region's, gets
-- its token a moment late, and a dead pool closes on another thread.
settle :: Checkpoint -> IO ()
settle since = do
  collectWhile 50000 ""
  collectWhile 10000000 "token"
  collectWhile 10000000 "pool"
  collectWhile 1000000 ""
  where
    collectWhile microseconds kind = go 0
      where
        go waited = do
          unsettled <- any (kind `isPrefixOf`) <$> leakReport Nothing since
          let pause = max 500 (waited `div` 2)
          when (unsettled && waited < microseconds) $ collectGarbage >> threadDelay pause >> go (waited + pause)
