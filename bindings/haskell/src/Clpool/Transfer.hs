-- | Transfers and fills of whole buffers, views and images.
module Clpool.Transfer
  ( bufferFromVector,
    imageFromVector,
    upload,
    uploadAsync,
    download,
    downloadAsync,
    downloadInto,
    downloadIntoAsync,
    copy,
    copyAsync,
    fill,
    fillAsync,
    fillPattern,
    fillPatternAsync,
  )
where

import Clpool.Box
import Clpool.Buffer
import Clpool.Element
import Clpool.Error
import Clpool.Handle
import Clpool.Image
import Clpool.Job
import Clpool.Memory
import Clpool.Pool
import qualified Clpool.Raw as C
import Clpool.Recycler (newVector)
import Control.Exception (evaluate, onException)
import Control.Monad (when)
import Data.Vector.Storable (Vector)
import qualified Data.Vector.Storable as V
import GHC.Stack (HasCallStack)

-- | A new buffer with the vector's elements. It neither copies the vector on the host nor waits for the upload.
bufferFromVector :: (HasCallStack, Element a) => Pool -> Vector a -> IO (Buffer a)
bufferFromVector pool vector = holding vector (newBuffer pool (V.length vector))

-- | A new image with the vector's pixels, row by row; otherwise as 'bufferFromVector'.
imageFromVector :: (HasCallStack, Element a) => Pool -> Channels -> Extent -> Vector a -> IO (Image a)
imageFromVector pool channels extent vector = holding vector (newImage pool channels extent)

holding :: (HasCallStack, DeviceMemory m, Resource (m a), Element a) => Vector a -> IO (m a) -> IO (m a)
holding vector make = do
  memory <- evaluate vector >> make
  memory <$ uploadAsync memory vector `onException` release memory

-- | @upload to from@ writes host memory to a buffer or image of the same length, and waits. For a part of a buffer,
-- use 'withView'.
upload :: (HasCallStack, DeviceMemory to, HostMemory from, Element a) => to a -> from a -> IO ()
upload to = blocking . uploadAsync to

-- | 'upload' without the wait.
uploadAsync :: (HasCallStack, DeviceMemory to, HostMemory from, Element a) => to a -> from a -> IO (Job ())
uploadAsync = transfer

-- | Waits for the contents of a buffer or image.
download :: (HasCallStack, DeviceMemory from, Element a) => from a -> IO (Vector a)
download = blocking . downloadAsync

-- | 'download' without the wait. It gives the contents as of this call, whatever is submitted later.
downloadAsync :: (HasCallStack, DeviceMemory from, Element a) => from a -> IO (Job (Vector a))
downloadAsync from = do
  to <- newVector (poolRecycler (devicePool (deviceArray from))) (placeLength (place from))
  yielding (V.unsafeFreeze to) <$> transfer to from

-- | @downloadInto to from@ writes a buffer or image to a mutable vector or staging region of the same length, and
-- waits. If the wait is interrupted, the download goes on.
downloadInto :: (HasCallStack, HostMemory to, Writable to, DeviceMemory from, Element a) => to a -> from a -> IO ()
downloadInto to = blocking . downloadIntoAsync to

-- | 'downloadInto' without the wait.
downloadIntoAsync ::
  (HasCallStack, HostMemory to, Writable to, DeviceMemory from, Element a) => to a -> from a -> IO (Job ())
downloadIntoAsync = transfer

-- | @copy to from@ copies between buffers or images of the same length, of one pool or two, and waits.
copy :: (HasCallStack, DeviceMemory to, DeviceMemory from, Element a) => to a -> from a -> IO ()
copy to = blocking . copyAsync to

-- | 'copy' without the wait.
copyAsync :: (HasCallStack, DeviceMemory to, DeviceMemory from, Element a) => to a -> from a -> IO (Job ())
copyAsync = transfer

transfer :: (HasCallStack, Writable to, Memory from, Element a) => to a -> from a -> IO (Job ())
transfer to from = typeCode to >>= \code -> transferBetween code (place to) (place from)

transferBetween :: HasCallStack => C.Type -> Place -> Place -> IO (Job ())
transferBetween code to from = do
  when (placeLength to /= placeLength from) . refuse OutOfRange $
    "the source has " ++ show (placeLength from) ++ " elements, but the destination has " ++ show (placeLength to)
  case (to, from) of
    (OnDevice (InBuffer buffer _), OnHost array) -> withHandle buffer $ \raw -> withHost code array $ \host ->
      submit (handlePool buffer) (roots array) (C.clpool_upload raw 0 host)
    (OnHost array, OnDevice (InBuffer buffer _)) -> withHandle buffer $ \raw -> withHost code array $ \host ->
      submit (handlePool buffer) (roots (asDestination array)) (C.clpool_download host raw 0)
    (OnDevice (InBuffer target count), OnDevice (InBuffer source _)) ->
      withHandle target $ \rawTo -> withHandle source $ \rawFrom ->
        submit (handlePool target) [] (C.clpool_copy rawTo 0 rawFrom 0 (fromIntegral count))
    (OnDevice (InImage _ extent), _) -> asBox extent
    (_, OnDevice (InImage _ extent)) -> asBox extent
    (OnHost _, OnHost array) -> asBox (Extent2 (hostCount array) 1)
  where
    asBox = copyBoxBetween code (to, packed) (from, packed)

-- | Sets every element of a buffer or image, and waits.
fill :: (HasCallStack, DeviceMemory m, Element a) => m a -> a -> IO ()
fill to = blocking . fillAsync to

-- | 'fill' without the wait.
fillAsync :: (HasCallStack, DeviceMemory m, Element a) => m a -> a -> IO (Job ())
fillAsync to = fillPatternAsync to . V.singleton

-- | Repeats a pattern through a buffer, or through each row of an image, and waits. It is cut short at the end.
fillPattern :: (HasCallStack, DeviceMemory m, Element a) => m a -> Vector a -> IO ()
fillPattern to = blocking . fillPatternAsync to

-- | 'fillPattern' without the wait.
fillPatternAsync :: (HasCallStack, DeviceMemory m, Element a) => m a -> Vector a -> IO (Job ())
fillPatternAsync to values = case deviceArray to of
  image@(InImage _ extent) -> fillBoxOf image packed extent values
  InBuffer buffer count -> withHandle buffer $ \raw -> withPattern values $ \start bytes ->
    submit (handlePool buffer) [] (C.clpool_fill raw 0 (fromIntegral count) start bytes)
