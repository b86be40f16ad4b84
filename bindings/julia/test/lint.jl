# What `./dev lint julia` runs, on the package and on the files in ARGS. It needs no library or device.
using CLPool
using CLPool: Lib
using LinearAlgebra: dot, norm
using Test

const MAX_COLUMNS = 110

subexpressions(node) =
    node isa Expr ? [node; mapreduce(subexpressions, vcat, node.args; init=Expr[])] : Expr[]
is_head(node, heads...) = node isa Expr && node.head in heads

function is_annotated(argument)
    is_head(argument, :parameters) && return all(is_annotated, argument.args)
    is_head(argument, :kw, :(=), :const) && return is_annotated(argument.args[1])
    is_head(argument, :macrocall) && return is_annotated(last(argument.args))
    # Keywords that are passed on have no type of their own.
    return !(argument isa Symbol)
end

signature(node) = is_head(node, :where, :(::)) ? signature(node.args[1]) : node

# The arguments of a named function, or the fields of a struct.
function declared(node)
    is_head(node, :struct) && return node.args[3].args
    is_head(node, :function, :(=)) && is_head(signature(node.args[1]), :call) || return []
    return signature(node.args[1]).args[2:end]
end

@testset "Julia lint" begin
    @testset "$file" for file in ARGS
        text = read(file, String)
        nodes = subexpressions(Meta.parseall(text; filename=file))
        @test filter(node -> is_head(node, :error, :incomplete), nodes) == []
        is_untidy(line) = length(line) > MAX_COLUMNS || occursin(r"\t|\s$", line)
        @test findall(is_untidy, split(text, '\n')) == []
        if !occursin("/test/", file)
            @test [item for node in nodes for item in declared(node) if !is_annotated(item)] == []
        end
    end

    @testset "methods" begin
        @test detect_ambiguities(CLPool; recursive=true) == []
        @test detect_unbound_args(CLPool; recursive=true) == []
    end

    @testset "every global that $owner uses is defined" for owner in (CLPool, Lib, CLPool.Translation)
        undefined = Set{GlobalRef}()
        visit(node) = node isa GlobalRef ? isdefined(node.mod, node.name) || push!(undefined, node) :
            node isa Expr && foreach(visit, node.args)
        for home in (owner, Base, Core), name in names(home; all=true)
            value = isdefined(home, name) && !Base.isdeprecated(home, name) ? getfield(home, name) : nothing
            value isa Union{Function,Type} || continue
            for method in methods(value)
                method.module == owner && isdefined(method, :source) && method.source !== nothing || continue
                foreach(visit, Base.uncompressed_ast(method).code)
            end
        end
        # Macros such as `@spawn` ask whether names of their own are defined.
        @test [name for name in undefined if !Base.isgensym(name.name)] == []
    end

    @testset "docstrings" begin
        documented = Set(binding.var for owner in (CLPool, Lib) for binding in keys(Docs.meta(owner)))
        @test setdiff([names(CLPool); CLPool.PUBLIC], documented) == []
    end

    vector, matrix, host = DeviceVector{Float32}, DeviceMatrix{Float32}, Vector{Float32}
    sizes = @NamedTuple{global_size::Int}
    @testset "inference of $f$types" for (f, types) in [
        (Core.kwcall, (sizes, typeof(launch), Kernel, vector, Float32, Lent{host}, Out{host}, Out{vector})),
        (DeviceArray, (Pool, host)), (StagingArray, (Pool, host)), (Image, (Pool, Matrix{Float32})),
        (Array, (matrix,)), (similar, (matrix,)), (copy, (matrix,)), (fill!, (matrix, Int)),
        (view, (matrix, Colon, Int)), (view, (matrix, UnitRange{Int}, Colon)), (getindex, (vector, Colon)),
        (reshape, (vector, Int, Colon)), (reinterpret, (Type{Int16}, matrix)),
        (copyto!, (vector, host)), (copyto!, (host, vector)), (copyto!, (vector, vector)),
        (transfer!, (host, vector)), (fetch, (Operation{host},)), (CLPool.stats, (Pool,)),
        (+, (vector, vector)), (sum, (matrix,)), (dot, (vector, vector)), (norm, (vector,)),
        (getindex, (vector, Int)), (getindex, (matrix, Vector{Int}, Colon)), (DeviceArray, (host,)),
    ]
        @test isconcretetype(only(Base.return_types(f, types)))
    end
end
