# Looking at a pool, and tending its cache.

const STATS_NAMES = Base.tail(fieldnames(Lib.Stats))

"""
    CLPool.stats(pool) -> NamedTuple

The pool's counters, named as in `clpool_stats`: `budget`, `reserved_bytes`, `live_bytes`,
`cached_bytes`, `hits`, `misses`, `spilled_bytes`, `operations_in_flight` and more. Later versions may
add to them.
"""
function stats(pool::Pool)::NamedTuple{STATS_NAMES,NTuple{length(STATS_NAMES),Int}}
    counts = Lib.blank(Lib.Stats)
    persist(record -> Lib.pool_stats(pool, counts, record), pool)
    return NamedTuple{STATS_NAMES}(map(name -> Int(min(getfield(counts[], name), typemax(Int))), STATS_NAMES))
end

"""
    CLPool.trim!(pool; keep_bytes=0) -> pool

Give idle cached memory back to the driver, until at most `keep_bytes` are cached. Arrays that are dead
but not yet collected still count as live, so call `GC.gc()` first to return all that can be.
"""
function trim!(pool::Pool; keep_bytes::Integer=0)::Pool
    persist(record -> Lib.pool_trim(pool, natural("`keep_bytes`", keep_bytes), record), pool)
    return pool
end

"""
    CLPool.reserve!(pool, bytes, count=1) -> pool

See to it that `count` arrays of `bytes` each can be made without asking the driver for memory.
"""
function reserve!(pool::Pool, bytes::Integer, count::Integer=1)::Pool
    each, number = natural("`bytes`", bytes), natural("`count`", count)
    acquire(record -> Lib.pool_reserve(pool, each, number, record), pool, total_bytes(number, each))
    return pool
end

const HINTS = (needed_soon=Lib.NEEDED_SOON, not_needed_soon=Lib.NOT_NEEDED_SOON)

"""
    CLPool.hint!(array, hint) -> array

Say when the whole memory behind a [`DeviceArray`](@ref) or a view of one will next be used. `:needed_soon`
brings it back to the device now, if it has been spilled. `:not_needed_soon` writes it back now, and has it
spilled before any other. A hint changes no result, never waits for work, and does nothing unless the pool
has a `spill_budget`.
"""
function hint!(array::AnyDeviceArray, hint::Symbol)
    code = option_code(HINTS, "hint", hint)
    persist(record -> Lib.buffer_hint(root_of(array), code, record), pool_of(array))
    return array
end

"""
    CLPool.validate(pool)

Check the pool's lists and accounts, and throw a `CLPool.CorruptionError` that names any damage.
"""
validate(pool::Pool)::Nothing = persist(record -> Lib.pool_validate(pool, record), pool)

"""
    CLPool.library_path() -> String

The file of the C library, which is loaded at first use. If the environment variable `CLPOOL_LIBRARY`
is set, it names that file, its folder or its prefix. Otherwise the search tries the system's loader,
`pkg-config`, `~/.local/lib`, `/usr/local/lib`, `build/prefix` in a checkout of clpool, and what
`Pkg.build` has built. It passes over a library that is too old.
"""
library_path()::String = Lib.library_path()
