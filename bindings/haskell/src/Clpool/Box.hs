-- | Transfers and fills of 2D and 3D boxes.
module Clpool.Box
  ( Corner,
    cornerOf,
    pitched,
    copyBox,
    copyBoxAsync,
    fillBox,
    fillBoxAsync,
    copyBoxBetween,
    fillBoxOf,
    packed,
    withHost,
    withPattern,
  )
where

import Clpool.Element
import Clpool.Error
import Clpool.Handle
import Clpool.Image
import Clpool.Job
import Clpool.Memory
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Control.Monad.Trans.Class (lift)
import Control.Monad.Trans.Cont (ContT (..), evalContT)
import Data.Vector.Storable (Vector)
import qualified Data.Vector.Storable as V
import Foreign
import GHC.Stack (HasCallStack)

-- | Where a box starts in memory of the kind @m@, and how that memory is laid out.
data Corner m a = Corner (m a) Layout

data Layout = Layout {origin :: [Int], rowPitch :: Int, slicePitch :: Int}

-- | The corner at x, y and z. Rows and slices are as long as the box's own, unless it is 'pitched'.
cornerOf :: m a -> (Int, Int, Int) -> Corner m a
cornerOf memory (x, y, z) = Corner memory (Layout [x, y, z] 0 0)

-- | Sets the elements from one row to the next, and from one slice to the next; 0 leaves either packed. Images have
-- no pitches.
--
-- > cornerOf grid (1, 1, 0) `pitched` (width, 0)
pitched :: Corner m a -> (Int, Int) -> Corner m a
pitched (Corner memory layout) (row, slice) = Corner memory layout {rowPitch = row, slicePitch = slice}

packed :: Layout
packed = Layout [0, 0, 0] 0 0

-- | @copyBox to from extent@ copies between any two kinds of memory but host and host, and waits.
copyBox :: (HasCallStack, Writable to, Memory from, Element a) => Corner to a -> Corner from a -> Extent -> IO ()
copyBox to from = blocking . copyBoxAsync to from

-- | 'copyBox' without the wait.
copyBoxAsync ::
  (HasCallStack, Writable to, Memory from, Element a) => Corner to a -> Corner from a -> Extent -> IO (Job ())
copyBoxAsync (Corner to toLayout) (Corner from fromLayout) extent = do
  code <- typeCode to
  copyBoxBetween code (place to, toLayout) (place from, fromLayout) extent

copyBoxBetween :: HasCallStack => C.Type -> (Place, Layout) -> (Place, Layout) -> Extent -> IO (Job ())
copyBoxBetween code to from extent = case (fst to, fst from) of
  (OnDevice device, OnDevice _) -> run device []
  (OnDevice device, OnHost host) -> run device (roots host)
  (OnHost host, OnDevice device) -> run device (roots (asDestination host))
  (OnHost _, OnHost _) -> refuse InvalidArgument "the source and the destination are both on the host"
  where
    run device lent = evalContT $ do
      call <- C.clpool_copy_rect <$> rect code to <*> rect code from <*> sides extent
      lift (submit (devicePool device) lent call)

-- | Fills a box with a pattern, which starts anew in each row, and waits.
fillBox :: (HasCallStack, DeviceMemory m, Element a) => Corner m a -> Extent -> Vector a -> IO ()
fillBox to extent = blocking . fillBoxAsync to extent

-- | 'fillBox' without the wait.
fillBoxAsync :: (HasCallStack, DeviceMemory m, Element a) => Corner m a -> Extent -> Vector a -> IO (Job ())
fillBoxAsync (Corner to layout) = fillBoxOf (deviceArray to) layout

fillBoxOf :: (HasCallStack, Element a) => DeviceArray -> Layout -> Extent -> Vector a -> IO (Job ())
fillBoxOf device layout extent values = evalContT $ do
  call <- C.clpool_fill_rect <$> rect 0 (OnDevice device, layout) <*> sides extent
  lift . withPattern values $ \start bytes -> submit (devicePool device) [] (call start bytes)

sides :: HasCallStack => Extent -> ContT r IO (Ptr Word64)
sides extent = lift (mapM (natural "extent") (dimensions extent)) >>= ContT . withArray

rect :: HasCallStack => C.Type -> (Place, Layout) -> ContT r IO (Ptr C.Rect)
rect code (memory, layout) = do
  start <- lift (mapM (natural "origin") (origin layout))
  row <- lift (natural "row pitch" (rowPitch layout))
  slice <- lift (natural "slice pitch" (slicePitch layout))
  end <- case memory of
    OnHost array -> (C.rect_host :=) <$> ContT (withHost code array)
    OnDevice (InBuffer handle _) -> (C.rect_buffer :=) <$> ContT (withHandle handle)
    OnDevice (InImage handle _) -> (C.rect_image :=) <$> ContT (withHandle handle)
  ContT (C.withStruct [end, C.rect_origin :=* start, C.rect_row_pitch := row, C.rect_slice_pitch := slice])

withHost :: C.Type -> HostArray -> (Ptr C.Host -> IO a) -> IO a
withHost code array use =
  withForeignPtr (hostData array) $ \start -> maybeWith withForeignPtr (hostRegion array) $ \region ->
    C.withStruct
      [ C.host_type := code,
        C.host_flags := hostFlags array,
        C.host_data := start,
        C.host_count := fromIntegral (hostCount array),
        C.host_staging := region
      ]
      use

withPattern :: forall a b. Storable a => Vector a -> (Ptr () -> Word64 -> IO b) -> IO b
withPattern values use = V.unsafeWith values $ \start ->
  use (castPtr start) (fromIntegral (V.length values * sizeOf (undefined :: a)))
