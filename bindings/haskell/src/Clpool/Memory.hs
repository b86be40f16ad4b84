-- | The kinds of memory that data moves between, reduced to what C needs to know of each.
module Clpool.Memory
  ( Memory (..),
    Writable,
    HostMemory (..),
    DeviceMemory (..),
    Lent (..),
    Place (..),
    HostArray (..),
    DeviceArray (..),
    asDestination,
    hostFlags,
    roots,
    placeLength,
    devicePool,
    withDeviceHandle,
  )
where

import Clpool.Buffer
import Clpool.Element (elementBytes)
import Clpool.Handle
import Clpool.Image
import Clpool.Pool
import qualified Clpool.Raw as C
import Clpool.Roots (LentArray (..))
import Clpool.Staging
import Control.Monad.ST (RealWorld)
import qualified Data.Vector.Storable as V
import Data.Vector.Storable.Mutable (IOVector, MVector)
import qualified Data.Vector.Storable.Mutable as MV
import Foreign hiding (Pool)

data Place = OnHost HostArray | OnDevice DeviceArray

data HostArray = HostArray
  { hostData :: !(ForeignPtr ()),
    hostCount :: !Int,
    hostBytes :: !Int,
    hostRegion :: Maybe (ForeignPtr C.Staging),
    hostIsLent :: Bool
  }

data DeviceArray = InBuffer (Handle C.Buffer) Int | InImage (Handle C.Image) Extent

-- | Anything that data can be read from.
class Memory m where
  place :: Storable a => m a -> Place

-- | Anything that data can be written to. Leave host memory alone until the job that writes it is complete.
class Memory m => Writable m

-- | Memory on the host. As a source, a @Vector@ or a 'Staging' region is read in place, later, and is kept alive
-- until then. An 'IOVector' is copied during the call, unless it is 'Lent'.
class Memory m => HostMemory m where
  hostArray :: Storable a => m a -> HostArray

-- | A 'Buffer' or an 'Image'.
class Writable m => DeviceMemory m where
  deviceArray :: m a -> DeviceArray

-- | A mutable vector as a source that is read in place. Do not change it until the job is complete.
newtype Lent a = Lent (IOVector a)

instance Memory V.Vector where place = OnHost . hostArray

instance HostMemory V.Vector where hostArray = ordinary True . V.unsafeToForeignPtr0

instance s ~ RealWorld => Memory (MVector s) where place = OnHost . hostArray

instance s ~ RealWorld => Writable (MVector s)

instance s ~ RealWorld => HostMemory (MVector s) where hostArray = ordinary False . MV.unsafeToForeignPtr0

instance Memory Lent where place = OnHost . hostArray

instance HostMemory Lent where hostArray (Lent vector) = ordinary True (MV.unsafeToForeignPtr0 vector)

instance Memory Staging where place = OnHost . hostArray

instance Writable Staging

instance HostMemory Staging where
  hostArray (Staging handle vector) = (hostArray vector) {hostRegion = Just (handlePointer handle)}

instance Memory Buffer where place = OnDevice . deviceArray

instance Writable Buffer

instance DeviceMemory Buffer where deviceArray (Buffer handle count) = InBuffer handle count

instance Memory Image where place = OnDevice . deviceArray

instance Writable Image

instance DeviceMemory Image where deviceArray (Image handle extent) = InImage handle extent

ordinary :: Storable a => Bool -> (ForeignPtr a, Int) -> HostArray
ordinary isLent (memory, count) = HostArray (castForeignPtr memory) count (count * elementBytes memory) Nothing isLent

asDestination :: HostArray -> HostArray
asDestination array = array {hostIsLent = True}

hostFlags :: HostArray -> Word32
hostFlags array = if hostIsLent array then C.CLPOOL_LENT else 0

-- | What must be rooted for the device. The library itself holds on to a staging region.
roots :: HostArray -> [LentArray]
roots array = [LentArray (hostData array) (hostBytes array) | hostIsLent array, null (hostRegion array)]

placeLength :: Place -> Int
placeLength (OnHost array) = hostCount array
placeLength (OnDevice (InBuffer _ count)) = count
placeLength (OnDevice (InImage _ extent)) = product (dimensions extent)

devicePool :: DeviceArray -> Pool
devicePool (InBuffer handle _) = handlePool handle
devicePool (InImage handle _) = handlePool handle

withDeviceHandle :: DeviceArray -> (Ptr () -> IO a) -> IO a
withDeviceHandle (InBuffer handle _) use = withHandle handle (use . castPtr)
withDeviceHandle (InImage handle _) use = withHandle handle (use . castPtr)
