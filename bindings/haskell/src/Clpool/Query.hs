-- | Reading what the library describes: numbers, and lists and texts whose length it tells.
module Clpool.Query (peekInt, listEntries, wholeText) where

import Clpool.Error
import qualified Clpool.Raw as C
import Clpool.Text (peekText)
import Foreign
import Foreign.C (CString)
import GHC.Stack (HasCallStack)

peekInt :: (Storable a, Integral a) => Ptr s -> C.Field s a -> IO Int
peekInt struct field = fromInteger . min (toInteger (maxBound :: Int)) . toInteger <$> C.peekField struct field

-- | The list may grow between two calls, so this asks until it fits.
listEntries ::
  (HasCallStack, C.Struct s) =>
  (Ptr s -> Word32 -> Word32 -> Ptr Word32 -> Ptr C.Error -> IO C.Status) ->
  (Ptr s -> IO a) ->
  IO [a]
listEntries list readEntry = withRoomFor 8
  where
    withRoomFor room = C.withStructs (replicate room []) $ \entries capacity stride -> alloca $ \result -> do
      checked (list entries capacity stride result)
      count <- fromIntegral <$> peek result
      if count > room then withRoomFor count else mapM (readEntry . C.structAt entries) [0 .. count - 1]

wholeText :: HasCallStack => (CString -> Word64 -> Ptr Word64 -> Ptr C.Error -> IO C.Status) -> IO String
wholeText write = withRoomFor 2048
  where
    withRoomFor room = allocaBytes room $ \text -> alloca $ \result -> do
      checked (write text (fromIntegral room) result)
      bytes <- fromIntegral <$> peek result
      if bytes >= room then withRoomFor (bytes + 1) else peekText text
