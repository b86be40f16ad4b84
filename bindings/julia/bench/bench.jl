# Times the package beside a baseline that does the same work in the same process: in turn, after a
# warm-up, with every result checked. The figures are medians. The baseline is baseline.c, but for the
# solver it is the hand-written kernels of solver.jl.
using CLPool
using CLPool: Lib, checked
using LinearAlgebra: dot
using Libdl: dlopen, dlsym
using Printf: @printf

const USAGE = "usage: bench.jl [--quick] [--device cpu|gpu] [--json FILE]"
const MIB = 2^20
const WIDE_BUFFERS = 32
const BURST_LAUNCHES = 2000
const BURSTS = 5

const SOURCE = """
kernel void spin(global const float *x, int rounds, global float *y) {
    float value = x[get_global_id(0)];
    for (int i = 0; i < rounds; i++)
        value = value * 0.999f + 0.001f;
    y[get_global_id(0)] = value;
}
kernel void tally($(join(("global int *p$i" for i in 1:WIDE_BUFFERS), ", "))) { *p1 += *p$WIDE_BUFFERS; }"""

struct Rig
    pool::Pool
    baseline::Ptr{Cvoid}
    is_gpu::Bool
    turns::Int
end

struct Result
    case::String
    unit::String
    julia::Float64
    c::Float64
    bound::Function
    target::Float64 # for the ratio
end

# Built against the library that the package has loaded.
function build_baseline()::Ptr{Cvoid}
    library = CLPool.library_path()
    headers = normpath(dirname(library), "..", "include")
    built = joinpath(mktempdir(), "baseline.so")
    run(`cc -O2 -shared -fPIC -I$headers $(joinpath(@__DIR__, "baseline.c")) $library -o $built`)
    return dlopen(built)
end

median(values::Vector{Float64})::Float64 = sort(values)[cld(end, 2)]

# The median seconds of each side. They take turns to go first.
function race(rig::Rig; prepare::Function, julia::Function, c::Function, check::Function)::Vector{Float64}
    seconds = [Float64[], Float64[]]
    for turn in -1:rig.turns, side in (isodd(turn) ? (1, 2) : (2, 1))
        prepare()
        elapsed = @elapsed (julia, c)[side]()
        check() || error("wrong results from $(("Julia", "the baseline")[side])")
        turn > 0 && push!(seconds[side], elapsed)
    end
    return map(median, seconds)
end

# ---- Streaming ----

const Batches = Vector{Vector{Float32}}

function julia_stream(spin::Kernel, mark::F, inputs::Batches, rounds::Int32, outputs::Batches) where {F}
    jobs = [launch(spin, mark(x), rounds, Out(y); global_size=length(x)) for (x, y) in zip(inputs, outputs)]
    return fetch.(jobs)
end

function c_stream(rig::Rig, spin::Kernel, flags::UInt32, inputs::Batches, rounds::Int32, outputs::Batches)
    stream = dlsym(rig.baseline, :stream)
    GC.@preserve inputs outputs checked() do record
        @ccall $stream(
            rig.pool::Lib.Handle, spin::Lib.Handle, pointer.(inputs)::Ptr{Ptr{Float32}},
            pointer.(outputs)::Ptr{Ptr{Float32}}, length(inputs)::UInt64, length(inputs[1])::UInt64,
            rounds::Int32, flags::UInt32, record::Ptr{Cvoid},
        )::Int32
    end
    return outputs
end

# The arrays are `:copied`, `:lent`, or `:pinned` and lent.
function stream(rig::Rig, batch_mib::Int, kind::Symbol)::Result
    lends = kind != :copied
    total_mib, rounds = rig.is_gpu ? (512, Int32(1000)) : (64, Int32(4))
    spin = Kernel(rig.pool, SOURCE, "spin")
    inputs = [rand(Float32, batch_mib * MIB ÷ sizeof(Float32)) for _ in 1:(total_mib ÷ batch_mib)]
    outputs = similar.(inputs)
    kind == :pinned && foreach(array -> CLPool.pin!(rig.pool, array), [inputs; outputs])
    decay = 0.999f0^rounds
    is_close(x::Float32, y::Float32) = abs(y - (1 + (x - 1) * decay)) < 1f-3
    is_right(x::Vector{Float32}, y::Vector{Float32}) =
        count(i -> is_close(x[i], y[i]), eachindex(x, y)) == length(x)
    seconds = race(
        rig;
        prepare=() -> foreach(y -> fill!(y, NaN), outputs),
        julia=() -> julia_stream(spin, lends ? Lent : identity, inputs, rounds, outputs),
        c=() -> c_stream(rig, spin, lends ? Lib.LENT : UInt32(0), inputs, rounds, outputs),
        check=() -> all(splat(is_right), zip(inputs, outputs)),
    )
    foreach(array -> CLPool.unpin!(rig.pool, array), [inputs; outputs])
    rates = total_mib * MIB ./ seconds ./ 1e9
    return Result("stream_$(kind)_$(batch_mib)m", "GB/s", rates..., >=, 0.9)
end

# ---- Launching ----

function julia_burst(pool::Pool, tally::Kernel, arrays::NTuple{WIDE_BUFFERS,DeviceVector{Int32}})::Nothing
    for _ in 1:BURST_LAUNCHES
        launch(tally, arrays...; global_size=1, local_size=1)
    end
    return wait(pool)
end

function c_burst(rig::Rig, tally::Kernel, arrays::NTuple{WIDE_BUFFERS,DeviceVector{Int32}})::Nothing
    burst, handles = dlsym(rig.baseline, :burst), [array.handle for array in arrays]
    GC.@preserve arrays checked() do record
        @ccall $burst(
            rig.pool::Lib.Handle, tally::Lib.Handle, handles::Ptr{Lib.Handle}, BURST_LAUNCHES::UInt64,
            record::Ptr{Cvoid},
        )::Int32
    end
end

function launches(rig::Rig)::Result
    tally = Kernel(rig.pool, SOURCE, "tally")
    arrays = ntuple(_ -> DeviceArray(rig.pool, Int32[1]), WIDE_BUFFERS)
    seconds = race(
        rig;
        prepare=() -> (fill!(arrays[1], 0); wait(rig.pool)),
        # The collection charges Julia for the finalizers that do what C's releases do.
        julia=() -> (foreach(_ -> julia_burst(rig.pool, tally, arrays), 1:BURSTS); GC.gc(false)),
        c=() -> foreach(_ -> c_burst(rig, tally, arrays), 1:BURSTS),
        check=() -> Array(arrays[1]) == [BURSTS * BURST_LAUNCHES],
    )
    return Result("launch_$WIDE_BUFFERS", "µs", (seconds ./ (BURSTS * BURST_LAUNCHES) .* 1e6)..., <=, 1.25)
end

# An `Operation`, and for host arrays the list that keeps them alive. The `Int` is converted.
function allocations(rig::Rig)::Result
    spin, x, y = Kernel(rig.pool, SOURCE, "spin"), zeros(Float32, 64), zeros(Float32, 64)
    count = minimum(_ -> @allocations(spin(Lent(x), 1, Out(y); global_size=64)), 1:100)
    return Result("launch_allocations", "count", count, 2, <=, 1.0)
end

include("solver.jl")

# ---- Reporting ----

function report(result::Result)::Result
    (; case, unit, julia, c, bound, target) = result
    verdict = bound(julia / c, target) ? "met" : "MISSED"
    @printf("%-18s %-5s %8.2f %8.2f %6.2f  ", case, unit, julia, c, julia / c)
    println(bound, " ", target, " ", verdict)
    return result
end

function write_json(path::String, device::CLPool.Device, results::Vector{Result})::Nothing
    rows = map(results) do (; case, unit, julia, c)
        """{"case": "$case", "unit": "$unit", "julia": $julia, "c": $c, "ratio": $(julia / c)}"""
    end
    name = replace(device.name, r"[\"\\]" => s"\\\0")
    list = join(rows, ",\n")
    write(path, """{"device": "$name", "device_type": "$(device.kind)", "results": [\n$list]}\n""")
    return nothing
end

function parse_options(arguments::Vector{String})::Dict{String,String}
    options, rest = Dict{String,String}(), copy(arguments)
    while !isempty(rest)
        name = popfirst!(rest)
        if name == "--quick"
            options[name] = ""
        elseif name in ("--device", "--json") && !isempty(rest)
            options[name] = popfirst!(rest)
        else
            println(stderr, "cannot use '$name'; ", USAGE)
            exit(2)
        end
    end
    return options
end

function main(options::Dict{String,String})::Nothing
    Pool(; device=get(options, "--device", "")) do pool
        device = CLPool.device(pool)
        rig = Rig(pool, build_baseline(), device.kind == :gpu, haskey(options, "--quick") ? 7 : 41)
        println(device.name, ", Julia ", VERSION)
        @printf("%-18s %-5s %8s %8s %6s  %s\n", "case", "unit", "Julia", "baseline", "ratio", "target")
        results = [report(stream(rig, mib, kind)) for kind in (:lent, :copied, :pinned) for mib in (1, 16)]
        append!(results, [report(case(rig)) for case in (launches, allocations)])
        append!(results, [report(solver(rig, mib)) for mib in (1, 16)])
        push!(results, report(temporaries(rig)))
        haskey(options, "--json") && write_json(options["--json"], device, results)
    end
    return nothing
end

main(parse_options(ARGS))
