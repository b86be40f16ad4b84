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
    -- | A view that does not start at a multiple of this is passed to a kernel as a copy.
    deviceAlignmentBytes :: Int,
    -- | Its @cl_device_id@.
    deviceId :: Ptr C.ClDeviceId,
    -- | Its number of compute units.
    deviceComputeUnits :: Int,
    -- | Whether kernels can use @double@.
    deviceHasDouble :: Bool,
    -- | Whether kernels can compute with @half@. Any device can load and store it.
    deviceHasHalf :: Bool,
    -- | Whether it takes SPIR-V.
    deviceHasSpirv :: Bool,
    -- | The local memory of one work-group.
    deviceLocalBytes :: Int,
    -- | The size of its largest constant argument.
    deviceConstantBytes :: Int,
    -- | The most work-items in a group. A kernel's own limit may be lower.
    deviceMaxGroupSize :: Int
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
    <*> flag C.device_info_shares_host_memory
    <*> flag C.device_info_has_images
    <*> peekInt info C.device_info_memory_bytes
    <*> peekInt info C.device_info_max_buffer_bytes
    <*> peekInt info C.device_info_alignment_bytes
    <*> C.peekField info C.device_info_id
    <*> peekInt info C.device_info_compute_units
    <*> flag C.device_info_has_double
    <*> flag C.device_info_has_half
    <*> flag C.device_info_has_spirv
    <*> peekInt info C.device_info_local_bytes
    <*> peekInt info C.device_info_constant_bytes
    <*> peekInt info C.device_info_max_group_size
  where
    flag = fmap toBool . C.peekField info
    text = peekText . C.arrayField info
    kindOf C.CLPOOL_DEVICE_CPU = CPU
    kindOf C.CLPOOL_DEVICE_GPU = GPU
    kindOf C.CLPOOL_DEVICE_ACCELERATOR = Accelerator
    kindOf _ = OtherDevice
