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
  )
where

import Clpool.Argument
import Clpool.Error (rethrow)
import Clpool.Handle
import Clpool.Job
import Clpool.Kernel
import Clpool.Range
import qualified Clpool.Raw as C
import Control.Exception (catch)
import Control.Monad (when)
import Data.Proxy (Proxy (..))
import GHC.Stack (HasCallStack)

-- | Holds for a function of any number of 'KernelArg's that ends in @IO outputs@.
type Launch f = Variadic 'Blocking () f

-- | Holds for a function of any number of 'KernelArg's that ends in @IO ('Job' outputs)@.
type LaunchAsync f = Variadic 'Asynchronous () f

-- | @launch kernel range arg1 arg2 ...@ uploads the host arrays among the arguments, runs the kernel, downloads the
-- outputs and waits. It gives @()@, the one output, or a tuple of up to six:
--
-- > (sums, counts) <- launch histogram (range1 n) samples (Out bins) (Out bins)
launch :: (HasCallStack, Launch f) => Kernel -> Range -> f
launch kernel range = gather (Proxy :: Proxy 'Blocking) (Start (submitLaunch kernel range) blocking) (pure ())

-- | 'launch' without the wait. The uploads, kernels and downloads of successive launches overlap.
launchAsync :: (HasCallStack, LaunchAsync f) => Kernel -> Range -> f
launchAsync kernel range = gather (Proxy :: Proxy 'Asynchronous) (Start (submitLaunch kernel range) blocking) (pure ())

submitLaunch :: HasCallStack => Kernel -> Range -> Argument a -> IO (Job a)
submitLaunch (Kernel kernel _) range arguments = do
  prepared@Prepared {readOutputs = result} <- prepare (handlePool kernel) arguments `catch` rethrow
  when (isEmptyRange range) (clearOutputs prepared)
  job <- withHandle kernel $ \raw -> withRange range $ \items ->
    C.withStructs (entries prepared) $ \array count stride ->
      submit (handlePool kernel) (lentMemory prepared) (C.clpool_launch raw items array count stride)
  touchEntries prepared
  pure (yielding result job)

data Mode = Blocking | Asynchronous

-- | How to submit, and how to wait. Both carry the call site.
data Start = Start (forall a. Argument a -> IO (Job a)) (forall a. IO (Job a) -> IO a)

class Variadic (mode :: Mode) outputs f where
  gather :: Proxy mode -> Start -> Argument outputs -> f

instance
  (KernelArg a, Append (IsUnit (Output a)) outputs (Output a) more, Variadic mode more f) =>
  Variadic mode outputs (a -> f)
  where
  gather mode start earlier argument =
    gather mode start (append (Proxy :: Proxy (IsUnit (Output a))) <$> earlier <*> kernelArg argument :: Argument more)

instance Flatten outputs result => Variadic 'Blocking outputs (IO result) where
  gather _ (Start begin wait) = wait . begin . fmap flatten

instance (Flatten outputs result, job ~ Job result) => Variadic 'Asynchronous outputs (IO job) where
  gather _ (Start begin _) = begin . fmap flatten

type family IsUnit a :: Bool where
  IsUnit () = 'True
  IsUnit a = 'False

class Append (isUnit :: Bool) outputs output more | isUnit outputs output -> more where
  append :: Proxy isUnit -> outputs -> output -> more

instance Append 'True outputs output outputs where append _ = const

instance Append 'False outputs output (outputs, output) where append _ = (,)

class Flatten nested flat | nested -> flat where
  flatten :: nested -> flat

instance Flatten () () where flatten = id

instance Flatten ((), a) a where flatten = snd

instance Flatten (((), a), b) (a, b) where flatten ((_, a), b) = (a, b)

instance Flatten ((((), a), b), c) (a, b, c) where flatten (((_, a), b), c) = (a, b, c)

instance Flatten (((((), a), b), c), d) (a, b, c, d) where flatten ((((_, a), b), c), d) = (a, b, c, d)

instance Flatten ((((((), a), b), c), d), e) (a, b, c, d, e) where flatten (((((_, a), b), c), d), e) = (a, b, c, d, e)

instance Flatten (((((((), a), b), c), d), e), f) (a, b, c, d, e, f) where
  flatten ((((((_, a), b), c), d), e), f) = (a, b, c, d, e, f)
