{-# LANGUAGE ExistentialQuantification #-}

-- | Reading and writing the ABI's structs a field at a time. As in C, a field that is not named stays zero, which
-- is its default, so code goes on working when a struct grows.
--
-- > withStruct [config_budget := 1000000] $ \config -> clpool_pool_open config pool nullPtr
module Clpool.Raw.Struct
  ( Struct (..),
    Field (..),
    ArrayField (..),
    Setting (..),
    withStruct,
    withStructs,
    structAt,
    peekField,
    arrayField,
  )
where

import Control.Monad (when, zipWithM_)
import Data.Proxy (Proxy (..))
import Foreign

-- | A struct of the ABI.
class Struct s where
  -- | Its @sizeof@.
  structBytes :: proxy s -> Int

  -- | Whether its first field is that size.
  beginsWithSize :: proxy s -> Bool

-- | A field of type @a@ in the struct @s@, as its offset.
newtype Field s a = Field Int

-- | A field that is an array of @a@, as its offset.
newtype ArrayField s a = ArrayField Int

-- | A value for a field, or for the first elements of an array field.
data Setting s
  = forall a. Storable a => Field s a := a
  | forall a. Storable a => ArrayField s a :=* [a]

infix 1 :=, :=*

-- | A temporary struct with its size and the given fields set.
withStruct :: forall s b. Struct s => [Setting s] -> (Ptr s -> IO b) -> IO b
withStruct settings use = allocaBytes (structBytes (Proxy :: Proxy s)) $ \struct ->
  initialise struct settings >> use struct
{-# INLINE withStruct #-}

-- | A temporary array of structs, passed on with its count and stride.
withStructs :: forall s b. Struct s => [[Setting s]] -> (Ptr s -> Word32 -> Word32 -> IO b) -> IO b
withStructs entries use = allocaBytes (count * stride) $ \array -> do
  zipWithM_ (initialise . structAt array) [0 ..] entries
  use array (fromIntegral count) (fromIntegral stride)
  where
    count = length entries
    stride = structBytes (Proxy :: Proxy s)
{-# INLINE withStructs #-}

initialise :: Struct s => Ptr s -> [Setting s] -> IO ()
initialise struct settings = do
  fillBytes struct 0 (structBytes struct)
  when (beginsWithSize struct) $ poke (castPtr struct) (fromIntegral (structBytes struct) :: Word32)
  mapM_ (apply struct) settings
{-# INLINE initialise #-}

apply :: Ptr s -> Setting s -> IO ()
apply struct (Field offset := value) = pokeByteOff struct offset value
apply struct (field :=* values) = pokeArray (arrayField struct field) values
{-# INLINE apply #-}

-- | The entry of an array at an index.
structAt :: Struct s => Ptr s -> Int -> Ptr s
structAt array index = array `plusPtr` (index * structBytes array)

-- | Reads a field.
peekField :: Storable a => Ptr s -> Field s a -> IO a
peekField struct (Field offset) = peekByteOff struct offset

-- | The address of an array field's first element.
arrayField :: Ptr s -> ArrayField s a -> Ptr a
arrayField struct (ArrayField offset) = struct `plusPtr` offset
