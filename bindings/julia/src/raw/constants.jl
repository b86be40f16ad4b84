const VERSION_MAJOR = 1
const VERSION_MINOR = 1
const FOREVER = typemax(UInt64)

const OK = Status(0)
const PENDING = Status(1)
const WOULD_BLOCK = Status(2)
const ERROR_ARGUMENT = Status(3)
const ERROR_HANDLE = Status(4)
const ERROR_TYPE = Status(5)
const ERROR_RANGE = Status(6)
const ERROR_OUT_OF_MEMORY = Status(7)
const ERROR_LIMIT = Status(8)
const ERROR_NO_DEVICE = Status(9)
const ERROR_BUILD = Status(10)
const ERROR_FILE = Status(11)
const ERROR_UNSUPPORTED = Status(12)
const ERROR_BUSY = Status(13)
const ERROR_CLOSED = Status(14)
const ERROR_FORKED = Status(15)
const ERROR_DEADLOCK = Status(16)
const ERROR_DRIVER = Status(17)
const ERROR_FAILED = Status(18)
const ERROR_CORRUPT = Status(19)
const ERROR_LEAK = Status(20)

const MAX_MESSAGE = 4084
const MAX_NAME = 256
const MAX_LABEL = 1024
const MAX_ARGS = 256
const MAX_SOURCE = 67108864
const MAX_HANDLES = 16777216

const CHAR = ElementType(1)
const UCHAR = ElementType(2)
const SHORT = ElementType(3)
const USHORT = ElementType(4)
const INT = ElementType(5)
const UINT = ElementType(6)
const LONG = ElementType(7)
const ULONG = ElementType(8)
const HALF = ElementType(9)
const FLOAT = ElementType(10)
const DOUBLE = ElementType(11)
const RECORD = ElementType(12)

const NO_WAIT = UInt32(1)

const READ = UInt32(1)
const WRITE = UInt32(2)
const READ_WRITE = UInt32(3)

const DEVICE_CPU = UInt32(1)
const DEVICE_GPU = UInt32(2)
const DEVICE_ACCELERATOR = UInt32(3)
const DEVICE_OTHER = UInt32(4)

const TRANSFER_AUTO = UInt32(0)
const TRANSFER_STAGED = UInt32(1)
const TRANSFER_DIRECT = UInt32(2)
const TRANSFER_PINNED = UInt32(3)
const TRANSFER_MERGED = UInt32(4)
const TRANSFER_WRAPPED = UInt32(5)

const DEBUG_LEAKS = UInt32(1)
const DEBUG_GUARD = UInt32(2)
const DEBUG_POISON = UInt32(4)
const DEBUG_LENT = UInt32(8)

const GUARD_BYTES = 1024
const POISON_BYTE = 0xDB

const NEEDED_SOON = UInt32(1)
const NOT_NEEDED_SOON = UInt32(2)

const ADDRESS_CLAMP_TO_EDGE = UInt32(0)
const ADDRESS_CLAMP = UInt32(1)
const ADDRESS_NONE = UInt32(2)
const ADDRESS_REPEAT = UInt32(3)
const ADDRESS_MIRRORED_REPEAT = UInt32(4)

const FILTER_NEAREST = UInt32(0)
const FILTER_LINEAR = UInt32(1)

const LENT = UInt32(1)

const PARAMETER_UNKNOWN = UInt32(0)
const PARAMETER_GLOBAL = UInt32(1)
const PARAMETER_CONSTANT = UInt32(2)
const PARAMETER_LOCAL = UInt32(3)
const PARAMETER_VALUE = UInt32(4)
const PARAMETER_IMAGE_2D = UInt32(5)
const PARAMETER_IMAGE_3D = UInt32(6)
const PARAMETER_SAMPLER = UInt32(7)

const ARG_BUFFER = UInt32(1)
const ARG_HOST = UInt32(2)
const ARG_VALUE = UInt32(3)
const ARG_LOCAL = UInt32(4)
const ARG_NULL = UInt32(5)
const ARG_IMAGE = UInt32(6)
const ARG_SAMPLER = UInt32(7)
const ARG_PARENT = UInt32(8)
const ARG_OFFSET = UInt32(9)

const RANGED = UInt32(2)

const ROUND_UP = UInt32(4)

const WHEN_FINISHED = UInt32(1)
const WHEN_PROGRESS = UInt32(2)

const NO_OFFSETS = UInt32(8)
