{-# LANGUAGE RoleAnnotations #-}

-- | Images and samplers.
module Clpool.Image
  ( Extent (..),
    dimensions,
    Image (..),
    Channels (..),
    imageExtent,
    newImage,
    withImage,
    Sampler (..),
    Coordinates (..),
    Addressing (..),
    Filter (..),
    newSampler,
  )
where

import Clpool.Collector (collectBeforeSpilling)
import Clpool.Element
import Clpool.Error
import Clpool.Handle
import Clpool.Pool
import qualified Clpool.Raw as C
import Clpool.Raw.Struct (Setting (..))
import Data.List (intercalate)
import Data.Proxy (Proxy (..))
import Foreign hiding (Pool)
import GHC.Stack (HasCallStack)

-- | The width, height and depth of an image or a box.
data Extent = Extent2 Int Int | Extent3 Int Int Int
  deriving (Eq, Show)

dimensions :: Extent -> [Int]
dimensions (Extent2 width height) = [width, height, 1]
dimensions (Extent3 width height depth) = [width, height, depth]

type role Image nominal

-- | A 2D or 3D image whose pixels the host sees as @a@: a scalar of up to 32 bits, or a 'Vec2' or 'Vec4' of one.
-- It goes back to its pool once it is unreachable, or on 'release'.
data Image a = Image (Handle C.Image) Extent

instance Resource (Image a) where
  release (Image handle _) = releaseHandle handle

instance Element a => Show (Image a) where
  show image@(Image _ extent) = "<Image of " ++ size extent ++ " " ++ show (elementType image) ++ ">"
    where
      size (Extent2 width height) = show width ++ " x " ++ show height
      size solid = intercalate " x " (map show (dimensions solid))

-- | How kernels see an image's channels.
data Channels
  = -- | As they are stored.
    Unnormalized
  | -- | 8- and 16-bit integers as floats from 0 or -1 to 1.
    Normalized
  deriving (Eq, Show)

-- | The image's size in pixels.
imageExtent :: Image a -> Extent
imageExtent (Image _ extent) = extent

-- | An image with undefined contents. A 3D one needs a depth of at least 2.
newImage :: forall a. (HasCallStack, Element a) => Pool -> Channels -> Extent -> IO (Image a)
newImage pool channels extent = do
  (scalar, lanes) <- scalarAndLanes <$> typeCode (Proxy :: Proxy a)
  sides <- mapM (natural "image's size") =<< sidesOf extent
  let format =
        [ C.image_format_channel_type := scalar,
          C.image_format_channels := lanes,
          C.image_format_normalized := fromBool (channels == Normalized)
        ]
          ++ zipWith (:=) [C.image_format_width, C.image_format_height, C.image_format_depth] sides
  collectBeforeSpilling (poolCollector pool) (product (dimensions extent) * sizeOf (undefined :: a))
  C.withStruct format $ \given -> (`Image` extent) <$> (acquire pool (`C.clpool_image_acquire` given) >>= tracked)
  where
    sidesOf (Extent2 width height) = pure [width, height]
    sidesOf (Extent3 _ _ 0) = refuse InvalidArgument "a 3D image needs a depth of at least 2"
    sidesOf solid = pure (dimensions solid)

-- | A new image, which is released after the action.
withImage :: (HasCallStack, Element a) => Pool -> Channels -> Extent -> (Image a -> IO b) -> IO b
withImage pool channels extent =
  withResource (pool `seq` channels `seq` sum (dimensions extent)) (newImage pool channels extent)

-- | How a kernel reads an image: the argument for a @sampler_t@.
newtype Sampler = Sampler (Handle C.Sampler)

instance Resource Sampler where
  release (Sampler handle) = releaseHandle handle

instance Show Sampler where
  show _ = "<Sampler>"

-- | Whether a sampler's coordinates count pixels, or run from 0 to 1.
data Coordinates = PixelCoordinates | NormalizedCoordinates
  deriving (Eq, Show)

-- | What a sampler reads beyond the edge. The last two need 'NormalizedCoordinates'.
data Addressing = ClampToEdge | ClampToBorder | NoAddressing | Repeat | MirroredRepeat
  deriving (Eq, Show)

-- | What a sampler reads between pixels.
data Filter = Nearest | Linear
  deriving (Eq, Show)

-- | Makes a sampler.
newSampler :: HasCallStack => Pool -> Coordinates -> Addressing -> Filter -> IO Sampler
newSampler pool coordinates addressing between = C.withStruct mode $ \given ->
  Sampler <$> (acquire pool (\raw _ -> C.clpool_sampler_acquire raw given) >>= tracked)
  where
    mode =
      [ C.sampler_mode_normalized_coordinates := fromBool (coordinates == NormalizedCoordinates),
        C.sampler_mode_filter := if between == Linear then C.CLPOOL_FILTER_LINEAR else C.CLPOOL_FILTER_NEAREST,
        C.sampler_mode_addressing := case addressing of
          ClampToEdge -> C.CLPOOL_ADDRESS_CLAMP_TO_EDGE
          ClampToBorder -> C.CLPOOL_ADDRESS_CLAMP
          NoAddressing -> C.CLPOOL_ADDRESS_NONE
          Repeat -> C.CLPOOL_ADDRESS_REPEAT
          MirroredRepeat -> C.CLPOOL_ADDRESS_MIRRORED_REPEAT
      ]
