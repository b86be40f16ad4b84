# Julia's element types as the library's.

const SCALAR_CODES = (
    Int8 => Lib.CHAR, UInt8 => Lib.UCHAR, Bool => Lib.UCHAR,
    Int16 => Lib.SHORT, UInt16 => Lib.USHORT,
    Int32 => Lib.INT, UInt32 => Lib.UINT,
    Int64 => Lib.LONG, UInt64 => Lib.ULONG,
    Float16 => Lib.HALF, Float32 => Lib.FLOAT, Float64 => Lib.DOUBLE,
)
const Scalar = Union{first.(SCALAR_CODES)...}

const MAX_RECORD_BYTES = 2^24 - 1

element_bytes(::Type{T}) where {T} = Base.elsize(Vector{T})

for (type, code) in SCALAR_CODES
    @eval element_code(::Type{$type})::Lib.ElementType = $code
end

element_code(::Type{Complex{T}}) where {T<:Scalar} = vector_code(Complex{T}, T, 2)
element_code(::Type{T}) where {T<:Enum} = element_code(Base.Enums.basetype(T))
element_code(::Type{T}) where {T} = record_code(T)

function element_code(::Type{T})::Lib.ElementType where {T<:Tuple}
    isbitstype(T) && fieldcount(T) > 0 || return record_code(T)
    lane = fieldtype(T, 1)
    T === NTuple{fieldcount(T),lane} || return record_code(T)
    return vector_code(T, lane <: VecElement ? fieldtype(lane, 1) : lane, fieldcount(T))
end

# OpenCL gives three lanes the room of four, which a plain tuple does not.
function vector_code(::Type{T}, ::Type{L}, lanes::Int)::Lib.ElementType where {T,L}
    L <: Scalar && lanes in (2, 3, 4, 8, 16) || return record_code(T)
    element_bytes(T) == sizeof(L) * (lanes == 3 ? 4 : lanes) || return record_code(T)
    return element_code(L) + 256 * lanes
end

function record_code(::Type{T})::Lib.ElementType where {T}
    isbitstype(T) && 0 < element_bytes(T) <= MAX_RECORD_BYTES || refuse_element(T)
    return Lib.RECORD + 256 * element_bytes(T)
end

@noinline function refuse_element(type::Type)
    throw(ArgumentError("$type is no element type: it must be isbits, of 1 to $MAX_RECORD_BYTES bytes"))
end

function element_count(dims::Dims)::Int
    all(>=(0), dims) || throw(ArgumentError("the dimensions $dims include a negative one"))
    count = 1
    for extent in dims
        count, overflows = Base.mul_with_overflow(count, extent)
        overflows && throw(ArgumentError("the product of the dimensions $dims overflows"))
    end
    return count
end

# The library refuses a size that overflows, so this only has to stay large.
total_bytes(count::Integer, each::Integer)::Int = min(widemul(UInt64(count), UInt64(each)), typemax(Int))

# These are the types that the device can compute with.
const Numeric = Union{Scalar,(Complex{T} for (T, _) in SCALAR_CODES if T != Float16)...}

is_numeric(type::Type)::Bool = isconcretetype(type) && type <: Numeric
