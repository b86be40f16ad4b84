# The pool of calls that name none.

mutable struct ProcessPool
    @atomic pool::Union{Pool,Nothing}
    const lock::ReentrantLock # It is held while the pool is opened.
end

const PROCESS_POOL = ProcessPool(nothing, ReentrantLock())
const PROCESS_POOL_LABEL = "CLPool's default pool"

@static if VERSION >= v"1.11"
    const SCOPED_POOL = Base.ScopedValues.ScopedValue{Union{Pool,Nothing}}(nothing)
    scoped_pool()::Union{Pool,Nothing} = SCOPED_POOL[]
    in_scope_of(f::Function, pool::Pool) = Base.ScopedValues.with(f, SCOPED_POOL => pool)
else
    scoped_pool()::Union{Pool,Nothing} = get(task_local_storage(), :clpool_default, nothing)
    in_scope_of(f::Function, pool::Pool) = task_local_storage(f, :clpool_default, pool)
end

function open_process_pool()::Union{Pool,Nothing}
    pool = @atomic PROCESS_POOL.pool
    return pool !== nothing && isopen(pool) ? pool : nothing
end

"""
    CLPool.default_pool() -> Pool

The [`Pool`](@ref) of calls that name none. Inside [`with_pool`](@ref) it is the one given there. Otherwise
it is the process's own, which is opened at first use with the settings of the environment, and again if
it has been closed.
"""
function default_pool()::Pool
    return @something scoped_pool() open_process_pool() @lock PROCESS_POOL.lock begin
        @something open_process_pool() @atomic PROCESS_POOL.pool = Pool(; label=PROCESS_POOL_LABEL)
    end
end

"""
    with_pool(f, pool)

Call `f()` with `pool` as the [`CLPool.default_pool`](@ref), and return the result. From Julia 1.11 on, that
also holds in the tasks that `f` starts. The pool stays open.
"""
with_pool(f::Function, pool::Pool) = in_scope_of(f, pool)
