# Code that every program runs. Signatures rather than a workload, since precompiling needs no device.

precompile(Pool, ())
precompile(Kernel, (Pool, String, String))
precompile(wait, (Pool,))
precompile(close, (Pool,))
precompile(stats, (Pool,))
precompile(run_drainer, (Tokens, Pool))
precompile(close_pools_at_exit, (Cint,))
precompile(release_when_idle, (Pool,))
precompile(release_in_finalizer, (Kernel,))
precompile(release_in_finalizer, (Operation{Nothing},))
precompile(fetch, (Operation{Nothing},))
precompile(with_call_site, (String,))

for T in (Float32, Float64, Int32), N in 1:2
    precompile(DeviceArray, (Pool, Array{T,N}))
    precompile(Array, (DeviceArray{T,N},))
    precompile(similar, (DeviceArray{T,N},))
    precompile(fill!, (DeviceArray{T,N}, T))
    precompile(fetch, (Operation{Array{T,N}},))
    precompile(release_in_finalizer, (DeviceArray{T,N},))
end
