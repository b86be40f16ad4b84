-- | Registering memory of the Haskell heap.
module Clpool.Pin (pin) where

import Clpool.Drainer
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Foreign
import Foreign.C (CString)

-- | @clpool_host_register@ with no wait, up to its arguments @registration, is_pinned, error@. The registration's
-- token keeps the memory alive until it has been unpinned.
pin ::
  Ptr C.Pool ->
  Drainer ->
  CString ->
  ForeignPtr () ->
  Int ->
  Ptr (Ptr C.Registration) ->
  Ptr Word32 ->
  Ptr C.Error ->
  IO C.Status
pin pool drainer label memory bytes result isPinned record = withForeignPtr memory $ \start ->
  withToken drainer (touchForeignPtr memory) $ \token ->
    C.withStruct [C.submit_flags := C.CLPOOL_NO_WAIT, C.submit_token := token, C.submit_label := label] $ \options ->
      C.clpool_host_register pool start (fromIntegral bytes) options result isPinned record
