-- | Describing devices.
module Clpool.Device
  ( Device (..),
    DeviceKind (..),
    listDevices,
    readDevice,
  )
where

import Clpool.Query
import qualified Clpool.Raw as C
import Clpool.Text (peekText)
import Foreign
import GHC.Stack (HasCallStack)

-- | The kinds of OpenCL device.
data DeviceKind = CPU | GPU | Accelerator | OtherDevice
  deriving (Eq, Show)

-- | An OpenCL device.
data Device = Device
  { -- | Its name.
    deviceName :: String,
    -- | Its platform's name.
    devicePlatform :: String,
    -- | Its driver's version.
    deviceDriver :: String,
    -- | Its kind.
    deviceKind :: DeviceKind,
    -- | Whether its memory is the host's.
    deviceSharesHostMemory :: Bool,
    -- | Whether it has images and samplers.
    deviceHasImages :: Bool,
    -- | The size of its memory.
    deviceMemoryBytes :: Int,
    -- | The size of its largest buffer.
    deviceMaxBufferBytes :: Int,
    -- | A view that is passed to a kernel as a pointer must start at a multiple of this.
    deviceAlignmentBytes :: Int,
    -- | Its @cl_device_id@.
    deviceId :: Ptr C.ClDeviceId
  }
  deriving (Eq, Show)

-- | The devices of all platforms.
listDevices :: HasCallStack => IO [Device]
listDevices = listEntries C.clpool_device_list readDevice

readDevice :: Ptr C.DeviceInfo -> IO Device
readDevice info =
  Device
    <$> text C.device_info_name
    <*> text C.device_info_platform
    <*> text C.device_info_driver
    <*> (kindOf <$> C.peekField info C.device_info_kind)
    <*> (toBool <$> C.peekField info C.device_info_shares_host_memory)
    <*> (toBool <$> C.peekField info C.device_info_has_images)
    <*> peekInt info C.device_info_memory_bytes
    <*> peekInt info C.device_info_max_buffer_bytes
    <*> peekInt info C.device_info_alignment_bytes
    <*> C.peekField info C.device_info_id
  where
    text = peekText . C.arrayField info
    kindOf C.CLPOOL_DEVICE_CPU = CPU
    kindOf C.CLPOOL_DEVICE_GPU = GPU
    kindOf C.CLPOOL_DEVICE_ACCELERATOR = Accelerator
    kindOf _ = OtherDevice
