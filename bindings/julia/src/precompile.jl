# Code that every program runs. Signatures rather than a workload, since precompiling needs no device.

precompile(Pool, ())
precompile(Kernel, (Pool, String, String))
precompile(wait, (Pool,))
precompile(close, (Pool,))
precompile(stats, (Pool,))
precompile(run_drainer, (Ptr{Cvoid},))
precompile(recover, (Retry, Pool, Status, ErrorRecord))
precompile(close_pools_at_exit, (Cint,))
precompile(release_when_idle, (Pool,))
precompile(release_in_finalizer, (Kernel,))
precompile(release_in_finalizer, (Operation{Nothing},))
precompile(fetch, (Operation{Nothing},))
precompile(with_call_site, (String,))

precompile(DeviceArray, (Pool, Vector{Float32}))
precompile(Array, (DeviceVector{Float32},))
precompile(similar, (DeviceVector{Float32},))
precompile(fill!, (DeviceVector{Float32}, Float32))
precompile(fetch, (Operation{Vector{Float32}},))
precompile(release_in_finalizer, (DeviceVector{Float32},))

precompile(copy_in_steps!, (Any, Int, Any, Int, Int))
precompile(assign!, (Any, Any))
precompile(reduce_parts, (Any, Any, Any, Pool, Vector{Int}, Vector{Int}, Bool))

# Writing a kernel's source needs no device either.
let walk = Walk([1], [1]), tree = Call(*, Node[Input(1f0), Call(+, Node[Affine(0, [1]), Input(1f0)])])
    Translation.reduction_source(walk, tree, +, Float32, 1)
end

# One launch, which also compiles the generators that every other one runs.
let Host = Vector{Float32}
    precompile(Core.kwcall, (@NamedTuple{global_size::Int}, typeof(launch), Kernel, Host, Float32, Out{Host}))
end
