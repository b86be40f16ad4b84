-- | Statuses as exceptions.
module Clpool.Error
  ( ClpoolException (..),
    ErrorKind (..),
    failure,
    refuse,
    rethrow,
    withErrorRecord,
    readError,
    throwUnlessOk,
    checked,
    natural,
    withText,
    withPath,
  )
where

import Clpool.Label
import qualified Clpool.Raw as C
import Clpool.Text
import Control.Exception
import Control.Monad (unless, when)
import Foreign
import Foreign.C (CString)
import GHC.Stack

-- | What went wrong. All but 'PoolFailed' and 'Corrupted' are refusals: no data has changed, and the pool goes on.
data ErrorKind
  = -- | A bad setting, work size or other argument.
    InvalidArgument
  | -- | Something that was released, or that belongs to another pool.
    InvalidHandle
  | -- | An element type or a kind of kernel argument that does not match.
    TypeMismatch
  | -- | Out of bounds, overflowing, overlapping or misaligned.
    OutOfRange
  | -- | No room, even after collecting garbage.
    OutOfMemory
  | -- | Beyond a limit of the library or the device.
    LimitExceeded
  | -- | No device matches the configuration.
    NoDevice
  | -- | A kernel does not compile; see 'errorBuildLog'.
    BuildFailed
  | -- | A kernel file cannot be read, or the trace cannot be written.
    FileError
  | -- | The device lacks the feature or image format.
    Unsupported
  | -- | The memory is mapped or on loan.
    MemoryBusy
  | -- | The pool is closed.
    PoolClosed
  | -- | The call was made in a forked child process.
    ProcessForked
  | -- | The driver refused a call.
    DriverError
  | -- | Accepted work failed, and the pool with it.
    PoolFailed
  | -- | A debug check or the validator found damage.
    Corrupted
  | -- | A leak check found live handles.
    Leaked
  | -- | Any other status of the C library.
    OtherStatus Int
  deriving (Eq, Show)

-- | What every function of this package throws.
data ClpoolException = ClpoolException
  { -- | The kind of error.
    errorKind :: ErrorKind,
    -- | The cause, in words.
    errorMessage :: String,
    -- | The OpenCL error behind it.
    errorOpenCLCode :: Maybe Int,
    -- | The index of the kernel parameter or the item at fault.
    errorArgument :: Maybe Int,
    -- | The compiler's log, up to 1 MiB, after 'BuildFailed'.
    errorBuildLog :: Maybe String,
    -- | Where the call was made.
    errorCallStack :: CallStack
  }

instance Show ClpoolException where
  show problem = concat ["clpool: ", show (errorKind problem), ": ", errorMessage problem, site]
    where
      site = concatMap (("\n  in " ++) . showCall) (getCallStack (errorCallStack problem))

instance Exception ClpoolException

kindOf :: C.Status -> ErrorKind
kindOf status = case status of
  C.CLPOOL_ERROR_ARGUMENT -> InvalidArgument
  C.CLPOOL_ERROR_HANDLE -> InvalidHandle
  C.CLPOOL_ERROR_TYPE -> TypeMismatch
  C.CLPOOL_ERROR_RANGE -> OutOfRange
  C.CLPOOL_ERROR_OUT_OF_MEMORY -> OutOfMemory
  C.CLPOOL_ERROR_LIMIT -> LimitExceeded
  C.CLPOOL_ERROR_NO_DEVICE -> NoDevice
  C.CLPOOL_ERROR_BUILD -> BuildFailed
  C.CLPOOL_ERROR_FILE -> FileError
  C.CLPOOL_ERROR_UNSUPPORTED -> Unsupported
  C.CLPOOL_ERROR_BUSY -> MemoryBusy
  C.CLPOOL_ERROR_CLOSED -> PoolClosed
  C.CLPOOL_ERROR_FORKED -> ProcessForked
  C.CLPOOL_ERROR_DRIVER -> DriverError
  C.CLPOOL_ERROR_FAILED -> PoolFailed
  C.CLPOOL_ERROR_CORRUPT -> Corrupted
  C.CLPOOL_ERROR_LEAK -> Leaked
  _ -> OtherStatus (fromIntegral status)

failure :: HasCallStack => ErrorKind -> String -> ClpoolException
failure kind message = ClpoolException kind message Nothing Nothing Nothing (callers callStack)

refuse :: HasCallStack => ErrorKind -> String -> IO a
refuse kind = throwIO . failure kind

-- | Throws, from this call site, an exception that another thread met.
rethrow :: HasCallStack => ClpoolException -> IO a
rethrow problem = throwIO problem {errorCallStack = callers callStack}

-- | From malloc: on the Haskell heap each record would be a large object, and 256 calls would fill the nursery.
withErrorRecord :: (Ptr C.Error -> IO a) -> IO a
withErrorRecord = bracket (mallocBytes (C.structBytes (nullPtr :: Ptr C.Error))) free

readError :: HasCallStack => Ptr C.Error -> IO ClpoolException
readError record = do
  status <- C.peekField record C.error_status
  code <- C.peekField record C.error_cl_code
  argument <- C.peekField record C.error_argument
  message <- peekText (C.arrayField record C.error_message)
  pure
    (failure (kindOf status) message)
      { errorOpenCLCode = if code == 0 then Nothing else Just (fromIntegral code),
        errorArgument = if argument < 0 then Nothing else Just (fromIntegral argument)
      }

throwUnlessOk :: HasCallStack => Ptr C.Error -> C.Status -> IO ()
throwUnlessOk record status = unless (status == C.CLPOOL_OK) $ readError record >>= throwIO

-- | Makes a call that either succeeds or fails for good.
checked :: HasCallStack => (Ptr C.Error -> IO C.Status) -> IO ()
checked call = withErrorRecord $ \record -> call record >>= throwUnlessOk record

-- | C would take a negative number for a huge one, and report that instead.
natural :: HasCallStack => String -> Int -> IO Word64
natural what number
  | number < 0 = refuse OutOfRange ("the " ++ what ++ " is negative: " ++ show number)
  | otherwise = pure (fromIntegral number)

-- | Passes a string, named for the error message, to C.
withText, withPath :: HasCallStack => String -> String -> (CString -> IO a) -> IO a
withText what text use = refuseNul what text >> withUtf8 text use
withPath what path use = refuseNul what path >> withFileName path use

refuseNul :: HasCallStack => String -> String -> IO ()
refuseNul what text = when ('\0' `elem` text) $ refuse InvalidArgument ("the " ++ what ++ " contains a NUL character")
