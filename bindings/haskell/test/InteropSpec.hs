{-# OPTIONS_GHC -O0 #-}

module InteropSpec (spec) where

import Clpool
import Clpool.Interop
import Clpool.Raw (Setting (..))
import qualified Clpool.Raw as C
import Control.Exception (bracket)
import Control.Monad
import qualified Data.Vector.Storable as V
import Foreign hiding (Pool, withPool)
import OpenCL
import Support
import Test.Hspec

withQueue :: Pool -> (Ptr ClCommandQueue -> IO a) -> IO a
withQueue pool = bracket newQueue (must . clReleaseCommandQueue)
  where
    newQueue = poolContext pool >>= \shared -> created (clCreateCommandQueue shared (deviceId (poolDevice pool)) 0)

spec :: Spec
spec = around inPool $ do
  it "adopts a cl_mem, and waits for its event" $ \pool -> do
    context' <- poolContext pool
    memory <- V.unsafeWith (counting 4) (created . clCreateBuffer context' copyHostPointer 16)
    job <- withUserEvent pool $ \ready _ -> do
      buffer <- adoptBuffer pool memory (Just ready)
      must (clReleaseMemObject memory)
      bufferLength buffer `shouldBe` 4
      job <- downloadAsync buffer
      job <$ staysBlocked (await job)
    await job `shouldReturn` counting 4

  it "lends memory on its own queue and on the caller's" $ \pool ->
    withQueue pool $ \own -> forM_ [Nothing, Just own] $ \queue -> do
      from <- bufferFromVector pool (counting 8) >>= view 3 2
      to <- newBuffer pool 2
      ended <- withLoan pool queue ((,) <$> lend ReadOnly from <*> lend WriteOnly to) $ \loan (source, target) -> do
        forM_ queue (loanQueue loan `shouldBe`)
        fill to 0 `refusedAs` (MemoryBusy, "loan")
        let offset = fromIntegral (borrowedOffsetBytes source)
            enqueue = clEnqueueCopyBuffer (loanQueue loan) (borrowedMemory source) (borrowedMemory target)
        event <- alloca $ \result -> do
          must (enqueue offset 0 8 0 nullPtr result)
          peek result
        endLoanAfter loan [event] <* must (clReleaseEvent event)
      download to `shouldReturn` V.fromList [3, 4 :: Int32]
      await ended

  it "ends a loan when its action throws" $ \pool -> do
    buffer <- bufferFromVector pool (counting 4)
    withLoan pool Nothing (lend ReadWrite buffer) (\_ _ -> fail "own") `shouldThrow` anyIOException
    download buffer `shouldReturn` counting 4

  it "ends a loan in the call, so that later commands on its queue hold up nothing" $ \pool -> do
    buffer <- bufferFromVector pool (counting 4)
    withQueue pool $ \queue -> replicateM_ 50 . withUserEvent pool $ \gate _ -> with gate $ \gates -> do
      withLoan pool (Just queue) (lend ReadWrite buffer) (\_ _ -> pure ())
      must (clEnqueueBarrierWithWaitList queue 1 gates nullPtr)
      download buffer `shouldReturn` counting 4

  it "lends a view without an offset" $ \pool -> do
    from <- bufferFromVector pool (counting 8) >>= view 3 2
    to <- newBuffer pool 2
    let lending = lendWithoutOffsets ((,) <$> lend ReadOnly from <*> lend WriteOnly to)
    withLoan pool Nothing lending $ \loan (source, target) -> do
      let enqueue = clEnqueueCopyBuffer (loanQueue loan) (borrowedMemory source) (borrowedMemory target)
      must (enqueue 0 0 8 0 nullPtr nullPtr)
    download to `shouldReturn` V.fromList [3, 4 :: Int32]

  it "releases a job's earlier events when a later one cannot be had" $ \pool -> do
    closed <- withPool defaultConfig $ \other -> bufferFromVector other (counting 4) >>= (`fillAsync` 0)
    buffer <- bufferFromVector pool (counting 4)
    behindGate pool buffer $ \_ -> do
      job <- fillAsync buffer 1
      [event] <- jobEvents job
      references <- referencesOf event
      replicateM_ 20 (jobEvents (job *> closed) `refusedAs` (PoolClosed, "closed"))
      -- The pool's own thread may hold the event for a moment.
      referencesOf event >>= (`shouldSatisfy` (< references + 10))
      must (clReleaseEvent event)

  it "runs the caller's own kernel, and one from its binary" $ \pool -> do
    (adopted, binary) <- withOwnKernel pool "kernel void k(global int *x, int n) { *x = n; }" $ \own binary ->
      (,binary) <$> adoptKernel pool own
    show adopted `shouldBe` "<Kernel k>"
    launch adopted (range1 1) Null (1 :: Float) `refusedAs` (TypeMismatch, "float")
    loaded <- kernelFromBinary pool "" binary "k"
    forM_ [adopted, loaded] $ \k -> launch k (range1 1) (Out 1) (42 :: Int32) `shouldReturn` V.singleton (42 :: Int32)

  it "orders a second pool in the same context by a job's events" $ \pool -> do
    context' <- poolContext pool
    withPoolOf defaultConfig {configContext = Just context'} $ \other -> do
      first <- bufferFromVector pool (counting 4)
      second <- bufferFromVector other (counting 4)
      job <- behindGate pool first $ \_ -> do
        events <- fillAsync first 1 >>= jobEvents
        orderAfter second events
        mapM_ (must . clReleaseEvent) events
        job <- downloadAsync second
        job <$ staysBlocked (await job)
      await job `shouldReturn` counting 4

  it "shares its handles with the raw layer" $ \pool -> do
    buffer <- newBuffer pool 3 :: IO (Buffer (Vec2 Float))
    withBufferHandle buffer $ \raw -> C.withStruct [C.buffer_info_count := 99] $ \info -> do
      C.clpool_buffer_describe raw info nullPtr `shouldReturn` C.CLPOOL_OK
      C.peekField info C.buffer_info_count `shouldReturn` 3
      C.peekField info C.buffer_info_type `shouldReturn` C.CLPOOL_FLOAT + 256 * 2

  it "counts memory that is registered through the raw layer" $ \_ -> do
    let config = defaultConfig {configTransfer = Just Staged, configRegisteredBudget = Just (2 * mebibyte)}
        values = counting (mebibyte `div` 4)
    withPoolOf config $ \pool -> V.unsafeWith values $ \address -> withPoolHandle pool $ \raw ->
      alloca $ \registration -> alloca $ \isPinned -> do
        C.clpool_host_register raw (castPtr address) (fromIntegral mebibyte) nullPtr registration isPinned nullPtr
          `shouldReturn` C.CLPOOL_OK
        C.withStruct [] $ \leaks -> do
          C.clpool_leak_check raw 0 leaks nullPtr `shouldReturn` C.CLPOOL_ERROR_LEAK
          C.peekField leaks C.leaks_registrations `shouldReturn` 1
        (== values) <$> (bufferFromVector pool values >>= download) `shouldReturn` True
        pinnedBytes <- (* mebibyte) . fromIntegral <$> peek isPinned
        stats <- poolStats pool
        map ($ stats) [statsRegisteredBudget, statsRegisteredBytes, statsPinnedBytes]
          `shouldBe` [2 * mebibyte, mebibyte, pinnedBytes]
        peek registration >>= C.clpool_release . castPtr
        C.clpool_pool_finish raw C.CLPOOL_FOREVER nullPtr `shouldReturn` C.CLPOOL_OK
        statsRegisteredBytes <$> poolStats pool `shouldReturn` 0
