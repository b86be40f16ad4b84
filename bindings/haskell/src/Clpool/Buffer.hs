{-# LANGUAGE RoleAnnotations #-}

-- | Typed device memory, and views of it.
module Clpool.Buffer
  ( Buffer (..),
    bufferLength,
    newBuffer,
    withBuffer,
    view,
    withView,
    castView,
    adoptBuffer,
    BufferInfo (..),
    bufferInfo,
    BufferHint (..),
    hintBuffer,
  )
where

import Clpool.Collector (collectBeforeSpilling)
import Clpool.Element
import Clpool.Error
import Clpool.Handle
import Clpool.Label (withLabel)
import Clpool.Pool
import Clpool.Query (peekInt)
import qualified Clpool.Raw as C
import Clpool.Throttle (expectOutsideEvents)
import Control.Exception (evaluate)
import Control.Monad (when)
import Data.Maybe (fromMaybe)
import Data.Proxy (Proxy (..))
import Foreign hiding (Pool)
import GHC.Stack (HasCallStack)

type role Buffer nominal

-- | An array in device memory. It goes back to its pool once it is unreachable, or on 'release'.
data Buffer a = Buffer
  { bufferHandle :: Handle C.Buffer,
    bufferCount :: Int
  }

instance Resource (Buffer a) where
  release = releaseHandle . bufferHandle

instance Element a => Show (Buffer a) where
  show buffer = "<Buffer of " ++ showElements (bufferCount buffer) buffer ++ ">"

-- | The number of elements.
bufferLength :: Buffer a -> Int
bufferLength = bufferCount

-- | A buffer of so many elements, with undefined contents.
newBuffer :: forall a. (HasCallStack, Element a) => Pool -> Int -> IO (Buffer a)
newBuffer pool count = do
  code <- typeCode (Proxy :: Proxy a)
  elements <- natural "count" count
  collectBeforeSpilling (poolCollector pool) (count * sizeOf (undefined :: a))
  (`Buffer` count) <$> (acquire pool (\raw -> C.clpool_buffer_acquire raw code elements) >>= tracked)

-- | A new buffer, which is released after the action.
withBuffer :: (HasCallStack, Element a) => Pool -> Int -> (Buffer a -> IO b) -> IO b
withBuffer pool count = withResource (pool `seq` count) (newBuffer pool count)

-- | @view offset count buffer@ is that part of the buffer, and goes wherever a buffer goes. It keeps the memory
-- alive, even if the buffer is released.
view :: HasCallStack => Int -> Int -> Buffer a -> IO (Buffer a)
view = viewAs 0

-- | A 'view', which is released after the action.
withView :: HasCallStack => Int -> Int -> Buffer a -> (Buffer a -> IO b) -> IO b
withView offset count parent = withResource (offset `seq` count `seq` parent) (view offset count parent)

-- | A view of the same bytes as elements of another type, of which they must make a whole number.
castView :: forall a b. (HasCallStack, Element a, Element b) => Buffer a -> IO (Buffer b)
castView parent = do
  code <- typeCode (Proxy :: Proxy b)
  let bytes = bufferLength parent * sizeOf (undefined :: a)
      (count, rest) = bytes `divMod` sizeOf (undefined :: b)
  when (rest /= 0) . refuse OutOfRange $ show bytes ++ " bytes are no whole number of " ++ show (ElementType code)
  viewAs code 0 count parent

viewAs :: HasCallStack => C.Type -> Int -> Int -> Buffer a -> IO (Buffer b)
viewAs code offset count (Buffer parent _) = do
  start <- natural "offset" offset
  elements <- natural "count" count
  fmap (`Buffer` count) . withHandle parent $ \raw -> withLabel $ \label ->
    receive (handlePool parent) (checked . C.clpool_buffer_view raw start code elements label) >>= tracked

-- | Wraps a @cl_mem@ of the pool's context, which the pool retains and never caches. Work on it waits for the
-- event, if there is one.
adoptBuffer :: forall a. (HasCallStack, Element a) => Pool -> Ptr C.ClMem -> Maybe (Ptr C.ClEvent) -> IO (Buffer a)
adoptBuffer pool memory ready = do
  code <- typeCode (Proxy :: Proxy a)
  event <- evaluate (memory `seq` fromMaybe nullPtr ready)
  when (event /= nullPtr) expectOutsideEvents
  handle <- withPoolHandle pool $ \raw -> withLabel $ \label ->
    receive pool (checked . C.clpool_buffer_adopt raw memory code event label) >>= tracked
  Buffer handle <$> describe handle (`peekInt` C.buffer_info_count)

-- | Where a buffer lies in the memory behind it.
data BufferInfo = BufferInfo
  { -- | The distance of a view from the start of that memory.
    bufferOffsetBytes :: Int,
    -- | The size of that memory, which is rounded up to a size class.
    bufferCapacityBytes :: Int
  }
  deriving (Eq, Show)

-- | Describes a buffer or a view.
bufferInfo :: HasCallStack => Buffer a -> IO BufferInfo
bufferInfo buffer = describe (bufferHandle buffer) $ \info ->
  BufferInfo <$> peekInt info C.buffer_info_offset_bytes <*> peekInt info C.buffer_info_capacity_bytes

-- | When a buffer will next be used.
data BufferHint
  = -- | Bring it back to the device now, if it has been spilled.
    NeededSoon
  | -- | Write it back now, and spill it before any other.
    NotNeededSoon
  deriving (Eq, Show)

-- | Says when the whole memory of a buffer or view will next be used. It changes no result, never waits for work,
-- and does nothing without a 'Clpool.configSpillBudget'.
hintBuffer :: HasCallStack => Buffer a -> BufferHint -> IO ()
hintBuffer buffer hint = withHandle (bufferHandle buffer) $ \raw -> checked (C.clpool_buffer_hint raw (code hint))
  where
    code :: BufferHint -> Word32
    code NeededSoon = C.CLPOOL_NEEDED_SOON
    code NotNeededSoon = C.CLPOOL_NOT_NEEDED_SOON

describe :: HasCallStack => Handle C.Buffer -> (Ptr C.BufferInfo -> IO a) -> IO a
describe handle readInfo = withHandle handle $ \raw -> C.withStruct [] $ \info ->
  checked (C.clpool_buffer_describe raw info) >> readInfo info
