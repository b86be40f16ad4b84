# Mapped access, and sharing memory with other OpenCL code.

const Access{A} = Union{A,In{<:A},Out{<:A},InOut{<:A}}

access_or_both(item::Access{ResourceArray})::UInt32 = item isa Marked ? access_of(item) : Lib.READ_WRITE

"""
    with_mapped(f, array)

Call `f` with the contents of a [`DeviceArray`](@ref) as a dense host array, after earlier work on it,
and return the result. Nothing is copied where the device shares host memory. Pass `In(array)` to only
read, or `Out(array)` to overwrite all of it. Meanwhile other work on it throws `CLPool.BusyError`.
"""
function with_mapped(f::Function, item::Access{DeviceArray})
    array = unmarked(item)
    mapped = owning(MappedArray{eltype(array),ndims(array)}(NO_HANDLE, size(array), C_NULL))
    try
        wait(submit(array.pool, nothing, (), "", ()) do options, op, record
            Lib.mapping_begin(array, access_or_both(item), Into(mapped), options, op, record)
        end)
        address = Ref(C_NULL)
        persist(record -> Lib.mapping_wait(mapped, 0, address, record), array.pool)
        mapped.address = address[]
        return f(mapped)
    finally
        release(mapped)
    end
end

"""
    CLPool.Loan

What [`with_loan`](@ref) passes to its function.

- `queue`: the `cl_command_queue` to enqueue on.
- `memory`: the `cl_mem` of each array.
- `offset_bytes`: where each array starts in its `cl_mem`.
- `events`: push your `cl_event`s here, so that the pool sees their failure. They stay yours, and must
  live until `with_loan` returns.
"""
mutable struct Loan <: Resource
    handle::Handle
    queue::Ptr{Cvoid}
    memory::Vector{Ptr{Cvoid}}
    offset_bytes::Vector{Int}
    const events::Vector{Ptr{Cvoid}}
end

function begin_loan!(loan::Loan, pool::Pool, items::Vector{Lib.LoanItem}, label::AbstractString)::Nothing
    queue, site = Ref(loan.queue), label_here(label, pool)
    GC.@preserve site persist(pool) do record
        Lib.loan_begin(
            pool, items, length(items), sizeof(Lib.LoanItem), queue, Lib.NO_WAIT, c_string(site),
            Into(loan), record,
        )
    end
    loan.queue = queue[]
    loan.memory = [item.memory for item in items]
    loan.offset_bytes = [item.offset_bytes for item in items]
    return nothing
end

"""
    with_loan(f, arrays...; queue, label)

Lend [`DeviceArray`](@ref)s and [`Image`](@ref)s to other OpenCL code: call `f` with a
[`CLPool.Loan`](@ref), and return the result. What `f` enqueues on the loan's queue runs after the pool's
earlier work on the arrays, and before its later work. Nothing waits for the device.

Pass `In(array)` for one that is only read. `queue` is your own `cl_command_queue`; by default it is one
of the pool's. Meanwhile work that conflicts with the loan throws `CLPool.BusyError`.
"""
function with_loan(
    f::Function, first::Access{ResourceArray}, rest::Access{ResourceArray}...;
    queue::Ptr=C_NULL, label::AbstractString="",
)
    lent = (first, rest...)
    pool = pool_of(unmarked(first))
    items = [Lib.LoanItem(; unmarked(item).handle, access=access_or_both(item)) for item in lent]
    loan = owning(Loan(NO_HANDLE, queue, [], [], []))
    try
        GC.@preserve lent begin_loan!(loan, pool, items, label)
        result = f(loan)
        discard(submit(pool, nothing, (), label, loan.events) do options, op, record
            Lib.loan_end(loan, options, op, record)
        end)
        return result
    finally
        release(loan)
    end
end

"""
    CLPool.adopt(pool, T, memory; after, label) -> DeviceVector{T}

Wrap a `cl_mem` of the pool's context as the whole elements of type `T` that fit in it. The pool retains
it until the array is freed, and does not count it against the budget. Work on it waits for the
`cl_event` `after`, if one is given.
"""
function adopt(
    pool::Pool, ::Type{T}, memory::Ptr; after::Ptr=C_NULL, label::AbstractString=""
)::DeviceVector{T} where {T}
    type, site = element_code(T), label_here(label, pool)
    array = DeviceVector{T}(pool, (0,), UInt(memory), 0)
    GC.@preserve site persist(pool) do record
        Lib.buffer_adopt(pool, memory, type, after, c_string(site), Into(array), record)
    end
    info = Lib.blank(Lib.BufferInfo)
    checked(record -> Lib.buffer_describe(array, info, record))
    array.dims = (info[].count,)
    return array
end

"""
    CLPool.cl_context(pool) -> Ptr{Cvoid}

The pool's `cl_context`, which is yours to use until the pool is closed or collected.
"""
function cl_context(pool::Pool)::Ptr{Cvoid}
    info = Lib.blank(Lib.PoolInfo)
    persist(record -> Lib.pool_describe(pool, info, C_NULL, record), pool)
    return info[].context
end
