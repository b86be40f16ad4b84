# The library's messages in Julia's terms: its types, the package's wrappers, and positions from 1.

const C_SCALARS = Dict(
    "char" => Int8, "uchar" => UInt8, "short" => Int16, "ushort" => UInt16, "int" => Int32, "uint" => UInt32,
    "long" => Int64, "ulong" => UInt64, "half" => Float16, "float" => Float32, "double" => Float64,
)
const C_TYPE = "($(join(keys(C_SCALARS), '|')))(\\d*)"

# Only after these words does the library name an element type. Elsewhere it quotes a declaration.
const ELEMENT_TYPE = Regex(
    "(?<=type |has |holds |of |but |to |in |channel |normalized |\\d )(?:$C_TYPE\\b|record\\[(\\d+)\\])"
)

function julia_type_name(c_name::AbstractString)::String
    scalar, lanes, bytes = match(Regex("$C_TYPE|record\\[(\\d+)\\]"), c_name)
    scalar === nothing && return "a struct of $bytes bytes"
    return isempty(lanes) ? string(C_SCALARS[scalar]) : "NTuple{$lanes, $(C_SCALARS[scalar])}"
end

const POSITION = Regex(
    "(?<=, argument |end of argument |^item |overlaps item |end of item |" *
    "in dimension |of dimension |for dimension )\\d+"
)

const PHRASES = [
    r", or to cast its bytes as they are.*" => ", or `reinterpret` it to keep its bytes",
    "pass parents and offsets" => "pass `ParentOf` and `OffsetOf`",
    "pass it with CLPOOL_READ" => "pass it as `In(array)`",
    "it cannot be an output" => "it cannot take `Out` or `InOut`",
    "local memory needs a count" => "`LocalMemory` needs a count",
    "a view's offset needs" => "`OffsetOf` needs",
]

const NAMES_TYPES =
    (Lib.ERROR_ARGUMENT, Lib.ERROR_TYPE, Lib.ERROR_RANGE, Lib.ERROR_LIMIT, Lib.ERROR_UNSUPPORTED)

function in_julia_terms(message::String, status::Status)::String
    # A compiler's log and the name of a file are not the library's words.
    status in (Lib.ERROR_BUILD, Lib.ERROR_FILE) && return message
    isvalid(message) || (message = map(char -> isvalid(char) ? char : '\ufffd', message))
    message = replace(message, POSITION => index -> string(parse(Int, index) + 1))
    status in NAMES_TYPES || return message
    return replace(foldl(replace, PHRASES; init=message), ELEMENT_TYPE => julia_type_name)
end

# The library sees only a kind of argument and an element type, where the caller wrote a `type`.
function naming_argument(message::String, type::Type)::String
    given = r"the [a-z ]+ has the type .*?(?=, but the parameter)|the argument is .*"
    return replace(message, given => "the argument has the type $type"; count=1)
end
