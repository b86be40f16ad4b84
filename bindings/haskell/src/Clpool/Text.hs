-- | Strings on their way to and from C, whatever the locale.
module Clpool.Text (withUtf8, withFileName, peekText) where

import Foreign.C (CString)
import qualified GHC.Foreign as Encoded
import GHC.IO.Encoding (TextEncoding, getFileSystemEncoding)
import GHC.IO.Encoding.Failure (CodingFailureMode (TransliterateCodingFailure))
import GHC.IO.Encoding.UTF8 (mkUTF8)

lenientUtf8 :: TextEncoding
lenientUtf8 = mkUTF8 TransliterateCodingFailure

withUtf8 :: String -> (CString -> IO a) -> IO a
withUtf8 = Encoded.withCString lenientUtf8

withFileName :: FilePath -> (CString -> IO a) -> IO a
withFileName path use = getFileSystemEncoding >>= \encoding -> Encoded.withCString encoding path use

peekText :: CString -> IO String
peekText = Encoded.peekCString lenientUtf8
