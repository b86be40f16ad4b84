-- | Building kernels, and reading their signatures.
module Clpool.Kernel
  ( Kernel (..),
    KernelSource (..),
    kernelFromSource,
    kernelFromFile,
    buildKernel,
    kernelBuildLog,
    withKernelHandle,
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
import Control.Exception (bracket, throwIO, try)
import Control.Monad.Trans.Class (lift)
import Control.Monad.Trans.Cont (ContT (..), evalContT)
import Foreign hiding (Pool)
import GHC.Stack (HasCallStack)

-- | A compiled kernel of one pool. Any number of threads may launch it at once.
data Kernel = Kernel (Handle C.Kernel) String

instance Resource Kernel where
  release (Kernel handle _) = releaseHandle handle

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
buildKernel pool options source name = interruptibly . evalContT $ do
  raw <- ContT (withPoolHandle pool)
  code <- case source of
    SourceText text -> (C.source_text :=) <$> ContT (withText "source" text)
    SourceFile path -> (C.source_path :=) <$> ContT (withPath "path" path)
  flags <- ContT (withText "options" options)
  buildLog <- ContT (bracket (callocBytes logBytes) free)
  let logging = [C.source_log := buildLog, C.source_log_capacity := fromIntegral logBytes]
  given <- ContT (C.withStruct ([code, C.source_options := flags] ++ logging))
  build <- C.clpool_kernel_build raw given <$> ContT (withText "kernel's name" name) <*> ContT withLabel
  lift $ do
    built <- try (receive pool (checked . build))
    text <- peekText buildLog
    case built of
      Right kernel -> pure (Kernel kernel text)
      Left problem -> throwIO problem {errorBuildLog = if errorKind problem == BuildFailed then Just text else Nothing}
  where
    logBytes = 1024 * 1024

-- | The compiler's warnings; empty if the program came from a cache.
kernelBuildLog :: Kernel -> String
kernelBuildLog (Kernel _ text) = text

-- | The C handle, valid during the action.
withKernelHandle :: Kernel -> (Ptr C.Kernel -> IO a) -> IO a
withKernelHandle (Kernel handle _) = withHandle handle

-- | A kernel's signature and limits.
data KernelInfo = KernelInfo
  { -- | Its name.
    kernelName :: String,
    -- | The most work-items in a group.
    kernelMaxGroupSize :: Int,
    -- | The group size that the source fixes.
    kernelRequiredGroupSize :: Maybe [Int],
    -- | Its parameters, in order.
    kernelParameters :: [Parameter]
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
    -- | Its element type; 'Nothing' for the kernel's own struct or typedef, which takes any.
    parameterType :: Maybe ElementType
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
kernelInfo kernel = withKernelHandle kernel $ \raw -> C.withStruct [] $ \info ->
  C.withStructs (replicate C.CLPOOL_MAX_ARGS []) $ \parameters capacity stride -> do
    checked (C.clpool_kernel_describe raw info parameters capacity stride)
    count <- min C.CLPOOL_MAX_ARGS <$> peekInt info C.kernel_info_parameter_count
    required <- map fromIntegral <$> peekArray 3 (C.arrayField info C.kernel_info_required_group_size)
    KernelInfo
      <$> peekText (C.arrayField info C.kernel_info_name)
      <*> peekInt info C.kernel_info_max_group_size
      <*> pure (if all (== 0) required then Nothing else Just required)
      <*> mapM (readParameter . C.structAt parameters) [0 .. count - 1]

readParameter :: Ptr C.ParameterInfo -> IO Parameter
readParameter info =
  Parameter
    <$> peekText (C.arrayField info C.parameter_info_name)
    <*> peekText (C.arrayField info C.parameter_info_type_name)
    <*> (kindOf <$> C.peekField info C.parameter_info_kind)
    <*> (accessOf <$> C.peekField info C.parameter_info_access)
    <*> (typeOf <$> C.peekField info C.parameter_info_type)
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
