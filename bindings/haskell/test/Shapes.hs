{-# LANGUAGE TypeFamilies #-}
{-# OPTIONS_GHC -O0 #-}

-- | Kernel arguments as users define them.
module Shapes where

import Clpool
import Clpool.Typed
import qualified Data.Vector.Storable as V
import Foreign

data Particle = Particle Float Int32 Float deriving (Eq, Show)

instance Storable Particle where
  sizeOf _ = 12
  alignment _ = 4
  peek at = Particle <$> peekByteOff at 0 <*> peekByteOff at 4 <*> peekByteOff at 8
  poke at (Particle position charge mass) =
    pokeByteOff at 0 position >> pokeByteOff at 4 charge >> pokeByteOff at 8 mass

instance Element Particle

instance KernelArg Particle

instance TypedArg Particle

data Matrix = Matrix Int32 Int32 (V.Vector Int32) deriving (Eq, Show)

instance KernelArg Matrix where
  kernelArg (Matrix rows columns cells) = kernelArg rows *> kernelArg columns *> kernelArg cells

instance TypedArg Matrix where
  placeholder = Matrix <$> placeholder <*> placeholder <*> placeholder

data MatrixOut = MatrixOut Int32 Int32

instance KernelArg MatrixOut where
  type Output MatrixOut = Matrix
  kernelArg (MatrixOut rows columns) = Matrix rows columns <$> kernelArg (Out (fromIntegral (rows * columns)))

instance TypedArg MatrixOut where
  placeholder = pure (MatrixOut 0 0)
