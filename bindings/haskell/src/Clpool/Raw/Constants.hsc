{-# LANGUAGE PatternSynonyms #-}

-- | The constants of @clpool.h@.
module Clpool.Raw.Constants where

import Data.Int (Int32)
import Data.Word (Word32, Word64, Word8)

#include "declare.h"

-- | @clpool_status@
type Status = Int32

-- | @clpool_type@
type Type = Word32

#constant CLPOOL_OK, Status
#constant CLPOOL_PENDING, Status
#constant CLPOOL_WOULD_BLOCK, Status
#constant CLPOOL_ERROR_ARGUMENT, Status
#constant CLPOOL_ERROR_HANDLE, Status
#constant CLPOOL_ERROR_TYPE, Status
#constant CLPOOL_ERROR_RANGE, Status
#constant CLPOOL_ERROR_OUT_OF_MEMORY, Status
#constant CLPOOL_ERROR_LIMIT, Status
#constant CLPOOL_ERROR_NO_DEVICE, Status
#constant CLPOOL_ERROR_BUILD, Status
#constant CLPOOL_ERROR_FILE, Status
#constant CLPOOL_ERROR_UNSUPPORTED, Status
#constant CLPOOL_ERROR_BUSY, Status
#constant CLPOOL_ERROR_CLOSED, Status
#constant CLPOOL_ERROR_FORKED, Status
#constant CLPOOL_ERROR_DEADLOCK, Status
#constant CLPOOL_ERROR_DRIVER, Status
#constant CLPOOL_ERROR_FAILED, Status
#constant CLPOOL_ERROR_CORRUPT, Status
#constant CLPOOL_ERROR_LEAK, Status

#constant CLPOOL_MAX_MESSAGE, Int
#constant CLPOOL_MAX_NAME, Int
#constant CLPOOL_MAX_LABEL, Int
#constant CLPOOL_MAX_ARGS, Int
#constant CLPOOL_MAX_SOURCE, Int
#constant CLPOOL_MAX_HANDLES, Int

#constant CLPOOL_CHAR, Type
#constant CLPOOL_UCHAR, Type
#constant CLPOOL_SHORT, Type
#constant CLPOOL_USHORT, Type
#constant CLPOOL_INT, Type
#constant CLPOOL_UINT, Type
#constant CLPOOL_LONG, Type
#constant CLPOOL_ULONG, Type
#constant CLPOOL_HALF, Type
#constant CLPOOL_FLOAT, Type
#constant CLPOOL_DOUBLE, Type
#constant CLPOOL_RECORD, Type

#constant CLPOOL_NO_WAIT, Word32

#constant CLPOOL_READ, Word32
#constant CLPOOL_WRITE, Word32
#constant CLPOOL_READ_WRITE, Word32

#constant CLPOOL_DEVICE_CPU, Word32
#constant CLPOOL_DEVICE_GPU, Word32
#constant CLPOOL_DEVICE_ACCELERATOR, Word32
#constant CLPOOL_DEVICE_OTHER, Word32

#constant CLPOOL_TRANSFER_AUTO, Word32
#constant CLPOOL_TRANSFER_STAGED, Word32
#constant CLPOOL_TRANSFER_DIRECT, Word32
#constant CLPOOL_TRANSFER_PINNED, Word32
#constant CLPOOL_TRANSFER_MERGED, Word32
#constant CLPOOL_TRANSFER_WRAPPED, Word32

#constant CLPOOL_DEBUG_LEAKS, Word32
#constant CLPOOL_DEBUG_GUARD, Word32
#constant CLPOOL_DEBUG_POISON, Word32
#constant CLPOOL_DEBUG_LENT, Word32

#constant CLPOOL_GUARD_BYTES, Int

#constant CLPOOL_POISON_BYTE, Word8

#constant CLPOOL_NEEDED_SOON, Word32
#constant CLPOOL_NOT_NEEDED_SOON, Word32

#constant CLPOOL_ADDRESS_CLAMP_TO_EDGE, Word32
#constant CLPOOL_ADDRESS_CLAMP, Word32
#constant CLPOOL_ADDRESS_NONE, Word32
#constant CLPOOL_ADDRESS_REPEAT, Word32
#constant CLPOOL_ADDRESS_MIRRORED_REPEAT, Word32

#constant CLPOOL_FILTER_NEAREST, Word32
#constant CLPOOL_FILTER_LINEAR, Word32

#constant CLPOOL_LENT, Word32

#constant CLPOOL_PARAMETER_UNKNOWN, Word32
#constant CLPOOL_PARAMETER_GLOBAL, Word32
#constant CLPOOL_PARAMETER_CONSTANT, Word32
#constant CLPOOL_PARAMETER_LOCAL, Word32
#constant CLPOOL_PARAMETER_VALUE, Word32
#constant CLPOOL_PARAMETER_IMAGE_2D, Word32
#constant CLPOOL_PARAMETER_IMAGE_3D, Word32
#constant CLPOOL_PARAMETER_SAMPLER, Word32

#constant CLPOOL_ARG_BUFFER, Word32
#constant CLPOOL_ARG_HOST, Word32
#constant CLPOOL_ARG_VALUE, Word32
#constant CLPOOL_ARG_LOCAL, Word32
#constant CLPOOL_ARG_NULL, Word32
#constant CLPOOL_ARG_IMAGE, Word32
#constant CLPOOL_ARG_SAMPLER, Word32
#constant CLPOOL_ARG_PARENT, Word32
#constant CLPOOL_ARG_OFFSET, Word32

#constant CLPOOL_RANGED, Word32

#constant CLPOOL_ROUND_UP, Word32

#constant CLPOOL_WHEN_FINISHED, Word32
#constant CLPOOL_WHEN_PROGRESS, Word32

#constant CLPOOL_NO_OFFSETS, Word32

#constant CLPOOL_FOREVER, Word64

#constant CLPOOL_VERSION_MAJOR, Word32
