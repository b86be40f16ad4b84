-- | The whole C ABI under its C names; @clpool.h@ is the reference. Import it qualified: its type names are also
-- those of "Clpool". "Clpool.Interop" gives the handles behind the typed values.
module Clpool.Raw
  ( module Clpool.Raw.Constants,
    module Clpool.Raw.Functions,
    module Clpool.Raw.Struct,
    module Clpool.Raw.Types,
  )
where

import Clpool.Raw.Constants
import Clpool.Raw.Functions
import Clpool.Raw.Struct
import Clpool.Raw.Types
