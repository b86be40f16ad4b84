-- | Building kernels, and reading their signatures.
module Clpool.Kernel
  ( Kernel (kernelHandle),
    KernelSource (..),
    kernelFromSource,
    kernelFromFile,
    buildKernel,
    kernelFromSpirv,
    kernelFromBinary,
    adoptKernel,
    kernelBuildLog,
    KernelInfo (..),
    Parameter (..),
    ParameterKind (..),
    kernelInfo,
  )
where

import Clpool.Access
import Clpool.Element
import Clpool.Error
import Clpool.Handle
import Clpool.Label (withLabel)
import Clpool.Pool
import Clpool.Query (peekInt)
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Clpool.Text (peekText)
import Control.Exception (bracket, evaluate, throwIO, try)
import Control.Monad (guard, mfilter, void)
import Control.Monad.Trans.Class (lift)
import Control.Monad.Trans.Cont (ContT (..), evalContT)
import Data.ByteString (ByteString, useAsCStringLen)
import Foreign hiding (Pool, void)
import GHC.Stack (HasCallStack)

-- | A compiled kernel of one pool. Any number of threads may launch it at once.
data Kernel = Kernel {kernelHandle :: Handle C.Kernel, shownName :: String, warnings :: String}

instance Resource Kernel where
  release = releaseHandle . kernelHandle

instance Show Kernel where
  show kernel = "<Kernel " ++ shownName kernel ++ ">"

-- | OpenCL C. A file's folder is searched for its includes.
data KernelSource = SourceText String | SourceFile FilePath
  deriving (Eq, Show)

-- | @kernelFromSource pool source name@
kernelFromSource :: HasCallStack => Pool -> String -> String -> IO Kernel
kernelFromSource pool = buildKernel pool "" . SourceText

-- | @kernelFromFile pool path name@
kernelFromFile :: HasCallStack => Pool -> FilePath -> String -> IO Kernel
kernelFromFile pool = buildKernel pool "" . SourceFile

-- | @buildKernel pool options source name@ compiles with those options, unless the pool or the disk cache has the
-- program. Without @-threaded@, all threads wait for the compiler.
buildKernel :: HasCallStack => Pool -> String -> KernelSource -> String -> IO Kernel
buildKernel pool options source = buildFrom pool options $ case source of
  SourceText text -> pure . (C.source_text :=) <$> ContT (withText "source" text)
  SourceFile path -> pure . (C.source_path :=) <$> ContT (withPath "path" path)

-- | @kernelFromSpirv pool options spirv name@, for a device with 'Clpool.deviceHasSpirv'.
kernelFromSpirv :: HasCallStack => Pool -> String -> ByteString -> String -> IO Kernel
kernelFromSpirv pool options spirv = buildFrom pool options (bytesAs C.source_spirv spirv)

-- | @kernelFromBinary pool options binary name@ takes what the driver gave as @CL_PROGRAM_BINARIES@ for such a device.
-- It must be whole: the driver is trusted with it.
kernelFromBinary :: HasCallStack => Pool -> String -> ByteString -> String -> IO Kernel
kernelFromBinary pool options binary = buildFrom pool options (bytesAs C.source_binary binary)

bytesAs :: C.Field C.Source (Ptr ()) -> ByteString -> ContT r IO [Setting C.Source]
bytesAs field bytes = do
  (start, size) <- ContT (useAsCStringLen bytes)
  pure [field := castPtr start, C.source_bytes := fromIntegral size]

-- | The thread that waits for the compiler outlives an interrupted caller, so it owns the arguments. It starts only
-- once the caller has evaluated them, since nothing could stop it there.
buildFrom ::
  HasCallStack => Pool -> String -> (forall r. ContT r IO [Setting C.Source]) -> String -> IO Kernel
buildFrom pool options source name = do
  _ <- evaluate (pool `seq` foldr seq () (options ++ name)) >> evalContT (void source)
  kernel <- interruptibly . evalContT $ do
    raw <- ContT (withPoolHandle pool)
    code <- source
    flags <- ContT (withText "options" options)
    buildLog <- ContT (bracket (callocBytes logBytes) free)
    let logging = [C.source_log := buildLog, C.source_log_capacity := fromIntegral logBytes]
    given <- ContT (C.withStruct ((C.source_options := flags) : code ++ logging))
    build <- C.clpool_kernel_build raw given <$> ContT (withText "kernel's name" name) <*> ContT withLabel
    lift $ do
      built <- try (receive pool (checked . build))
      text <- peekText buildLog
      case built of
        Right handle -> pure (Kernel handle name text)
        Left problem -> throwIO problem {errorBuildLog = text <$ guard (errorKind problem == BuildFailed)}
  kernel <$ tracked (kernelHandle kernel)
  where
    logBytes = 1024 * 1024

-- | Makes a kernel of a @cl_kernel@ whose program is built in the pool's context. The pool sets arguments on a copy,
-- so you may go on using yours, or release it. Build with @-cl-kernel-arg-info@, or most drivers leave the arguments
-- unchecked.
adoptKernel :: HasCallStack => Pool -> Ptr C.ClKernel -> IO Kernel
adoptKernel pool own = do
  _ <- evaluate own
  handle <- withPoolHandle pool $ \raw -> withLabel $ \label ->
    receive pool (checked . C.clpool_kernel_adopt raw own label) >>= tracked
  (\info -> Kernel handle (kernelName info) "") <$> describe handle

-- | The compiler's warnings; empty if the program came from a cache.
kernelBuildLog :: Kernel -> String
kernelBuildLog = warnings

-- | A kernel's signature and limits.
data KernelInfo = KernelInfo
  { -- | Its name.
    kernelName :: String,
    -- | The most work-items in a group.
    kernelMaxGroupSize :: Int,
    -- | The group size that the source fixes.
    kernelRequiredGroupSize :: Maybe [Int],
    -- | Its parameters, in order.
    kernelParameters :: [Parameter],
    -- | Work-groups run best at a multiple of this size.
    kernelPreferredGroupMultiple :: Int,
    -- | The local memory that it declares itself, besides its arguments.
    kernelLocalBytes :: Int
  }
  deriving (Eq, Show)

-- | One parameter of a kernel.
data Parameter = Parameter
  { -- | Its name.
    parameterName :: String,
    -- | Its type, as the driver spells it.
    parameterTypeName :: String,
    -- | Its kind.
    parameterKind :: ParameterKind,
    -- | What the kernel may do to its memory.
    parameterAccess :: Maybe Access,
    -- | Its element type, also behind a typedef; 'Nothing' for a struct, or if it is not known.
    parameterType :: Maybe ElementType,
    -- | The size of the value, or of what the pointer points to, if it is known.
    parameterElementBytes :: Maybe Int
  }
  deriving (Eq, Show)

-- | What a parameter takes. One of which the driver tells nothing is passed unchecked.
data ParameterKind
  = GlobalParameter
  | ConstantParameter
  | LocalParameter
  | ValueParameter
  | Image2DParameter
  | Image3DParameter
  | SamplerParameter
  | UnknownParameter
  deriving (Eq, Show)

-- | Describes a kernel.
kernelInfo :: HasCallStack => Kernel -> IO KernelInfo
kernelInfo = describe . kernelHandle

describe :: HasCallStack => Handle C.Kernel -> IO KernelInfo
describe kernel = withHandle kernel $ \raw -> C.withStruct [] $ \info ->
  C.withStructs (replicate C.CLPOOL_MAX_ARGS []) $ \parameters capacity stride -> do
    checked (C.clpool_kernel_describe raw info parameters capacity stride)
    count <- min C.CLPOOL_MAX_ARGS <$> peekInt info C.kernel_info_parameter_count
    required <- map fromIntegral <$> peekArray 3 (C.arrayField info C.kernel_info_required_group_size)
    KernelInfo
      <$> peekText (C.arrayField info C.kernel_info_name)
      <*> peekInt info C.kernel_info_max_group_size
      <*> pure (if all (== 0) required then Nothing else Just required)
      <*> mapM (readParameter . C.structAt parameters) [0 .. count - 1]
      <*> peekInt info C.kernel_info_preferred_group_multiple
      <*> peekInt info C.kernel_info_local_bytes

readParameter :: Ptr C.ParameterInfo -> IO Parameter
readParameter info =
  Parameter
    <$> peekText (C.arrayField info C.parameter_info_name)
    <*> peekText (C.arrayField info C.parameter_info_type_name)
    <*> (kindOf <$> C.peekField info C.parameter_info_kind)
    <*> (accessOf <$> C.peekField info C.parameter_info_access)
    <*> (typeOf <$> C.peekField info C.parameter_info_type)
    <*> (mfilter (> 0) . Just <$> peekInt info C.parameter_info_element_bytes)
  where
    typeOf code = if code == 0 then Nothing else Just (ElementType code)
    kindOf C.CLPOOL_PARAMETER_GLOBAL = GlobalParameter
    kindOf C.CLPOOL_PARAMETER_CONSTANT = ConstantParameter
    kindOf C.CLPOOL_PARAMETER_LOCAL = LocalParameter
    kindOf C.CLPOOL_PARAMETER_VALUE = ValueParameter
    kindOf C.CLPOOL_PARAMETER_IMAGE_2D = Image2DParameter
    kindOf C.CLPOOL_PARAMETER_IMAGE_3D = Image3DParameter
    kindOf C.CLPOOL_PARAMETER_SAMPLER = SamplerParameter
    kindOf _ = UnknownParameter
