-- | Strings and call sites on their way to and from C, whatever the locale.
module Clpool.Text
  ( withUtf8,
    withFileName,
    peekText,
    callers,
    showCall,
    withLabel,
  )
where

import qualified Clpool.Raw as C
import Data.ByteString.Builder (intDec, stringUtf8)
import Data.ByteString.Builder.Extra (runBuilder)
import Data.List (intersperse)
import Foreign (allocaBytes, castPtr, pokeElemOff)
import Foreign.C (CString)
import qualified GHC.Foreign as Encoded
import GHC.IO.Encoding (TextEncoding, getFileSystemEncoding)
import GHC.IO.Encoding.Failure (CodingFailureMode (TransliterateCodingFailure))
import GHC.IO.Encoding.UTF8 (mkUTF8)
import GHC.Stack

lenientUtf8 :: TextEncoding
lenientUtf8 = mkUTF8 TransliterateCodingFailure

withUtf8 :: String -> (CString -> IO a) -> IO a
withUtf8 = Encoded.withCString lenientUtf8

withFileName :: FilePath -> (CString -> IO a) -> IO a
withFileName path use = getFileSystemEncoding >>= \encoding -> Encoded.withCString encoding path use

peekText :: CString -> IO String
peekText = Encoded.peekCString lenientUtf8

-- | The call stack without this package's own frames.
callers :: HasCallStack => [(String, SrcLoc)]
callers = filter (not . isOwn . srcLocModule . snd) (getCallStack callStack)
  where
    -- Spelt out, as isPrefixOf would take a fifth of a submission's time.
    isOwn ('C' : 'l' : 'p' : 'o' : 'o' : 'l' : '.' : _) = True
    isOwn _ = False

showCall :: (String, SrcLoc) -> String
showCall = describeCall id show

describeCall :: Monoid text => (String -> text) -> (Int -> text) -> (String, SrcLoc) -> text
describeCall string int (name, place) =
  string name <> string " at " <> string (srcLocFile place) <> string ":" <> int (srcLocStartLine place)
{-# INLINE describeCall #-}

-- | The user's call site, for leak reports and the trace, cut to fit. Every call makes one, so it is written in place.
withLabel :: HasCallStack => (CString -> IO a) -> IO a
withLabel use = allocaBytes C.CLPOOL_MAX_LABEL $ \label -> do
  let text = mconcat (intersperse (stringUtf8 ", in ") (map (describeCall stringUtf8 intDec) callers))
  (bytes, _) <- runBuilder text label (C.CLPOOL_MAX_LABEL - 1)
  pokeElemOff label bytes 0
  use (castPtr label)
