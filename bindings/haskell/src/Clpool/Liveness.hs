{-# LANGUAGE BangPatterns #-}
{-# LANGUAGE ExistentialQuantification #-}
{-# LANGUAGE MagicHash #-}
{-# LANGUAGE UnboxedTuples #-}

-- | Asking the garbage collector what has died.
--
-- A weak pointer dies while finalizers can still reach its key. That is soon enough for a handle, whose stale use is
-- an error, but not for memory that a vector points into. Stable names are swept only after the finalizers have been
-- traced, so a watched pointer carries some. While a name lives, its object is given the same one again: another
-- number proves that the pointer has gone for good.
module Clpool.Liveness
  ( WeakHandle,
    weakHandle,
    rawHandle,
    isHeld,
    releaseWeak,
    pointerWith,
    Watch,
    watchedPointerWith,
    isGone,
    outlivingFinalizers,
    finalizeGone,
  )
where

import qualified Clpool.Raw as C
import Control.Exception (mask_)
import Control.Monad
import Data.IORef
import Data.Map.Strict (Map)
import qualified Data.Map.Strict as Map
import Data.Maybe (isJust)
import Data.Unique (Unique, newUnique)
import Foreign (castPtr)
import GHC.Exts (Ptr (..), touch#)
import GHC.ForeignPtr
import GHC.IO (IO (..), unsafePerformIO)
import GHC.Weak (Weak (..), deRefWeak)
import System.Mem.StableName (hashStableName, makeStableName)

-- | A C handle, which this does not keep alive.
data WeakHandle = WeakHandle {rawHandle :: !(Ptr ()), weakOwner :: !(Weak ())}

-- | Shares the weak pointer behind the handle's finalizer. A released handle has none.
weakHandle :: ForeignPtr h -> IO (Maybe WeakHandle)
weakHandle pointer@(ForeignPtr _ (PlainForeignPtr cell)) = do
  finalizers <- readIORef cell
  pure $! case finalizers of
    CFinalizers weak -> Just $! WeakHandle (castPtr (unsafeForeignPtrToPtr pointer)) (Weak weak)
    _ -> Nothing
weakHandle _ = pure Nothing

-- | False once the handle has been released, or a collection has found it unreachable.
isHeld :: WeakHandle -> IO Bool
isHeld = fmap isJust . deRefWeak . weakOwner

-- | The finalizer may release it again, which the library ignores.
releaseWeak :: WeakHandle -> IO ()
releaseWeak = C.clpool_release . rawHandle

-- | A pointer that keeps alive whatever the action mentions. Only 'finalizeForeignPtr' runs the action.
pointerWith :: IO () -> Ptr a -> IO (ForeignPtr a)
pointerWith action (Ptr address) = ForeignPtr address . PlainForeignPtr <$> newIORef (HaskellFinalizers [action])

-- | An object of a hidden type, which the optimiser therefore cannot take apart and allocate anew.
data Key = forall a. Key a

newKey :: IO Key
newKey = Key <$> newIORef ()
{-# NOINLINE newKey #-}

-- | Two keys and the numbers of their stable names, the lower first. The runtime hands freed numbers out again from the
-- highest down, so one key alone would often get its old number back.
data Watch = Watch !Int !Key !Int !Key

-- | As 'pointerWith', and with the means to ask whether it has gone.
watchedPointerWith :: IO () -> Ptr a -> IO (ForeignPtr a, Watch)
watchedPointerWith action address = do
  one@(Key oneObject) <- newKey
  other@(Key otherObject) <- newKey
  oneName <- makeStableName oneObject
  otherName <- makeStableName otherObject
  pointer <- pointerWith (touch oneName >> touch otherName >> action) address
  let (number, number') = (hashStableName oneName, hashStableName otherName)
      !watch = if number < number' then Watch number one number' other else Watch number' other number one
  pure (pointer, watch)

touch :: a -> IO ()
touch value = IO (\world -> (# touch# value world, () #))

-- | True only if nothing can reach the pointer any more. Rarely, that takes a collection longer than it need.
isGone :: Watch -> IO Bool
isGone (Watch lower lowerKey higher higherKey) = do
  hasChanged <- isRenamed lower lowerKey
  if hasChanged then pure True else isRenamed higher higherKey
  where
    isRenamed number (Key object) = (/= number) . hashStableName <$!> makeStableName object

-- | The pointers from 'outlivingFinalizers' that are yet to be finalized, each with what finalizes it.
pending :: IORef (Map Unique (Watch, IO ()))
pending = unsafePerformIO (newIORef Map.empty)
{-# NOINLINE pending #-}

-- | Takes over a pointer, and gives one in its place that is finalized only once no other finalizer can reach it.
outlivingFinalizers :: ForeignPtr a -> IO (ForeignPtr a)
outlivingFinalizers original = mask_ $ do
  key <- newUnique
  let update change = atomicModifyIORef' pending (\entries -> (change entries, ()))
      finalize = finalizeForeignPtr original >> update (Map.delete key)
      -- While a finalizer holds the pointer, a dead cell brings this back after each collection.
      checkAfter cell = void . mkWeakIORef cell $ do
        entry <- Map.lookup key <$> readIORef pending
        forM_ entry $ \(watch, _) -> do
          gone <- isGone watch
          if gone then finalize else newIORef NoFinalizers >>= checkAfter
  (pointer@(ForeignPtr _ (PlainForeignPtr cell)), watch) <- watchedPointerWith finalize (unsafeForeignPtrToPtr original)
  update (Map.insert key (watch, finalize))
  pointer <$ checkAfter cell

-- | Finalizes those that have gone now, rather than when the runtime gets round to it.
finalizeGone :: IO ()
finalizeGone = readIORef pending >>= mapM_ (\(watch, finalize) -> isGone watch >>= (`when` finalize))
