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
import Data.List (intercalate)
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

-- | The call stack without this package's own frames, of which the call to this function is the first.
callers :: HasCallStack => [(String, SrcLoc)]
callers = case getCallStack callStack of
  (_, here) : outer -> filter ((/= srcLocPackage here) . srcLocPackage . snd) outer
  [] -> []

showCall :: (String, SrcLoc) -> String
showCall (name, place) = name ++ " at " ++ srcLocFile place ++ ":" ++ show (srcLocStartLine place)

-- | The user's call site, for leak reports and the trace. A character takes up to four bytes.
withLabel :: HasCallStack => (CString -> IO a) -> IO a
withLabel = withUtf8 (take (C.CLPOOL_MAX_LABEL `div` 4) (intercalate ", in " (map showCall callers)))
