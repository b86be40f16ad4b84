-- | What is done to memory.
module Clpool.Access (Access (..), accessCode, accessOf) where

import qualified Clpool.Raw as C
import Data.Word (Word32)

-- | What a kernel, the host or outside code does to memory.
data Access = ReadOnly | WriteOnly | ReadWrite
  deriving (Eq, Show)

accessCode :: Access -> Word32
accessCode ReadOnly = C.CLPOOL_READ
accessCode WriteOnly = C.CLPOOL_WRITE
accessCode ReadWrite = C.CLPOOL_READ_WRITE

accessOf :: Word32 -> Maybe Access
accessOf code = lookup code [(accessCode access, access) | access <- [ReadOnly, WriteOnly, ReadWrite]]
