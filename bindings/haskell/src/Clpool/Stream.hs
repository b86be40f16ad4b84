{-# LANGUAGE BangPatterns #-}
{-# LANGUAGE DeriveFunctor #-}

-- | Taking any amount of data through the device in bounded memory:
--
-- > forStream_ (mapStream 8 submitChunk (streamChunks 1048576 input)) (ByteString.hPut output)
module Clpool.Stream
  ( Stream,

    -- * Sources
    streamList,
    streamChunks,
    streamFrom,

    -- * Mapping
    mapStream,

    -- * Running
    foldStream,
    forStream_,
  )
where

import Clpool.Error
import Clpool.Job
import Control.Exception
import Control.Monad (mfilter, when)
import Data.ByteString (ByteString)
import qualified Data.ByteString as ByteString
import Data.Maybe (isJust)
import Data.Sequence (Seq (..))
import GHC.Stack (HasCallStack)
import System.IO (Handle)

-- | Items that are made one at a time, as they are asked for.
newtype Stream a = Stream {next :: IO (Maybe (a, Stream a))}
  deriving (Functor)

-- | The items of a list, which may be lazy and endless.
streamList :: [a] -> Stream a
streamList items = Stream $ case items of
  [] -> pure Nothing
  item : others -> pure (Just (item, streamList others))

-- | What the action gives, until that is 'Nothing'.
streamFrom :: IO (Maybe a) -> Stream a
streamFrom produce = Stream (fmap (,streamFrom produce) <$> produce)

-- | The rest of a file or a pipe, in chunks of so many bytes. Only the last may be shorter.
streamChunks :: HasCallStack => Int -> Handle -> Stream ByteString
streamChunks bytes input = streamFrom $ do
  when (bytes < 1) . refuse InvalidArgument $ "a chunk must have at least 1 byte, not " ++ show bytes
  mfilter (not . ByteString.null) . Just <$> ByteString.hGet input bytes

-- | @mapStream window submit items@ submits a job for each item, and gives the results in the order of the items. Up to
-- @window@ jobs have been submitted and not yet given, so their transfers and kernels overlap, and no more of the
-- stream is in memory. If making or submitting an item throws, the results before it are given first.
mapStream :: HasCallStack => Int -> (a -> IO (Job b)) -> Stream a -> Stream b
mapStream window start
  | window < 1 = const . Stream . refuse InvalidArgument $ "a window must hold at least 1 job, not " ++ show window
  | otherwise = Stream . advance Empty
  where
    advance jobs items
      | job :<| others <- jobs, length jobs >= window = give job (advance others items)
      | otherwise = do
        started <- tryJust synchronous (next items >>= traverse (\(item, rest) -> (,rest) <$> start item))
        case started of
          Right (Just (job, rest)) -> advance (jobs :|> job) rest
          Right Nothing -> drain (pure Nothing) jobs
          Left problem -> drain (throwIO problem) jobs
    drain end (job :<| others) = give job (drain end others)
    drain end Empty = end
    give job rest = Just . (,Stream rest) <$> await job
    synchronous problem = if isJust (fromException problem :: Maybe SomeAsyncException) then Nothing else Just problem

-- | Runs the stream, and folds its items strictly from the left.
foldStream :: (s -> a -> IO s) -> s -> Stream a -> IO s
foldStream step !state items = next items >>= maybe (pure state) continue
  where
    continue (item, rest) = step state item >>= \after -> foldStream step after rest

-- | Runs the stream, and the action on each item.
forStream_ :: Stream a -> (a -> IO ()) -> IO ()
forStream_ items use = foldStream (const use) () items
