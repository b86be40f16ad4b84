# `clpool.h` as it is, less the prefix: `CLPOOL_OK` is `OK`, `clpool_pool_info` is `PoolInfo` and
# `clpool_launch` is `launch`. The tests hold all of it to the header.
module LibCLPool

using Libdl: Libdl

const Status = Int32
const ElementType = UInt32

# Not a `Ptr`, so that an array which converts to its handle cannot pass for memory in a `ccall`.
primitive type Handle 64 end

const NO_HANDLE = reinterpret(Handle, UInt64(0))

include("constants.jl")
include("structs.jl")
include("loading.jl")
include("functions.jl")

end
