# Whole kernels. They take their parameters in the order in which `pass_tree!` gives the arguments.

struct Source
    name::String
    text::String
    failures::Vector{Exception}
end

Source(name::String, text::String, program::Program) = Source(name, preamble(text) * text, program.failures)

# Defines the coordinates `c1`, `c2` and so on from the linear position `i`.
function write_walk!(program::Program, walk::Walk)::Nothing
    rest = "i"
    for axis in 1:(length(walk.axes) - 1)
        count = parameter!(program, "long")
        push!(program.lines, "const long c$axis = $rest % (ulong)$count;")
        rest *= " / (ulong)$count"
    end
    push!(program.lines, "const long c$(length(walk.axes)) = $rest;")
    return nothing
end

# Returns the element's address. Since `has_race` is false, no other pointer reaches one that is written.
function write_address!(program::Program, walk::Walk, load::Load, space::String)::String
    earlier = repeated_load!(program.loads, load)
    earlier == 0 || return program.addresses[earlier]
    position = length(program.loads)
    base, offset = parameter!(program, "$space void *restrict"), parameter!(program, "long")
    stored, index = load.type == Float16 ? "half" : c_type(load.type), write_tree!(program, walk, load.index)
    return program.addresses[position] = "($space $stored *)(($space char *)$base + $offset) + $(index.name)"
end

function write_tree!(program::Program, walk::Walk, node::Node)::Term
    if node isa Affine
        text = node.offset == 0 ? "0" : parameter!(program, "long")
        has_unit_stride(node, walk) && (text *= " + c1")
        for axis in passed_axes(node, walk)
            text *= " + c$axis * " * parameter!(program, "long")
        end
        return define!(program, Int, text)
    elseif node isa Input
        return Term(parameter!(program, c_type(typeof(node.value))), typeof(node.value))
    elseif node isa Constant
        return Term("", Core.Typeof(node.value), node.value)
    elseif node isa Load
        address = write_address!(program, walk, node, "global const")
        return define!(program, node.type, node.type == Float16 ? "vload_half(0, $address)" : "*($address)")
    end
    return apply!(program, node.f, Term[write_tree!(program, walk, operand) for operand in node.arguments]...)
end

type_of(walk::Walk, tree::Node)::Type = write_tree!(Program(), walk, tree).type

# Each has a comma before it.
function declarations(program::Program)::String
    declared = join(String[", " * parameter for parameter in program.parameters])
    return isempty(program.failures) ? declared : declared * ", global int *failure"
end

passed_on(program::Program)::String = replace(declarations(program), r", [^,]*[ *]" => ", ")

body(program::Program)::String = join(program.lines, "\n    ")

function elementwise_source(walk::Walk, target::Load, value::Node)::Source
    program = Program()
    write_walk!(program, walk)
    address = write_address!(program, walk, target, "global")
    result = convert!(program, target.type, write_tree!(program, walk, value)).name
    # PoCL does not vectorise work-items that check their own bound, so only the last group's do.
    text = """
        static inline void assign(ulong i$(declarations(program))) {
            $(body(program))
            $(target.type == Float16 ? "vstore_half($result, 0, $address)" : "*($address) = $result");
        }

        kernel void elementwise(long count$(declarations(program))) {
            if ((get_group_id(0) + 1) * get_local_size(0) <= count)
                assign(get_global_id(0)$(passed_on(program)));
            else if (get_global_id(0) < count)
                assign(get_global_id(0)$(passed_on(program)));
        }
        """
    return Source("elementwise", text, program)
end

# reductions.jl explains the parts and the teams.
function reduction_source(walk::Walk, tree::Node, op::Function, type::Type, group::Int)::Source
    program, combining = Program(), Program()
    write_walk!(program, walk)
    value = convert!(program, type, write_tree!(program, walk, tree)).name
    combined = convert!(combining, type, apply!(combining, op, Term("a", type), Term("b", type)))
    parameters, names = declarations(program), passed_on(program)
    text = """
        #define GROUP $group
        #define TOTALS $(group == 1 ? 16 : 4)
        #define TOTAL $(c_type(type))
        #define EACH_TOTAL _Pragma("unroll") for (int k = 0; k < TOTALS; k++)

        static inline TOTAL element(ulong i$parameters) {
            $(body(program))
            return $value;
        }

        static inline TOTAL combine(TOTAL a, TOTAL b) {
            $(body(combining))
            return $(combined.name);
        }

        kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void reduction(
                global void *results, long outputs, long count, long parts, long team,
                TOTAL neutral$parameters) {
            const ulong width = GROUP == 1 ? 1 : team, share = (count + parts - 1) / parts;
            const ulong lane = get_global_id(0) % width, job = get_global_id(0) / width;
            const ulong start = job % outputs * count, part = job / outputs;
            const ulong end = part < parts ? start + min((ulong)count, (part + 1) * share) : 0;
            ulong i = start + part * share + lane;
            TOTAL totals[TOTALS], total = neutral;
            EACH_TOTAL totals[k] = neutral;
            for (; i + (TOTALS - 1) * width < end; i += TOTALS * width)
                EACH_TOTAL totals[k] = combine(totals[k], element(i + k * width$names));
            for (; i < end; i += width)
                total = combine(total, element(i$names));
            EACH_TOTAL total = combine(total, totals[k]);
        #if GROUP > 1
            local TOTAL shared[GROUP];
            const uint item = get_local_id(0);
            shared[item] = total;
            for (uint step = GROUP / 2; step > 0; step /= 2) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (lane < step && step < width)
                    shared[item] = combine(shared[item], shared[item + step]);
            }
            total = shared[item];
        #endif
            if (lane == 0 && part < parts)
                ((global TOTAL *)results)[job] = total;
        }
        """
    return Source("reduction", text, program)
end
