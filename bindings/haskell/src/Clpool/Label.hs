{-# LANGUAGE BangPatterns #-}
{-# LANGUAGE MagicHash #-}

-- | The user's call site, for exceptions, leak reports and the trace.
--
-- Every submission needs one as a C string, and encoding it would take a third of the call's time. In optimised code
-- a call site is a static object, so its label is remembered, and recognised by address.
module Clpool.Label (callers, showCall, withLabel) where

import qualified Clpool.Raw as C
import Clpool.Text (withUtf8)
import Data.List (intercalate)
import Foreign
import Foreign.C (CChar, CString)
import GHC.Exts (isTrue#, reallyUnsafePtrEquality#)
import GHC.ForeignPtr (unsafeWithForeignPtr)
import GHC.IOArray (IOArray, newIOArray, unsafeReadIOArray, unsafeWriteIOArray)
import GHC.Stack (callStack)
import GHC.Stack.Types
import System.IO.Unsafe (unsafePerformIO)

-- | Drops this package's own frames, which are the innermost.
callers :: CallStack -> CallStack
callers (PushCallStack _ place outer) | isOwn (srcLocModule place) = callers outer
  where
    -- Spelt out, as isPrefixOf is several times slower.
    isOwn ('C' : 'l' : 'p' : 'o' : 'o' : 'l' : '.' : _) = True
    isOwn _ = False
callers (FreezeCallStack stack) = callers stack
callers stack = stack

showCall :: (String, SrcLoc) -> String
showCall (name, place) = name ++ " at " ++ srcLocFile place ++ ":" ++ show (srcLocStartLine place)

data Slot = Vacant | Known !CallStack !(ForeignPtr CChar)

slotCount :: Int
slotCount = 256

known :: IOArray Int Slot
known = unsafePerformIO (newIOArray (0, slotCount - 1) Vacant)
{-# NOINLINE known #-}

-- | May miss equal stacks, but never confuses two.
isSame :: CallStack -> CallStack -> Bool
isSame (PushCallStack name place outer) (PushCallStack name' place' outer') =
  identical place place' && identical name name' && isSame outer outer'
  where
    identical :: a -> a -> Bool
    identical !x !y = isTrue# (reallyUnsafePtrEquality# x y)
isSame EmptyCallStack EmptyCallStack = True
isSame _ _ = False

labelOf :: CallStack -> IO (ForeignPtr CChar)
labelOf stack = do
  slot <- unsafeReadIOArray known index
  case slot of
    Known other label | isSame site other -> pure label
    _ -> encode site >>= \label -> label <$ unsafeWriteIOArray known index (Known site label)
  where
    !site = callers stack
    index = case site of
      PushCallStack _ place _ -> (srcLocStartLine place * 7 + srcLocStartCol place) .&. (slotCount - 1)
      _ -> 0

-- | Cut to fit, at up to four bytes a character.
encode :: CallStack -> IO (ForeignPtr CChar)
encode site = withUtf8 (take (C.CLPOOL_MAX_LABEL `div` 4) text) $ \source -> do
  bytes <- (+ 1) <$> lengthArray0 0 source
  label <- mallocForeignPtrBytes bytes
  label <$ withForeignPtr label (\target -> copyBytes target source bytes)
  where
    text = intercalate ", in " (map showCall (getCallStack site))

withLabel :: HasCallStack => (CString -> IO a) -> IO a
withLabel use = labelOf callStack >>= (`unsafeWithForeignPtr` use)
{-# INLINE withLabel #-}
