{-# LANGUAGE ConstraintKinds #-}
{-# LANGUAGE DataKinds #-}
{-# LANGUAGE FlexibleInstances #-}
{-# LANGUAGE FunctionalDependencies #-}
{-# LANGUAGE UndecidableInstances #-}

-- | Variadic launches. The outputs so far are nested pairs, @(((), a), b)@, which become a flat tuple at the end.
module Clpool.Launch
  ( launch,
    launchAsync,
    Launch,
    LaunchAsync,
    Mode (..),
    LaunchIn,
    launchIn,
    checkArguments,
  )
where

import Clpool.Argument
import Clpool.Error (checked, rethrow)
import Clpool.Handle
import Clpool.Job
import Clpool.Kernel
import Clpool.Pool (Pool)
import Clpool.Range
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Control.Exception (catch)
import Control.Monad (when)
import Data.Kind (Type)
import Data.Proxy (Proxy (..))
import Foreign (nullPtr)
import GHC.Stack (HasCallStack)
import GHC.TypeLits

-- | Holds for a function of any number of 'KernelArg's that ends in @IO outputs@.
type Launch f = LaunchIn 'Blocking f

-- | Holds for a function of any number of 'KernelArg's that ends in @IO ('Job' outputs)@.
type LaunchAsync f = LaunchIn 'Asynchronous f

-- | This text shows where the compiler quotes a constraint that it will not infer without FlexibleContexts.
type family Hint :: Symbol where
  Hint = "A function that calls launch needs a type signature, or a kernel from Clpool.Typed."

type LaunchIn mode f = Variadic Hint mode 1 () f

-- | @launch kernel range arg1 arg2 ...@ uploads the host arrays among the arguments, runs the kernel, downloads the
-- outputs and waits. It gives @()@, the one output, or a tuple of up to six:
--
-- > (sums, counts) <- launch histogram (range1 n) samples (Out bins) (Out bins)
--
-- Nothing tells the compiler the arguments' types, so literals need annotations. With "Clpool.Typed" they do not.
launch :: (HasCallStack, Launch f) => Kernel -> Range -> f
launch = launchIn (Proxy :: Proxy 'Blocking)

-- | 'launch' without the wait. The uploads, kernels and downloads of successive launches overlap.
launchAsync :: (HasCallStack, LaunchAsync f) => Kernel -> Range -> f
launchAsync = launchIn (Proxy :: Proxy 'Asynchronous)

launchIn :: forall mode f. (HasCallStack, LaunchIn mode f) => Proxy mode -> Kernel -> Range -> f
launchIn _ kernel range =
  gather (Proxy :: Proxy '(Hint, mode, 1)) (Start (submitLaunch kernel range) blocking) (pure ())

submitLaunch :: HasCallStack => Kernel -> Range -> Argument a -> IO (Job a)
submitLaunch kernel range arguments = withLaunch kernel range arguments $ \pool prepared call -> do
  Prepared {lentMemory = lent, clearOutputs = clear, readOutputs = result} <- pure prepared
  when (isEmptyRange range) clear
  yielding result <$> submit pool lent call

-- | Throws what a launch would for these arguments, by submitting one of no work-items. The library checks a launch
-- before it looks for room, so having to wait is as good as being accepted.
checkArguments :: HasCallStack => Kernel -> Argument a -> IO ()
checkArguments kernel arguments = withLaunch kernel (range3 0 0 0) arguments $ \_ _ call ->
  C.withStruct [C.submit_flags := C.CLPOOL_NO_WAIT] $ \options -> checked $ \record -> do
    status <- call options nullPtr record
    pure (if status == C.CLPOOL_WOULD_BLOCK then C.CLPOOL_OK else status)

withLaunch :: HasCallStack => Kernel -> Range -> Argument a -> (Pool -> Prepared a -> Submission -> IO b) -> IO b
withLaunch kernel range arguments use = do
  let pool = handlePool (kernelHandle kernel)
  prepared <- prepare pool arguments `catch` rethrow
  result <- withHandle (kernelHandle kernel) $ \raw -> withRange range $ \items ->
    C.withStructs (entries prepared) $ \array count stride ->
      use pool prepared (C.clpool_launch raw items array count stride)
  result <$ touchEntries prepared
{-# INLINE withLaunch #-}

data Mode = Blocking | Asynchronous

-- | How to submit, and how to wait. Both carry the call site.
data Start = Start (forall a. Argument a -> IO (Job a)) (forall a. IO (Job a) -> IO a)

-- | The position is that of the next argument, for error messages.
class Variadic (hint :: Symbol) (mode :: Mode) (position :: Nat) outputs f where
  gather :: Proxy '(hint, mode, position) -> Start -> Argument outputs -> f

instance
  ( KernelArg a,
    Known (TypeError (NoArgument position a)) (IsUnit (Output a)),
    Append hint position a (IsUnit (Output a)) outputs (Output a) more,
    Variadic hint mode (position + 1) more f
  ) =>
  Variadic hint mode position outputs (a -> f)
  where
  gather _ start earlier argument = gather next start (append how <$> earlier <*> kernelArg argument :: Argument more)
    where
      next = Proxy :: Proxy '(hint, mode, position + 1)
      how = Proxy :: Proxy '(hint, position, a, IsUnit (Output a))

instance Flatten outputs result => Variadic hint 'Blocking position outputs (IO result) where
  gather _ (Start begin wait) = wait . begin . fmap flatten

instance (Flatten outputs result, job ~ Job result) => Variadic hint 'Asynchronous position outputs (IO job) where
  gather _ (Start begin _) = begin . fmap flatten

instance {-# OVERLAPPABLE #-} TypeError (NotInIO other) => Variadic hint mode position outputs other where
  gather = error "unreachable"

type family IsUnit a :: Bool where
  IsUnit () = 'True
  IsUnit a = 'False

-- | The compiler reports the complaint only if this stays unsolved, which it does while the flag is unknown.
class Known (complaint :: Type) (flag :: Bool)

instance Known complaint 'True

instance Known complaint 'False

type NoArgument (position :: Nat) a =
  'Text "Argument " ':<>: 'ShowType position ':<>: 'Text " after this launch's range has the type " ':<>: 'ShowType a
    ':$$: 'Text "which is ambiguous or has no KernelArg instance."
    ':$$: 'Text "Annotate a literal, as in (2 :: Float), or give the kernel a function type with Clpool.Typed."

type NotInIO other =
  'Text "A launch is an action in IO, but this one is used as " ':<>: 'ShowType other ':<>: 'Text "."
    ':$$: 'Text "Bind its result with <-, and use liftIO in another monad."

-- | The superclass keeps the complaint out of a polymorphic function's inferred type, where it would fire.
class
  Known (TypeError (NoArgument position a)) isUnit =>
  Append (hint :: Symbol) (position :: Nat) (a :: Type) (isUnit :: Bool) outputs output more
    | isUnit outputs output -> more
  where
  append :: Proxy '(hint, position, a, isUnit) -> outputs -> output -> more

instance Append hint position a 'True outputs output outputs where append _ = const

instance Append hint position a 'False outputs output (outputs, output) where append _ = (,)

-- | The results are equalities, so that a wrong one is reported as two types that do not match.
class Flatten nested flat | nested -> flat where
  flatten :: nested -> flat

instance flat ~ () => Flatten () flat where flatten = id

instance flat ~ a => Flatten ((), a) flat where flatten = snd

instance flat ~ (a, b) => Flatten (((), a), b) flat where flatten ((_, a), b) = (a, b)

instance flat ~ (a, b, c) => Flatten ((((), a), b), c) flat where flatten (((_, a), b), c) = (a, b, c)

instance flat ~ (a, b, c, d) => Flatten (((((), a), b), c), d) flat where flatten ((((_, a), b), c), d) = (a, b, c, d)

instance flat ~ (a, b, c, d, e) => Flatten ((((((), a), b), c), d), e) flat where
  flatten (((((_, a), b), c), d), e) = (a, b, c, d, e)

instance flat ~ (a, b, c, d, e, f) => Flatten (((((((), a), b), c), d), e), f) flat where
  flatten ((((((_, a), b), c), d), e), f) = (a, b, c, d, e, f)

instance (TypeError TooManyOutputs, flat ~ ()) => Flatten (((((((more, a), b), c), d), e), f), g) flat where
  flatten = error "unreachable"

type TooManyOutputs =
  'Text "A launch gives at most six outputs."
    ':$$: 'Text "Pass some as one argument, as in (,) <$> kernelArg (Out n) <*> kernelArg (Out n)."
